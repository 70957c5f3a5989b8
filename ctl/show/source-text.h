/* Adds the text of source lines to a report. It reads with the caller's rights, but the paths are an
 * untrusted trace's and the report may be pasted anywhere, so it shows only source code that is no secret. */
#pragma once

#include "common/base/json.h"

/* Gives each row of `lines` a `source`, or else a `sourceProblem` if it has a file and a line. A file that
 * was written after `recorded_ns` is not what ran. */
int source_text_add(cJSON *lines, int64_t recorded_ns);

/* For a `sourceProblem`: what it means, and what would help. */
const char *source_text_explain(const char *problem);
