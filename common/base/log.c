#include "common/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/text.h"

static LogWriter *writer = log_write_to_stderr;

/* systemd names the journal's stream in the environment, and reads a priority from each line's start. */
bool log_goes_to_journal(void) {
        const char *stream = getenv("JOURNAL_STREAM");
        struct stat status;
        if (!stream || fstat(STDERR_FILENO, &status) < 0)
                return false;

        char own[48];
        (void) snprintf(own, sizeof own, "%ju:%ju", (uintmax_t) status.st_dev, (uintmax_t) status.st_ino);
        return streq(stream, own);
}

void log_append_lines(Buffer *buffer, const char *text) {
        for (const char *rest = text;; rest++) {
                size_t length = strcspn(rest, "\n");
                text_append_printable(buffer, (Bytes){ (const uint8_t *) rest, length });
                rest += length;
                if (!*rest)
                        break;
                buffer_append_text(buffer, "\n  ");
        }
}

void log_write_to_stderr(const LogEntry *entry, const char *text) {
        _cleanup_(buffer_deinit) Buffer line = { 0 };

        if (log_goes_to_journal())
                buffer_printf(&line, "<%d>", entry->priority);
        else
                buffer_printf(&line, "%s: %s", program_invocation_short_name,
                              entry->priority == LOG_WARNING ? "warning: " : "");
        log_append_lines(&line, text);
        buffer_append_u8(&line, '\n');
        (void) write_all(STDERR_FILENO, line.data, line.size);
}

void log_set_writer(LogWriter *own_writer) {
        writer = own_writer;
}

void log_entry(const LogEntry *entry, const char *format, ...) {
        _cleanup_free_ char *text = NULL;
        va_list arguments;

        va_start(arguments, format);
        if (vasprintf(&text, format, arguments) < 0)
                text = NULL;
        va_end(arguments);
        writer(entry, text ? text : format);
}
