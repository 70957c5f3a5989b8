/* One line on standard error, while a job takes long: only on a terminal, and erased at the end. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "common/base/macro.h"

/* A zeroed one is stopped. */
typedef struct Progress {
        const _Atomic uint64_t *events; /* read so far; NULL if the daemon does the work */
        pthread_t thread;
        sem_t stop;
        bool running;
} Progress;

/* Shows nothing if `output_fd` is a terminal, where the two would mix. Nothing else may write to standard
 * error until the stop. */
void progress_start(Progress *progress, const _Atomic uint64_t *events, int output_fd);
void progress_stop(Progress *progress);
