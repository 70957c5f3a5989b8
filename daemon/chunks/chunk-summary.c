#include "daemon/chunks/chunk-summary.h"

#include "common/base/interner.h"
#include "common/nettrace/gc-pauses.h"
#include "common/nettrace/mark-event.h"
#include "common/store/summary-frame.h"

/* With more, it would be no quicker to read than the chunk. */
#define MAX_SUMMARY_BYTES (512 * KIB)
/* On top of that. It is an hour of some 2,000 programs and cgroups that keep changing. */
#define MAX_LEVEL_BYTES (2 * MIB)
/* A program that names a thread for each request must not cost the whole host its summary. */
#define MAX_NAMED_ROWS 1000

/* The threads of one name, in the processes of one kind. */
typedef struct Row {
        uint32_t kind;
        uint64_t period_ns;
        uint64_t ticks; /* in this slot */
} Row;

/* Those of one kind of process, in this slot. */
typedef struct Pauses {
        uint64_t count, total_ns;
        int64_t start_ns, end_ns;
} Pauses;

struct ChunkSummary {
        NettraceWriter *writer;
        SummaryFacts facts;
        bool has_failed;
        int64_t offset_ns, latest_ns;
        uint64_t period_ns;
        Interner kinds;    /* a period; a name and the kernel's, each with its NUL; and a cgroup */
        Interner row_keys; /* a kind, and a thread's name */
        ARRAY(Row) rows;
        GcPauses edges;
        ARRAY(Pauses) pauses; /* by kind */
        LevelSummary levels;
        size_t level_bytes; /* of the writer's; they have a limit of their own */
        Buffer scratch;
};

ChunkSummary *chunk_summary_new(NettraceWriter *writer, SummaryOptions options) {
        ChunkSummary *summary = malloc(sizeof *summary);
        if (summary)
                *summary = (ChunkSummary){ .writer = writer,
                                           .facts = { .is_of_hour = options.is_of_hour,
                                                      .has_thread_names = true,
                                                      .since_ns = options.start_ns + options.offset_ns },
                                           .offset_ns = options.offset_ns,
                                           .period_ns = (uint64_t) options.period_ns };
        else
                nettrace_writer_free(writer);
        return summary;
}

void chunk_summary_free(ChunkSummary *summary) {
        if (!summary)
                return;
        nettrace_writer_free(summary->writer);
        interner_deinit(&summary->kinds);
        interner_deinit(&summary->row_keys);
        ARRAY_DEINIT(&summary->rows);
        gc_pauses_deinit(&summary->edges);
        ARRAY_DEINIT(&summary->pauses);
        level_summary_deinit(&summary->levels);
        buffer_deinit(&summary->scratch);
        free(summary);
}

/* Each kind passes for a process, with a number of its own as the pid. */
static NettraceOrigin origin_of(const ChunkSummary *summary, uint32_t kind, const char *thread_name) {
        return (NettraceOrigin){ .timestamp_ns = summary->latest_ns,
                                 .pid = kind + 1,
                                 .tid = kind + 1,
                                 .thread_name = thread_name };
}

static int write_row(ChunkSummary *summary, uint32_t id) {
        Row *row = &summary->rows.items[id];
        const NettraceOrigin origin =
                origin_of(summary, row->kind, interner_get_text(&summary->row_keys, id) + sizeof row->kind);
        int r = 0;

        if (TAKE_GENERIC(summary->period_ns, row->period_ns) != row->period_ns)
                r = nettraced_write_sampling_period(summary->writer, &origin, row->period_ns);
        return r < 0 ? r : universal_write_cpu(summary->writer, &origin, TAKE_GENERIC(row->ticks, 0));
}

static int write_pauses(ChunkSummary *summary, uint32_t kind) {
        const NettraceOrigin origin = origin_of(summary, kind, "");
        const Pauses pauses = TAKE_STRUCT(summary->pauses.items[kind]);

        return nettraced_write_mark(
                summary->writer, &origin,
                &(NettracedMark){ .kind = bytes_of_text(MARK_OF_COLLECTIONS),
                                  .count = pauses.count,
                                  .value = pauses.total_ns,
                                  .start_age_ns = (uint64_t) MAX(summary->latest_ns - pauses.start_ns, 0),
                                  .end_age_ns = (uint64_t) MAX(summary->latest_ns - pauses.end_ns, 0) });
}

static void write_rows(ChunkSummary *summary) {
        size_t bytes_before = nettrace_writer_pending_bytes(summary->writer);

        summary->has_failed |=
                level_summary_end_slot(&summary->levels, summary->writer, summary->latest_ns) < 0;
        summary->level_bytes += nettrace_writer_pending_bytes(summary->writer) - bytes_before;
        for (uint32_t kind = 0; kind < summary->pauses.count && !summary->has_failed; kind++)
                summary->has_failed =
                        summary->pauses.items[kind].count > 0 && write_pauses(summary, kind) < 0;
        for (uint32_t id = 0; id < summary->rows.count && !summary->has_failed; id++)
                summary->has_failed = summary->rows.items[id].ticks > 0 && write_row(summary, id) < 0;
}

static bool is_usable(const ChunkSummary *summary) {
        return summary && !summary->has_failed && summary->level_bytes < MAX_LEVEL_BYTES &&
               summary->kinds.bytes.size + nettrace_writer_pending_bytes(summary->writer) <
                       MAX_SUMMARY_BYTES + summary->level_bytes;
}

static void advance(ChunkSummary *summary, int64_t time_ns) {
        int64_t slot_ns = summary->facts.is_of_hour ? HOUR_SUMMARY_SLOT_NS : SUMMARY_SLOT_NS;

        if ((time_ns + summary->offset_ns) / slot_ns != (summary->latest_ns + summary->offset_ns) / slot_ns)
                write_rows(summary);
        summary->latest_ns = time_ns;
}

static int put_kind(ChunkSummary *summary, const UnwoundSample *sample, uint64_t period_ns,
                    uint32_t *ret_kind) {
        const char *name = unwound_sample_process_name(sample), *program = sample->process->name.text;
        Buffer *key = &summary->scratch;

        buffer_clear(key);
        buffer_append_u64(key, period_ns);
        buffer_append(key, name, strlen(name) + 1);
        buffer_append(key, program, strlen(program) + 1);
        buffer_append_text(key, sample->process->cgroup ?: "");
        int r = key->failed ? -ENOMEM : interner_put(&summary->kinds, key->data, key->size, ret_kind);
        if (r <= 0)
                return r;

        const NettraceOrigin origin = origin_of(summary, *ret_kind, program);
        return universal_write_process(
                summary->writer, &origin,
                &(UniversalProcess){ .name = bytes_of_text(name), .cgroup = sample->process->cgroup });
}

static int add_tick(ChunkSummary *summary, const UnwoundSample *sample) {
        Buffer *key = &summary->scratch;
        uint32_t kind, id;

        int r = put_kind(summary, sample, sample->subject->period_ns, &kind);
        if (r < 0)
                return r;

        summary->facts.has_thread_names &= summary->rows.count < MAX_NAMED_ROWS;
        buffer_clear(key);
        buffer_append_u32(key, kind);
        if (summary->facts.has_thread_names && sample->thread_name)
                buffer_append_text(key, sample->thread_name);
        r = key->failed ? -ENOMEM : interner_put(&summary->row_keys, key->data, key->size, &id);
        if (r == 0)
                summary->rows.items[id].ticks++;
        if (r <= 0)
                return r;

        /* A row's first tick keeps its own time, so that any selection's first sample does. */
        return ARRAY_APPEND(&summary->rows,
                            (Row){ .kind = kind, .period_ns = sample->subject->period_ns, .ticks = 1 })
                       ?: write_row(summary, id);
}

static int add_pause_edge(ChunkSummary *summary, const UnwoundSample *sample) {
        const GcPauseEvent edge = { .id = sample->subject->event_type->description.id,
                                    .process = sample->process->pid,
                                    .tid = sample->tid,
                                    .time_ns = sample->time_ns,
                                    .payload = sample->subject->payload };
        int64_t start_ns;
        uint32_t kind;

        int r = gc_pauses_add(&summary->edges, &edge, &start_ns);
        if (r <= 0)
                return r;
        r = put_kind(summary, sample, 0, &kind);
        if (r < 0)
                return r;
        while (summary->pauses.count <= kind)
                if (ARRAY_APPEND(&summary->pauses, (Pauses){ 0 }) < 0)
                        return -ENOMEM;

        Pauses *pauses = &summary->pauses.items[kind];
        pauses->start_ns = pauses->count++ == 0 ? start_ns : MIN(pauses->start_ns, start_ns);
        pauses->end_ns = sample->time_ns;
        pauses->total_ns += (uint64_t) (sample->time_ns - start_ns);
        return 0;
}

/* An OOM kill, or an event that is a mark already. */
static int add_mark(ChunkSummary *summary, const UnwoundSample *sample) {
        uint32_t kind;
        int r = put_kind(summary, sample, 0, &kind);
        if (r < 0)
                return r;

        const NettraceOrigin origin = origin_of(summary, kind, sample->thread_name);
        if (sample->subject->kind == SUBJECT_EVENT)
                return nettrace_writer_add(summary->writer, &mark_event_type, &origin,
                                           sample->subject->payload);
        return nettraced_write_mark(summary->writer, &origin,
                                    &(NettracedMark){ .kind = bytes_of_text(MARK_OF_OOM_KILL), .count = 1 });
}

typedef int SampleAdder(ChunkSummary *summary, const UnwoundSample *sample);

static SampleAdder *find_adder(const SampleSubject *subject) {
        if (subject->kind != SUBJECT_EVENT)
                return subject->kind == SUBJECT_CPU        ? add_tick
                       : subject->kind == SUBJECT_OOM_KILL ? add_mark
                                                           : NULL;

        const NettraceEventType *type = &subject->event_type->description;
        if (type->fields == mark_event_type.fields) /* which no program's event can have */
                return add_mark;
        return gc_pauses_take(type->provider, type->id) ? add_pause_edge : NULL;
}

void chunk_summary_add_sample(ChunkSummary *summary, const UnwoundSample *sample) {
        SampleAdder *add = find_adder(sample->subject);

        if (!add || !is_usable(summary))
                return;
        advance(summary, sample->time_ns);
        summary->has_failed = summary->has_failed || add(summary, sample) < 0;
}

void chunk_summary_set_level(ChunkSummary *summary, int64_t time_ns, const Holder *holder, uint64_t value) {
        if (!is_usable(summary))
                return;
        advance(summary, time_ns);

        size_t bytes_before = nettrace_writer_pending_bytes(summary->writer);
        summary->has_failed |=
                level_summary_set(&summary->levels, summary->writer, time_ns, holder, value) < 0;
        summary->level_bytes += nettrace_writer_pending_bytes(summary->writer) - bytes_before;
}

void chunk_summary_add_loss(ChunkSummary *summary, int64_t time_ns, const NettracedLoss *loss) {
        if (!is_usable(summary))
                return;
        advance(summary, time_ns);
        summary->has_failed =
                summary->has_failed ||
                nettraced_write_loss(summary->writer, &(NettraceOrigin){ .timestamp_ns = time_ns }, loss) < 0;
}

void chunk_summary_finish(ChunkSummary *summary, int64_t end_ns, Buffer *frames) {
        _cleanup_(buffer_deinit) Buffer stream = { 0 };
        if (!is_usable(summary))
                return;

        write_rows(summary);
        if (!summary->has_failed && nettrace_writer_finish(summary->writer, end_ns, &stream) >= 0)
                (void) summary_frame_append(frames, summary->facts, (Bytes){ stream.data, stream.size });
}
