/* Cuts a recording into chunks, and keeps count of what was stored and what was lost. A failing store stops
 * nothing: samples count as lost until a new chunk can be begun. Times are monotonic unless they say wall. */
#pragma once

#include "daemon/base/loss.h"
#include "daemon/chunks/chunk-levels.h"
#include "daemon/records/flood-gate.h"
#include "daemon/store/store.h"

typedef struct Chunker Chunker;

/* What it points to must outlive the chunker. */
typedef struct ChunkerOptions {
        Store *store;
        const KernelSymbols *kernel;
        LineFinder *lines;
        Totals *totals;
        FloodGate *gate;
        const char *backend;
        const char *event_choices; /* of event-choices.h; NULL for none */
        unsigned recorded;         /* RECORDED_* */
        bool has_gc_events, has_resident;
        int64_t period_ns;
        int64_t chunk_ns;
        int64_t lines_patience_ns;
        size_t max_stream_bytes; /* what the encoder remembers grows with the stream */
} ChunkerOptions;

int chunker_new(const ChunkerOptions *options, Chunker **ret);
void chunker_free(Chunker *chunker);

/* Both take a whole millisecond of wall time; `offset_ns` is wall time less monotonic time. */
void chunker_begin(Chunker *chunker, int64_t wall_ns, int64_t offset_ns);
void chunker_end(Chunker *chunker, int64_t wall_ns);

/* A sample from before the last flush gets that flush's time, so that a window never changes once it is read.
 */
void chunker_add_sample(Chunker *chunker, UnwoundSample *sample);
void chunker_add_exit(Chunker *chunker, const LiveProcess *process);
/* It is no sample, so it makes no idle chunk close. */
void chunker_set_level(Chunker *chunker, int64_t time_ns, const ResidentLevel *level);
void chunker_add_losses(Chunker *chunker, const Losses *losses);

typedef struct AddedCounts {
        uint64_t cpu_samples, all; /* the rest are waits and events */
} AddedCounts;

/* What chunker_add_sample() has been given since the last call. */
AddedCounts chunker_take_added(Chunker *chunker);

/* A chunk must hold its part of each open wait, so with waits it closes only where they have been listed.
 * Planning tells of a listing, and returns the time to cut at once all before it has been added; INT64_MAX if
 * the chunk is not due. After the first plan, the chunker cuts nowhere else. */
int64_t chunker_due_ns(const Chunker *chunker);
int64_t chunker_plan_cut(Chunker *chunker, int64_t time_ns);
void chunker_cut(Chunker *chunker, int64_t time_ns);

/* Has the lines of all that has been added looked up now. Awaiting is then true until they have come, or are
 * not worth waiting for. */
void chunker_hurry_lines(Chunker *chunker);
bool chunker_awaits_lines(Chunker *chunker);

/* Both at once, before the chunk is closed. */
bool chunker_awaits_last_lines(Chunker *chunker);

/* Whether a sample of that time would close the chunk. */
bool chunker_is_due(const Chunker *chunker, int64_t time_ns);

/* Says that all before `until_ns` has been added, and stores it. */
void chunker_flush(Chunker *chunker, int64_t until_ns);
