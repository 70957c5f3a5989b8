/* Messages that follow a process through the stages, for LogLevel=debug. While that is off, each costs one
 * test of a pointer, and its arguments are not evaluated. For the main thread.
 *
 * Pass nothing that a chunk may not hold: no stack bytes, registers, payloads, arguments or environments. */
#pragma once

#include "common/base/log.h"
#include "daemon/base/pid-list.h"

/* The processes to tell of: all if it is empty; NULL while the debug log is off. Only lent. */
extern const PidList *debug_log_pids;

static inline bool debug_log_follows(uint32_t pid) {
        return __builtin_expect(debug_log_pids != NULL, 0) &&
               (debug_log_pids->count == 0 || pid_list_contains(debug_log_pids, pid));
}

void debug_log_write(const char *file, int line, uint32_t pid, const char *format, ...) _printf_(4, 5);

/* Writes "process PID: " and the text, on one line whatever that holds. */
#define log_process(pid, ...) \
        (debug_log_follows(pid) ? debug_log_write(__FILE__, __LINE__, pid, __VA_ARGS__) : (void) 0)

/* For what concerns every process. */
#define log_debug(...) (debug_log_pids ? log_message(LOG_DEBUG, __VA_ARGS__) : (void) 0)
