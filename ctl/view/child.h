/* A run of this very program, as a child that outlives neither its request nor `view`. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/json.h"

typedef struct Child {
        pid_t pid;       /* 0 once it is reaped */
        int pid_fd;      /* readable when it has ended */
        int messages_fd; /* its standard error */
        int wait_status;
} Child;

#define CHILD_NONE \
        { .pid_fd = -1, .messages_fd = -1 }

/* Each of `words` ends in a NUL. The child is killed if the calling thread ends. */
int child_start(Child *child, const Buffer *words, int output_fd);

/* Waits for its end. Returns its exit code, or -ECHILD if a signal ended it. */
int child_reap(Child *child);

/* Kills it if it still runs. The daemon ends a job whose client has gone. */
void child_deinit(Child *child);

/* Writes its messages, or only its warnings, to the standard error of `view`. */
void child_repeat_messages(const Child *child, bool only_warnings);

/* Adds what it has said, one string for each message. */
bool child_add_messages(const Child *child, bool only_warnings, cJSON *messages);
