#include "daemon/base/watched-thread.h"

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "daemon/base/procfs.h"

static void *enter(void *userdata) {
        WatchedThread *thread = userdata;

        thread->tid = gettid();
        thread->run(thread->userdata);
        return NULL;
}

int watched_thread_start(WatchedThread *thread, void (*run)(void *userdata), void *userdata) {
        *thread = (WatchedThread){ .run = run, .userdata = userdata, .cpu_ns = -1 };
        return thread_start(enter, thread, &thread->handle);
}

bool watched_thread_is_runnable(const WatchedThread *thread) {
        int tid = thread->tid;
        ProcessStat stat;

        return tid == 0 || (procfs_read_stat((uint32_t) tid, &stat) >= 0 && stat.is_runnable);
}

int64_t watched_thread_blocked_ns(WatchedThread *thread) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        clockid_t clock;
        int64_t cpu_ns = pthread_getcpuclockid(thread->handle, &clock) == 0 ? clock_now_ns(clock) : 0;

        if (TAKE_GENERIC(thread->cpu_ns, cpu_ns) != cpu_ns || watched_thread_is_runnable(thread))
                thread->moved_ns = now_ns;
        return now_ns - thread->moved_ns;
}
