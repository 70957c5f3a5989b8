#include "daemon/chunks/chunk-summary.h"

#include "common/base/interner.h"
#include "common/store/summary-frame.h"

/* With more, it would be no quicker to read than the chunk. */
#define MAX_SUMMARY_BYTES (512 * KIB)

typedef struct Row {
        uint64_t ticks; /* in this slot */
        bool is_announced;
} Row;

struct ChunkSummary {
        NettraceWriter *writer;
        bool has_failed;
        int64_t offset_ns, latest_ns;
        uint64_t period_ns;
        Interner keys; /* a period, a name with its NUL, and a cgroup */
        ARRAY(Row) rows;
        Buffer scratch;
};

ChunkSummary *chunk_summary_new(NettraceWriter *writer, int64_t period_ns, int64_t offset_ns) {
        ChunkSummary *summary = malloc(sizeof *summary);
        if (summary)
                *summary = (ChunkSummary){ .writer = writer,
                                           .offset_ns = offset_ns,
                                           .period_ns = (uint64_t) period_ns };
        else
                nettrace_writer_free(writer);
        return summary;
}

void chunk_summary_free(ChunkSummary *summary) {
        if (!summary)
                return;
        nettrace_writer_free(summary->writer);
        interner_deinit(&summary->keys);
        ARRAY_DEINIT(&summary->rows);
        buffer_deinit(&summary->scratch);
        free(summary);
}

/* Each row passes for a process, with a number of its own as the pid. */
static int write_row(ChunkSummary *summary, uint32_t id) {
        const NettraceOrigin origin = { .timestamp_ns = summary->latest_ns, .pid = id + 1, .tid = id + 1 };
        Bytes bytes = interner_get(&summary->keys, id);
        Cursor key = cursor_make(bytes.data, bytes.size + 1, 0);
        uint64_t period_ns = cursor_u64(&key);
        const char *name = cursor_string(&key), *cgroup = cursor_string(&key);
        Row *row = &summary->rows.items[id];
        int r = 0;

        if (!TAKE_GENERIC(row->is_announced, true))
                r = universal_write_process(summary->writer, &origin,
                                            &(UniversalProcess){ .name = bytes_of_text(name),
                                                                 .cgroup = *cgroup ? cgroup : NULL });
        if (r >= 0 && TAKE_GENERIC(summary->period_ns, period_ns) != period_ns)
                r = nettraced_write_sampling_period(summary->writer, &origin, period_ns);
        return r < 0 ? r : universal_write_cpu(summary->writer, &origin, TAKE_GENERIC(row->ticks, 0));
}

static void write_rows(ChunkSummary *summary) {
        for (uint32_t id = 0; id < summary->rows.count && !summary->has_failed; id++)
                summary->has_failed = summary->rows.items[id].ticks > 0 && write_row(summary, id) < 0;
}

static bool is_usable(const ChunkSummary *summary) {
        return summary && !summary->has_failed &&
               summary->keys.bytes.size + nettrace_writer_pending_bytes(summary->writer) < MAX_SUMMARY_BYTES;
}

static int64_t slot_of(const ChunkSummary *summary, int64_t time_ns) {
        return (time_ns + summary->offset_ns) / SUMMARY_SLOT_NS;
}

void chunk_summary_add_tick(ChunkSummary *summary, const UnwoundSample *sample) {
        if (!is_usable(summary))
                return;
        if (slot_of(summary, sample->time_ns) != slot_of(summary, summary->latest_ns))
                write_rows(summary);
        summary->latest_ns = sample->time_ns;

        Buffer *key = &summary->scratch;
        const char *name = unwound_sample_process_name(sample);
        uint32_t id;
        buffer_clear(key);
        buffer_append_u64(key, sample->subject->period_ns);
        buffer_append(key, name, strlen(name) + 1);
        buffer_append_text(key, sample->process->cgroup ?: "");
        if (key->failed || interner_put(&summary->keys, key->data, key->size, &id) < 0 ||
            (id == summary->rows.count && ARRAY_APPEND(&summary->rows, (Row){ 0 }) < 0))
                summary->has_failed = true;
        else
                summary->rows.items[id].ticks++;
}

void chunk_summary_add_loss(ChunkSummary *summary, int64_t time_ns, const NettracedLoss *loss) {
        if (!is_usable(summary))
                return;
        write_rows(summary);
        summary->has_failed |=
                nettraced_write_loss(summary->writer, &(NettraceOrigin){ .timestamp_ns = time_ns }, loss) < 0;
}

Bytes chunk_summary_finish(ChunkSummary *summary, int64_t end_ns) {
        _cleanup_(buffer_deinit) Buffer stream = { 0 };
        if (!is_usable(summary))
                return (Bytes){ 0 };

        write_rows(summary);
        buffer_clear(&summary->scratch);
        if (summary->has_failed || nettrace_writer_finish(summary->writer, end_ns, &stream) < 0 ||
            summary_frame_append(&summary->scratch, (Bytes){ stream.data, stream.size }) < 0)
                return (Bytes){ 0 };
        return (Bytes){ summary->scratch.data, summary->scratch.size };
}
