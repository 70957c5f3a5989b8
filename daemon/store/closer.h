/* Brings a finished chunk to the disk and gives it its closed name, on a thread of its own: on a busy disk
 * that takes longer than the rings last. */
#pragma once

#include <pthread.h>

#include "common/store/layout.h"

/* Zeroed, it is idle. */
typedef struct Closer {
        bool busy, has_thread;
        pthread_t thread;
        int dir_fd, fd;
        StoreChunk chunk;
        int result;
} Closer;

/* Takes `fd`. The closer must be idle, and `chunk` is as it will be when it is closed. */
void closer_start(Closer *closer, int dir_fd, int fd, const StoreChunk *chunk);

/* Returns 1 if the chunk is closed, an error if it still has its open name, and 0 if there is nothing to
 * tell: the closer is idle, or is still at work and `wait` is not set. */
int closer_finish(Closer *closer, bool wait);
