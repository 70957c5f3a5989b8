#include "daemon/runtimes/dotnet/counter-poller.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "common/base/io.h"

/* As the kernel cuts it. */
#define POLLER_NAME ".NET Counter Po"
#define MAX_SYSCALL_TEXT_BYTES 256
#define FUTEX_TIMEOUT_ARGUMENT 4

static int find_thread(const Target *target, uint32_t *ret_tid) {
        _cleanup_(process_facts_deinit) ProcessFacts facts = { 0 };
        int r = procfs_read_facts(target->pid, &facts);
        if (r < 0)
                return r;

        ARRAY_FOREACH(thread, &facts.threads)
                if (streq(thread->name.text, POLLER_NAME))
                        *ret_tid = thread->tid;
        return 0;
}

/* With counters on, it sleeps only until the next poll. */
static bool sleeps_without_timeout(const Target *target, uint32_t tid) {
        _cleanup_free_ char *text = NULL;
        if (read_text_file(AT_FDCWD, proc_path(target->pid, "task/%u/syscall", tid).text,
                           MAX_SYSCALL_TEXT_BYTES, &text) < 0)
                return false;

        char *rest;
        if (strtol(text, &rest, 10) != SYS_futex)
                return false;
        for (int argument = 1; argument < FUTEX_TIMEOUT_ARGUMENT; argument++)
                (void) strtoull(rest, &rest, 16);
        return startswith(rest, " 0x0 ");
}

bool counter_poller_is_idle(CounterPoller *poller, const Target *target) {
        if (poller->tid == 0 && find_thread(target, &poller->tid) < 0)
                return false;
        if (poller->tid == 0)
                return true;

        /* A busy one sleeps so too, for a moment, at a lock or a collection. */
        bool is_idle = sleeps_without_timeout(target, poller->tid);
        return TAKE_GENERIC(poller->was_idle, is_idle) && is_idle;
}
