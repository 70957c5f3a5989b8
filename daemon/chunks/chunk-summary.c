#include "daemon/chunks/chunk-summary.h"

#include "common/base/interner.h"
#include "common/store/summary-frame.h"

/* With more, it would be no quicker to read than the chunk. */
#define MAX_SUMMARY_BYTES (512 * KIB)
/* A program that names a thread for each request must not cost the whole host its summary. */
#define MAX_NAMED_ROWS 1000

/* The threads of one name, in the processes of one kind. */
typedef struct Row {
        uint32_t kind;
        uint64_t period_ns;
        uint64_t ticks; /* in this slot */
} Row;

struct ChunkSummary {
        NettraceWriter *writer;
        SummaryFacts facts;
        bool has_failed;
        int64_t offset_ns, latest_ns;
        uint64_t period_ns;
        Interner kinds;    /* a period; a name and the kernel's, each with its NUL; and a cgroup */
        Interner row_keys; /* a kind, and a thread's name */
        ARRAY(Row) rows;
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

static void write_rows(ChunkSummary *summary) {
        for (uint32_t id = 0; id < summary->rows.count && !summary->has_failed; id++)
                summary->has_failed = summary->rows.items[id].ticks > 0 && write_row(summary, id) < 0;
}

static bool is_usable(const ChunkSummary *summary) {
        return summary && !summary->has_failed &&
               summary->kinds.bytes.size + nettrace_writer_pending_bytes(summary->writer) < MAX_SUMMARY_BYTES;
}

static void advance(ChunkSummary *summary, int64_t time_ns) {
        int64_t slot_ns = summary->facts.is_of_hour ? HOUR_SUMMARY_SLOT_NS : SUMMARY_SLOT_NS;

        if ((time_ns + summary->offset_ns) / slot_ns != (summary->latest_ns + summary->offset_ns) / slot_ns)
                write_rows(summary);
        summary->latest_ns = time_ns;
}

static int put_kind(ChunkSummary *summary, const UnwoundSample *sample, uint32_t *ret_kind) {
        const char *name = unwound_sample_process_name(sample), *program = sample->process->name.text;
        Buffer *key = &summary->scratch;

        buffer_clear(key);
        buffer_append_u64(key, sample->subject->period_ns);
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

        int r = put_kind(summary, sample, &kind);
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

void chunk_summary_add_tick(ChunkSummary *summary, const UnwoundSample *sample) {
        if (!is_usable(summary))
                return;
        advance(summary, sample->time_ns);
        summary->has_failed = summary->has_failed || add_tick(summary, sample) < 0;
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
