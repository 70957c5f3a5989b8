/* The kinds of event in a perf recording, of which one gives the samples. A better kind may come late, so
 * events pass through a queue here that holds them until that is settled. Zero it, then set `context`. Errors
 * are those of reader.h. */
#pragma once

#include "convert/read/bytes/reader.h"

#define PERF_PROVIDER "perf"

typedef struct PerfKind {
        uint64_t records;
        uint64_t period; /* the latest; 0 if none was given */
        int rank;        /* as a source of samples; 0 if it is none */
        bool is_best;    /* no other kind could rank higher */
        bool is_cpu, is_clock, is_switch, is_tracepoint;
        bool has_frames, has_call_graphs;
        uint32_t record_type; /* id + 1, or 0 */
} PerfKind;

typedef struct QueuedEvent {
        Event event;
        uint32_t kind; /* id + 1 for a sample that may be dropped, else 0 */
} QueuedEvent;

typedef struct PerfEvents {
        ReadContext *context;
        bool is_binary; /* a perf.data, and not the text of `perf script` */
        Interner names;
        Buffer joint_name, payload;
        ARRAY(PerfKind) kinds;
        uint32_t latest;     /* the kind that was put last */
        uint32_t best;       /* id + 1, or 0 */
        uint32_t value_type; /* of the samples of the best kind, once it is settled */
        bool settled;
        ARRAY(QueuedEvent) queue;
        size_t first_queued;
} PerfEvents;

/* In place of samples. It is the job that reads a weight from a record's details. */
static inline bool perf_gives_records(const ReadOptions *options) {
        return options->records || (options->summed_name && options->weight_field);
}

void perf_events_deinit(PerfEvents *events);

bool perf_event_is_cpu_time(Bytes name);

int perf_events_put_kind(PerfEvents *events, Bytes name, uint32_t *ret_kind);

/* Whether records of that kind may become samples. */
bool perf_events_wants(const PerfEvents *events, uint32_t kind);

int perf_events_add_sample(PerfEvents *events, uint32_t kind, const Event *event);
int perf_events_add_other(PerfEvents *events, const Event *event);
int perf_events_add_loss(PerfEvents *events, int64_t time_ns, uint64_t samples);
/* The payload is the text of its details. Take it before the next is added. */
int perf_events_add_record(PerfEvents *events, uint32_t kind, int64_t time_ns, Record record);

/* After each record. Fails if the kind that is taken does not suit the job. */
int perf_events_settle_if_due(PerfEvents *events, Error *error);

/* Returns false if no event is ready. */
bool perf_events_take(PerfEvents *events, Event *ret);

/* At the end of the input. Frees what is held, and tells the user of the kinds that were left out. Fails if
 * there were no samples, unless that is `excused`. */
int perf_events_end(PerfEvents *events, bool excused, Error *error);
