/* What consumes the stream: an output format, or a report. Each format is one file, and one row in
 * formats.c. */
#pragma once

#include "common/base/json.h"
#include "convert/stream/catalog.h"
#include "convert/stream/event.h"
#include "convert/stream/output.h"
#include "convert/stream/warnings.h"
#include "convert/write/base/coverage.h"
#include "convert/write/base/frames.h"
#include "convert/write/base/grouping.h"

#define MAX_CHART_BUCKETS 2000
/* With a step that is given: over 5 minutes at 20 ms, for a heat map. */
#define MAX_CHART_STEPS 20000

/* The parts lie end to end in the output. The result's `parts` has the `stacks`, `bytes` and `plainBytes` of
 * each. */
typedef struct PartOptions {
        size_t max_stacks;
        size_t full_bytes;              /* before compression; the stack that passes it is a part's last */
        size_t parts_done, stacks_done; /* by an earlier job on the same input, and left out of this one */
} PartOptions;

/* The tables that a report has beside its functions. The globs are not owned, and may be NULL. */
typedef struct ReportOptions {
        const char *callers, *callees, *lines;
        bool tree;
        bool of_waits;
} ReportOptions;

typedef struct ChartOptions {
        size_t buckets;  /* the most that it may have; 0 for the default */
        int64_t step_ns; /* in place of that; or 0 */
        bool is_of_event;
        bool is_of_resident; /* in place of samples; the rest is for that */
        bool tells_pids;
        bool was_given_frames; /* to select by, which it has none of */
        unsigned own_figures;  /* LEVEL_IN_*: the cgroups whose figures stand for their processes' */
} ChartOptions;

struct Selection;

/* A level that was told before the window still holds in it, so a chart takes levels in `note`, and selects
 * among them itself. */
typedef struct LevelSetting {
        Span window;
        bool window_may_move; /* its start, to a later time */
        const struct Selection *selection;
        bool (*takes_process)(const struct Selection *selection, const Catalog *catalog,
                              const Process *process);
        bool (*takes_host)(const struct Selection *selection, const Catalog *catalog, uint32_t host);
        const Span *input; /* of the record; final once that has ended */
        uint32_t lane;     /* the inputs of one lane follow each other */
} LevelSetting;

typedef struct WriterOptions {
        Grouping by;
        Folds folds;
        uint64_t max_bytes; /* of the output; 0 for no limit */
        size_t limit;       /* of a report's rows; 0 for all */
        bool inclusive;
        const char *const *names; /* globs for events; not owned */
        size_t name_count;
        bool json;        /* for lines of events */
        bool stacks;      /* under those lines in text; JSON always has them */
        bool without_ids; /* in labels, where each new pid would make a new series */
        bool fills_gaps;  /* of one host among several, for figures that become rates */
        ChartOptions chart;
        PartOptions parts;
        ReportOptions report;
} WriterOptions;

typedef struct Writer Writer;

typedef struct WriterType {
        size_t size_bytes; /* of the struct that starts with a Writer; it is given zeroed */
        /* Before the first event, with the time from which the stream is whole. May be NULL. */
        int (*begin)(Writer *writer, int64_t start_ns);
        int (*add)(Writer *writer, const Event *event, Error *error);
        /* After at least one sample, when all names are known. `window` is the part of it that the input
         * spans. It may add members to the job's result. */
        int (*finish)(Writer *writer, Span window, cJSON *result, Error *error);
        void (*deinit)(Writer *writer);
        bool ignores_order; /* it only adds samples up, whatever their times */
        bool takes_records; /* in place of samples */
        bool writes_lines;  /* to the output, and each is of use even if the job fails later */
        /* Sees each record that is read, selected or not, before `add` does. May be NULL. */
        int (*note)(Writer *writer, const Event *event);
        const char *none_found; /* the error for inputs that have no records at all; may be NULL */
        bool takes_emitted;     /* the records of what programs emitted, beside the samples */
        bool takes_marks;       /* of those, only what a timeline marks */
        /* For a chart, which shows gaps itself. Before any event, with the part of the window that inputs are
         * known to cover; returns a span of time within which it needs no detail, or 0. */
        int64_t (*plan)(Writer *writer, Span known);
} WriterType;

struct Writer {
        const WriterType *type;
        const Catalog *catalog;
        WriterOptions options;
        Output output;
        Warnings *warnings;  /* the job's */
        unsigned time_kinds; /* a bit for each kind of time that it was given */
        bool has_emitted;    /* it has taken such a record, so it can do without samples */
        Coverage coverage;   /* for `finish` */
        /* For `note`: the span of the record's input, which is final by `finish`. NULL for a store's chunk.
         */
        const Span *file;
        LifeEvidence lives; /* of the same input */
        LevelSetting levels;
};

/* An input that tells no times has all its samples at 0. A nettrace made of one ends a little later. */
#define SPAN_TIMELESS ((Span){ .start_ns = 0, .end_ns = 1 })
#define MAX_TIMELESS_NS 1000

static inline bool span_is_timeless(Span span) {
        return span.start_ns == 0 && span.end_ns > 0 && span.end_ns <= MAX_TIMELESS_NS;
}

/* What its samples' weights are: "cpu", "blocked", "wall" or "thread" time; NULL if they are not time. */
const char *writer_time_kind(const Writer *writer);

/* What the values measure. For time, the name is that of its kind. */
ValueType writer_value_type(const Writer *writer);

/* "nanoseconds", "bytes", or what the input counts. */
const char *writer_unit(const Writer *writer);

/* A thread's weight in the window; with `fills_gaps`, what it would be had its host no gaps. */
uint64_t writer_fill_gaps(const Writer *writer, uint32_t thread, uint64_t weight);

/* The descriptor stays the caller's; a report needs none. */
int writer_new(const WriterType *type, const Catalog *catalog, WriterOptions options, int fd, Writer **ret);
void writer_free(Writer *writer);
DEFINE_CLEANUP(Writer *, writer_free)

extern const WriterType chart_writer, chromium_writer, events_writer, folded_writer, nettrace_writer,
        pprof_writer, pprof_parts_writer, report_writer, speedscope_writer, svg_writer;
