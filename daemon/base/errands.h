/* Calls whose answer the event loop needs at once, and that are quick unless a process or a file system
 * hangs. Each runs on another thread while the loop waits, and is left behind if it blocks. For the main
 * thread. */
#pragma once

#include "common/base/macro.h"

typedef struct Errands Errands;

/* Embedded in an allocated struct, which owns all that `run` touches. */
typedef struct Errand {
        void (*run)(struct Errand *errand);
        void (*discard)(struct Errand *errand); /* frees it; on any thread */
} Errand;

/* What an errand may hang on. */
typedef enum Obstacle {
        OBSTACLE_NONE,
        OBSTACLE_THREAD, /* by its id: its process's memory, or the lock on its mappings */
        OBSTACLE_DEVICE, /* by its number: a file system's server */
        OBSTACLE_USER,   /* by the uid: a path that one of that user's processes chose */
} Obstacle;

int errands_new(Errands **ret);
void errands_free(Errands *errands);

/* Returns 0 once it has run, and the caller discards it. Otherwise it is gone, and the result is
 * -EWOULDBLOCK: it blocked, or one with that obstacle still does. */
int errands_run(Errands *errands, Obstacle obstacle, uint64_t id, Errand *errand);

/* Whether errands_run() would refuse at once. */
bool errands_are_held_up(Errands *errands, Obstacle obstacle, uint64_t id);
size_t errands_count_hung(Errands *errands);

/* The last close of a file or a namespace can wait for a server or a disk. */
void errands_close(Errands *errands, int fd);
