/* Messages on standard error, as `program: text`. Control characters are escaped, since the text may hold
 * names from traced processes; line breaks stay, but what follows one is indented, so it can't pass for
 * a message of its own. */
#pragma once

#include <syslog.h>

#include "common/base/buffer.h"

typedef struct LogEntry {
        int priority;
        const char *file;
        int line;
        const char *const *fields; /* for the journal: names and values in turn, then NULL; or NULL */
} LogEntry;

void log_entry(const LogEntry *entry, const char *format, ...) _printf_(2, 3);

#define log_with_fields(level, extra, ...)                                                                   \
        log_entry(&(LogEntry){ .priority = (level), .file = __FILE__, .line = __LINE__, .fields = (extra) }, \
                  __VA_ARGS__)
/* The first is the value of NETTRACED_EVENT, which docs/service.md lists. */
#define LOG_EVENT(...) ((const char *const[]){ "NETTRACED_EVENT", __VA_ARGS__, NULL })

#define log_message(priority, ...) log_with_fields(priority, NULL, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, __VA_ARGS__)
#define log_error(...) log_message(LOG_ERR, __VA_ARGS__)

/* The rest is for a program that writes its messages itself. */
typedef void LogWriter(const LogEntry *entry, const char *text);

void log_set_writer(LogWriter *writer);
LogWriter log_write_to_stderr;
bool log_goes_to_journal(void);
void log_append_lines(Buffer *buffer, const char *text);
