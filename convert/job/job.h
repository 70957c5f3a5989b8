/* One call of a method that reads traces, from parameters to reply: read, select, write. tracectl runs it on
 * files, and nettraced-convert on the daemon's store. */
#pragma once

#include "convert/read/sources/sources.h"
#include "convert/write/base/writer.h"

/* Returns the Varlink reply, {"parameters": RESULT} or {"error": NAME, "parameters": {"message": ...}}; NULL
 * if there is no memory even for that. The output descriptor stays the caller's, and is -1 for a report. */
cJSON *job_run(const char *method, const cJSON *parameters, Sources *sources, int output_fd);

/* Like an export of all CPU time, by a writer that makes parts. */
cJSON *job_run_parts(const WriterType *writer, PartOptions parts, Sources *sources, int output_fd);
