/* Tells whether a tracepoint still has a producer. The kernel does not say who registered what, but a
 * producer has user_events_data open, and one that writes gives itself away. All is ready when zeroed. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/base/procfs.h"

/* The processes that have user_events_data open. */
typedef struct Census {
        IdMap holders;
        bool is_complete;
} Census;

void census_take(Census *census);
void census_deinit(Census *census);

/* What is known of one tracepoint's. */
typedef struct Producers {
        IdMap last_write_by_pid;
        PidList suspects; /* at least one of them is a producer; empty if that is not known */
} Producers;

void producers_deinit(Producers *producers);

void producers_note_write(Producers *producers, uint32_t pid, int64_t time_ns);
void producers_note_exec(Producers *producers, uint32_t pid, int64_t time_ns);

/* For a census that was taken while the tracepoint had a producer. */
void producers_suspect(Producers *producers, const Census *census);

/* False means only that none is known to. */
bool producers_remain(Producers *producers, const Census *census);
