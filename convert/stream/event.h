/* The one stream that every reader yields and every writer consumes. Events are small plain data, in time
 * order; they refer to threads, stacks and texts by their ids in the catalog. */
#pragma once

#include "common/base/cursor.h"
#include "common/base/value-types.h"

/* Wall times: [start_ns, end_ns). */
typedef struct Span {
        int64_t start_ns;
        int64_t end_ns;
} Span;

/* Adding any span to it gives that span. */
#define SPAN_NONE ((Span){ .start_ns = INT64_MAX, .end_ns = INT64_MIN })

static inline bool span_is_none(Span span) {
        return span.start_ns > span.end_ns;
}

static inline Span span_union(Span a, Span b) {
        return (Span){ .start_ns = MIN(a.start_ns, b.start_ns), .end_ns = MAX(a.end_ns, b.end_ns) };
}

static inline Span span_intersection(Span a, Span b) {
        return (Span){ .start_ns = MAX(a.start_ns, b.start_ns), .end_ns = MIN(a.end_ns, b.end_ns) };
}

/* How an input shows that a process was there, and that its garbage collections were being recorded. */
typedef enum LifeEvidence {
        LIFE_BY_GC_EVENTS,
        LIFE_BY_ANY_EVENT,
        LIFE_IS_TOLD, /* it fills the input, unless an event tells of its start or its exit */
} LifeEvidence;

typedef enum EventKind {
        EVENT_SAMPLE,
        EVENT_LOSS,
        EVENT_RECORD, /* only for a writer that asks */
} EventKind;

/* Why a sample that was made of a record does not have its field's value. */
typedef enum SampleFlaw {
        FLAW_NONE,
        FLAW_MISSING,
        FLAW_NEGATIVE,
        FLAW_HUGE,
        FLAW_FRACTION,
        FLAW_COUNT,
} SampleFlaw;

/* A sample of time stands for the time that ends at its event. The reader puts the leaves of named-frames.h
 * on those of blocked time and thread time. */
typedef struct Sample {
        uint32_t thread;
        uint32_t stack;
        uint32_t cpu;
        uint32_t type;   /* the catalog's value type */
        uint64_t count;  /* of samples that it stands for; at least 1 */
        uint64_t value;  /* of each; may be 0 */
        bool is_stretch; /* though its type is no kind of time; see sample_is_stretch() */
        uint8_t flaw;    /* a SampleFlaw, as far as the selector */
} Sample;

/* The back end of a recording that was read from a perf.data. */
#define BACKEND_PERF_RECORD "perf record"

/* The reason of a loss that has no counts: the waits that were still open lack their part in its time. */
#define OPEN_WAITS_LOSS "open-waits"

typedef struct Loss {
        uint32_t reason; /* a text */
        uint64_t samples;
        uint64_t other_records;
        int64_t duration_ns; /* they were lost within this time before the event */
        uint32_t host;       /* a text */
} Loss;

/* Any event of the input, as it is there. */
typedef struct Record {
        uint32_t thread;
        uint32_t type;
        Bytes payload; /* the reader's, until it is asked for the next event */
        uint32_t stack;
        bool is_only_summed; /* the writer has not asked for it */
} Record;

typedef struct Event {
        EventKind kind;
        int64_t time_ns; /* wall time */
        union {
                Sample sample;
                Loss loss;
                Record record;
        };
} Event;

static inline uint64_t sample_total(const Sample *sample) {
        return sample->count * sample->value;
}

/* Whether it is one thread's unbroken time, of any length, and not ticks of a clock. */
static inline bool sample_is_stretch(const Sample *sample) {
        return sample->type == VALUE_BLOCKED || sample->type == VALUE_THREAD || sample->is_stretch;
}

typedef struct Weight {
        uint64_t samples;
        uint64_t value;
        double squares; /* the sum of each sample's value squared, which tells how far chance can move the sum
                         */
} Weight;

static inline void weight_add(Weight *sum, Weight more) {
        sum->samples += more.samples;
        sum->value += more.value;
        sum->squares += more.squares;
}

static inline Weight weight_of_sample(const Sample *sample) {
        return (Weight){ .samples = sample->count,
                         .value = sample_total(sample),
                         .squares = (double) sample_total(sample) * (double) sample->value };
}
