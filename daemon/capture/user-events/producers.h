/* Tells whether a tracepoint still has a producer. The kernel does not say who registered what, but a
 * producer has user_events_data open, and one that writes gives itself away. All is ready when zeroed. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/base/procfs.h"
#include "daemon/capture/user-events/targets.h"

/* The processes in scope that have user_events_data open. No other is looked at. */
typedef struct Census {
        PidList in_scope;
        IdMap holders;
        bool is_complete, is_of_whole_host;
} Census;

void census_take(Census *census, const Targets *targets);
void census_deinit(Census *census);

/* What is known of one tracepoint's. */
typedef struct Producers {
        IdMap last_write_by_pid;
        PidList suspects; /* at least one of them is a producer; empty if that is not known */
} Producers;

void producers_deinit(Producers *producers);

void producers_note_write(Producers *producers, uint32_t pid, int64_t time_ns);
void producers_note_exec(Producers *producers, uint32_t pid, int64_t time_ns);

/* For a census that was taken while the tracepoint had a producer. That may be any process on the host, so a
 * narrower census gives no suspects. */
void producers_suspect(Producers *producers, const Census *census);

/* False means only that none is known to. */
bool producers_remain(Producers *producers, const Census *census);
