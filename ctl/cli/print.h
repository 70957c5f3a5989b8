/* Shows what came from a reply or a trace, so that it can't act on the terminal. */
#pragma once

#include <syslog.h>

#include "common/base/json.h"

/* On standard error, with its times in the caller's zone. */
void print_message(int priority, const char *message);

/* These go to standard output. */
/* Opens a line of `status`, right-aligned. */
void print_label(const char *label);
void print_text(const char *text);
int print_json(const cJSON *json);
