#include "daemon/base/debug-log.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/text.h"

const PidList *debug_log_pids;

void debug_log_write(const char *file, int line, uint32_t pid, const char *format, ...) {
        _cleanup_(buffer_deinit) Buffer printable = { 0 };
        _cleanup_free_ char *text = NULL;
        char pid_text[16];
        va_list arguments;

        va_start(arguments, format);
        if (vasprintf(&text, format, arguments) < 0)
                text = NULL;
        va_end(arguments);
        text_append_printable(&printable, bytes_of_text(text ?: format));
        (void) snprintf(pid_text, sizeof pid_text, "%u", pid);

        const char *const fields[] = { "NETTRACED_PID", pid_text, NULL };
        log_entry(&(LogEntry){ .priority = LOG_DEBUG, .file = file, .line = line, .fields = fields },
                  "process %s: %s", pid_text, buffer_text(&printable) ?: format);
}
