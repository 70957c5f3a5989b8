/* A thread of our own that may hang in the kernel, and a way to tell that from one that is only slow or has
 * no CPU. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/macro.h"

typedef struct WatchedThread {
        pthread_t handle;
        atomic_int tid; /* 0 until it runs */
        void (*run)(void *userdata);
        void *userdata;
        int64_t cpu_ns, moved_ns;
} WatchedThread;

/* It takes no signals. The struct must stay in place until the thread is joined. */
int watched_thread_start(WatchedThread *thread, void (*run)(void *userdata), void *userdata);

bool watched_thread_is_runnable(const WatchedThread *thread);

/* For how long it has been seen asleep, with no run between one call and the next. */
int64_t watched_thread_blocked_ns(WatchedThread *thread);
