#include "common/base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/text.h"

/* systemd names the journal's stream in the environment, and reads a priority from each line's start. */
static bool stderr_is_journal(void) {
        const char *stream = getenv("JOURNAL_STREAM");
        struct stat status;
        if (!stream || fstat(STDERR_FILENO, &status) < 0)
                return false;

        char own[48];
        (void) snprintf(own, sizeof own, "%ju:%ju", (uintmax_t) status.st_dev, (uintmax_t) status.st_ino);
        return streq(stream, own);
}

void log_message(int priority, const char *format, ...) {
        _cleanup_(buffer_deinit) Buffer line = { 0 };
        _cleanup_free_ char *text = NULL;
        va_list arguments;

        va_start(arguments, format);
        if (vasprintf(&text, format, arguments) < 0)
                text = NULL;
        va_end(arguments);

        if (stderr_is_journal())
                buffer_printf(&line, "<%d>", priority);
        else
                buffer_printf(&line, "%s: %s", program_invocation_short_name,
                              priority == LOG_WARNING ? "warning: " : "");

        for (const char *rest = text ? text : format;; rest++) {
                size_t length = strcspn(rest, "\n");
                text_append_printable(&line, (Bytes){ (const uint8_t *) rest, length });
                buffer_append_u8(&line, '\n');
                rest += length;
                if (!*rest)
                        break;
        }
        (void) write_all(STDERR_FILENO, line.data, line.size);
}
