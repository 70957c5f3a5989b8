/* Keeps events until the stream has ended, in few bytes each. A zeroed backlog is empty. */
#pragma once

#include "common/base/error.h"
#include "common/base/interner.h"
#include "convert/stream/event.h"

typedef struct SampleSum {
        int64_t first_ns;
        Weight weight;
} SampleSum;

typedef struct Backlog {
        /* Samples of one thread, stack and type become one sum, so that only distinct stacks take memory. */
        bool adds_up;
        Interner sum_keys;
        ARRAY(SampleSum) sums;

        Buffer packed;
        Event previous; /* the last sample in `packed` */
} Backlog;

void backlog_deinit(Backlog *backlog);
int backlog_add(Backlog *backlog, const Event *event);

typedef int (*TakeEvent)(void *userdata, const Event *event, Error *error);

/* In their order, but that sums come last, each at the time of its first sample. */
int backlog_replay(const Backlog *backlog, TakeEvent take, void *userdata, Error *error);
