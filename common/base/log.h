/* Messages on standard error, as `program: text`. Control characters are escaped, since the text may hold
 * names from traced processes; line breaks stay. */
#pragma once

#include <syslog.h>

#include "common/base/macro.h"

void log_message(int priority, const char *format, ...) _printf_(2, 3);

#define log_info(...) log_message(LOG_INFO, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, __VA_ARGS__)
#define log_error(...) log_message(LOG_ERR, __VA_ARGS__)
