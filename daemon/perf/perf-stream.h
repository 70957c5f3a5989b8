/* One perf ring for each CPU, and the events that write into them. It owns them all. */
#pragma once

#include <linux/perf_event.h>

#include "common/base/cursor.h"
#include "daemon/base/cpus.h"

typedef struct PerfStream PerfStream;

/* Every record ends in these fields, and a sample opens with them. */
#define PERF_STREAM_SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID)
#define PERF_STREAM_TRAILER_BYTES 24

/* A zeroed target is every thread. */
typedef struct PerfTarget {
        uint32_t tid;       /* a thread and all that it starts */
        uint64_t cgroup_id; /* or a cgroup and all below it, whose folder is `cgroup_fd` */
        int cgroup_fd;
        uint64_t tag;       /* the caller's own mark for its records */
        int bpf_program_fd; /* runs first, and says whether a sample is written; 0 for none */
        const char *filter; /* on a tracepoint's fields; or NULL */
} PerfTarget;

typedef struct PerfRecord {
        struct perf_event_header header;
        unsigned cpu;
        Cursor body;
} PerfRecord;

typedef struct PerfLosses {
        uint64_t records;
        bool ring_was_full; /* perhaps before the kernel has told of a loss */
        int64_t throttled_ns;
} PerfLosses;

typedef struct PerfStreamOptions {
        size_t ring_bytes; /* rounded up to a power of two; less if the kernel allows no more */
        size_t max_record_bytes;
        bool wake_at_once; /* else when a ring is a quarter full */
} PerfStreamOptions;

int perf_stream_new(const CpuList *cpus, const PerfStreamOptions *options, PerfStream **ret);
void perf_stream_free(PerfStream *stream);
DEFINE_CLEANUP(PerfStream *, perf_stream_free)

/* Opens the event on every CPU and enables it. The clock and the common fields are filled in. */
int perf_stream_attach(PerfStream *stream, const struct perf_event_attr *attributes,
                       const PerfTarget *target);

/* On a switch between a thread and a child with copies of all its events, the kernel swaps the two sets, and
 * the thread's time towards its next sample is lost when the child exits. An event that is not inherited
 * prevents that. */
int perf_stream_set_apart_from_children(PerfStream *stream, uint32_t tid);

void perf_stream_detach_cgroup(PerfStream *stream, uint64_t cgroup_id);
/* The records that still wait keep their tag through the next drain. */
void perf_stream_detach_tag(PerfStream *stream, uint64_t tag);

/* Multiplies the period of each clock, present or future. Those on threads stay as they are, since the change
 * would not reach the copies that children have inherited. */
void perf_stream_slow_down(PerfStream *stream, unsigned slowdown);

/* The tag of the target that a record's event id belongs to. */
uint64_t perf_stream_tag_of(const PerfStream *stream, uint64_t event_id);

/* Readable when a ring wants draining. */
int perf_stream_fd(const PerfStream *stream);

/* Hands over each record that is waiting. Returns what was lost since the last call. */
PerfLosses perf_stream_drain(PerfStream *stream, void (*take)(PerfRecord *record, void *userdata),
                             void *userdata);

/* Shows the records of the next drain beforehand, with all that led to them on any CPU. What has come since
 * may be shown too, and is left for a later drain. */
void perf_stream_preview(PerfStream *stream, void (*show)(PerfRecord *record, void *userdata),
                         void *userdata);

/* What the clocks on threads have counted, with the copies that were inherited. */
int64_t perf_stream_thread_clocks_ns(const PerfStream *stream);

/* For a stream that is looked into, and never drained. `cpu` is one of its own, and a record is lent until
 * the next is asked for. Those with `before_ns` use up all earlier samples. */
bool perf_stream_take_last(PerfStream *stream, unsigned cpu, int64_t before_ns, PerfRecord *ret);
bool perf_stream_peek(PerfStream *stream, unsigned cpu, PerfRecord *ret);
void perf_stream_take_peeked(PerfStream *stream, const PerfRecord *record);
void perf_stream_discard(PerfStream *stream, int64_t before_ns);

/* Has the kernel drop, and count, what comes for the rings that had records at the last drain. Returns
 * whether there were any. The count is fetched by the drain that follows a resume or a recount. */
bool perf_stream_pause_busy_rings(PerfStream *stream);
void perf_stream_resume(PerfStream *stream);
void perf_stream_recount_losses(PerfStream *stream);
/* Pauses and resumes rings to match a stream on the same CPUs. */
void perf_stream_pause_like(PerfStream *stream, const PerfStream *model);

/* Each takes a descriptor. */
size_t perf_stream_event_count(const PerfStream *stream);
size_t perf_stream_buffer_bytes(const PerfStream *stream);

/* Returns the descriptor of an event that records nothing, and keeps the tracepoint from being removed. */
int perf_hold_tracepoint(uint64_t id);
