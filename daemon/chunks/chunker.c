#include "daemon/chunks/chunker.h"

#include <inttypes.h>
#include <sys/utsname.h>
#include <systemd/sd-id128.h>

#include "common/nettrace/event-choices.h"
#include "common/store/summary-frame.h"
#include "daemon/base/cpus.h"
#include "daemon/chunks/tick-beats.h"

/* Before compression. It bounds what the encoder and a reader have to remember. */
#define MAX_CHUNK_BYTES (64 * MIB)
#define MAX_UNSTORED_BYTES MIB
/* A chunk is compressed quickly if the one before it was bigger than this, and a first one if ticks are
 * closer. */
#define MAX_THOROUGH_BYTES MIB
#define MIN_THOROUGH_PERIOD_NS (5 * NS_PER_MS)
/* Cuts are planned at flushes, and one that comes a moment early must not make the chunk a second longer. */
#define CUT_SLACK_NS (100 * NS_PER_MS)

struct Chunker {
        ChunkerOptions options;
        int64_t offset_ns;
        int64_t latest_ns;    /* no later event is given an earlier time */
        bool cuts_as_planned; /* and not at any sample */
        int64_t due_ns;
        Buffer blocks;
        AddedCounts added;
        Effort effort; /* for the next chunk */
        ReadableNames readable_names;
        TickBeats beats;
        ChunkLevels levels;
        double compression; /* the share of its bytes that a chunk has lately taken in the store */
        ChunkSummary *hour; /* of the open chunk and those that lead up to it with no gap; may be NULL */

        /* The open chunk, if there is a writer. */
        NettraceWriter *writer;
        ChunkEncoder *encoder;
        ChunkSummary *summary; /* may be NULL */
        int64_t start_ns, last_event_ns, stored_ns;
        bool has_samples;
        LossCount unstored;
        size_t stream_bytes;
        int64_t lines_deadline_ns; /* while they are awaited; else 0 */
        int64_t lines_due_ns;      /* a reader has waited for those of earlier samples */
        int64_t lacking_told_ns;   /* of the last loss of lines */
        bool has_hurried_lines;    /* since the last sample */
};

int chunker_new(const ChunkerOptions *options, Chunker **ret) {
        Chunker *chunker = calloc(1, sizeof *chunker);
        if (!chunker)
                return -ENOMEM;

        chunker->options = *options;
        chunker->compression = 1;
        chunker->effort = options->period_ns < MIN_THOROUGH_PERIOD_NS ? EFFORT_QUICK : EFFORT_THOROUGH;
        chunker->due_ns = INT64_MAX;
        *ret = chunker;
        return 0;
}

static void forget_chunk(Chunker *chunker) {
        chunk_encoder_free(TAKE_PTR(chunker->encoder));
        nettrace_writer_free(TAKE_PTR(chunker->writer));
        chunk_summary_free(TAKE_PTR(chunker->summary));
        chunker->has_samples = false;
        chunker->unstored = (LossCount){ 0 };
        chunker->stream_bytes = 0;
        chunker->lines_deadline_ns = chunker->lacking_told_ns = 0;
}

void chunker_free(Chunker *chunker) {
        if (!chunker)
                return;
        forget_chunk(chunker);
        chunk_summary_free(chunker->hour);
        buffer_deinit(&chunker->blocks);
        readable_names_deinit(&chunker->readable_names);
        tick_beats_deinit(&chunker->beats);
        chunk_levels_deinit(&chunker->levels);
        free(chunker);
}

void chunker_add_losses(Chunker *chunker, const Losses *losses) {
        losses_add(&chunker->options.totals->unstored_losses, losses);
        losses_add(&chunker->options.totals->losses, losses);
}

static void lose_unstored(Chunker *chunker) {
        chunker_add_losses(chunker,
                           &(Losses){ .by_reason[LOSS_STORE_FAILED] = TAKE_STRUCT(chunker->unstored) });
}

static void fail(Chunker *chunker, int code) {
        store_report_failure(chunker->options.store, code);
        lose_unstored(chunker);
        store_abandon_chunk(chunker->options.store);
        chunk_summary_free(TAKE_PTR(chunker->hour));
        forget_chunk(chunker);
}

static int new_writer(const Chunker *chunker, NettraceWriter **ret) {
        char cpu_count_text[16], period[24], page_size[24], format[8], recorded[16],
                boot_id_text[SD_ID128_STRING_MAX];
        struct utsname names = { 0 };
        sd_id128_t boot_id = SD_ID128_NULL;
        unsigned cpu_count;

        int r = cpus_count_possible(&cpu_count);
        if (r < 0)
                return r;
        (void) uname(&names);
        (void) sd_id128_get_boot(&boot_id);
        (void) snprintf(cpu_count_text, sizeof cpu_count_text, "%u", cpu_count);
        (void) snprintf(period, sizeof period, "%" PRId64, chunker->options.period_ns);
        (void) snprintf(page_size, sizeof page_size, "%ld", sysconf(_SC_PAGESIZE));
        (void) snprintf(format, sizeof format, "%d", STORE_FORMAT_VERSION);
        (void) snprintf(recorded, sizeof recorded, "%u", chunker->options.recorded);

        const NettraceKeyValue keys[] = {
                { NETTRACE_KEY_CPU_COUNT, cpu_count_text },
                { NETTRACE_KEY_PERIOD_NS, period },
                { NETTRACE_KEY_PAGE_SIZE, page_size },
                { NETTRACE_KEY_FORMAT, format },
                { NETTRACE_KEY_HOST, names.nodename },
                { NETTRACE_KEY_BOOT_ID, sd_id128_to_string(boot_id, boot_id_text) },
                { NETTRACE_KEY_BACKEND, chunker->options.backend },
                { NETTRACE_KEY_RECORDED, recorded },
                { NETTRACE_KEY_EVENTS, chunker->options.event_choices ?: EVENT_CHOICES_NONE },
                { NETTRACE_KEY_GC_EVENTS, "1" },
        };
        size_t key_count = ELEMENTSOF(keys) - !chunker->options.has_gc_events;
        return nettrace_writer_new(
                &(NettraceHeader){ .sync_realtime_ns = chunker->start_ns + chunker->offset_ns,
                                   .sync_timestamp_ns = chunker->start_ns,
                                   .keys = keys,
                                   .key_count = key_count },
                ret);
}

static int write_losses(Chunker *chunker, int64_t time_ns) {
        for (LossReason reason = 0; reason < LOSS_REASON_COUNT; reason++) {
                const LossCount *count = &chunker->options.totals->unstored_losses.by_reason[reason];
                if (count->samples == 0 && count->other_records == 0)
                        continue;

                const NettracedLoss loss = { .reason = bytes_of_text(loss_reason_name(reason)),
                                             .samples = count->samples,
                                             .other_records = count->other_records,
                                             .duration_ns = (uint64_t) MAX(time_ns - chunker->stored_ns, 0) };
                int r = nettraced_write_loss(chunker->writer, &(NettraceOrigin){ .timestamp_ns = time_ns },
                                             &loss);
                if (r < 0)
                        return r;
                chunk_summary_add_loss(chunker->summary, time_ns, &loss);
                chunk_summary_add_loss(chunker->hour, time_ns, &loss);
                chunker->last_event_ns = MAX(chunker->last_event_ns, time_ns);
        }
        return 0;
}

/* Samples that lack their inlined functions make those look cheaper than they are. */
static int write_lack_of_lines(Chunker *chunker, int64_t time_ns, bool last) {
        int64_t due_ns =
                chunker->lines_deadline_ns == 0 ? chunker->lines_due_ns : 0; /* else they may yet come */
        int64_t since_ns = chunk_encoder_lacks_lines_since(chunker->encoder, last ? INT64_MAX : due_ns);
        if (since_ns > time_ns || chunker->last_event_ns <= chunker->lacking_told_ns)
                return 0;

        chunker->last_event_ns = chunker->lacking_told_ns = time_ns;
        return nettraced_write_loss(chunker->writer, &(NettraceOrigin){ .timestamp_ns = time_ns },
                                    &(NettracedLoss){ .reason = bytes_of_text(SOURCE_LINES_LOSS),
                                                      .duration_ns = (uint64_t) (time_ns - since_ns) });
}

static int store_last_blocks(Chunker *chunker, Bytes blocks, int64_t end_ns, const Cargo *cargo) {
        _cleanup_(buffer_deinit) Buffer frames = { 0 };
        int64_t offset_ns = chunker->offset_ns;

        if (chunk_ends_an_hour(chunker->start_ns + offset_ns, end_ns + offset_ns)) {
                chunk_summary_finish(chunker->hour, end_ns, &frames);
                chunk_summary_free(TAKE_PTR(chunker->hour));
        }
        chunk_summary_finish(chunker->summary, end_ns, &frames);
        return store_close_chunk(chunker->options.store, blocks,
                                 (Bytes){ frames.data, frames.failed ? 0 : frames.size }, end_ns + offset_ns,
                                 cargo);
}

static int store_blocks(Chunker *chunker, int64_t until_ns, bool last) {
        Buffer *blocks = &chunker->blocks;
        bool has_room_for_losses = until_ns > chunker->latest_ns;

        /* All that is known of a loss's time is that it lies between two flushes. */
        int r = has_room_for_losses ? write_losses(chunker, until_ns - 1) : 0;
        if (r >= 0)
                r = chunk_encoder_add_late_names(chunker->encoder, chunker->options.max_stream_bytes / 2);
        if (r >= 0 && has_room_for_losses)
                r = write_lack_of_lines(chunker, until_ns - 1, last);
        buffer_clear(blocks);
        if (r >= 0)
                r = last ? nettrace_writer_finish(chunker->writer, until_ns, blocks)
                         : nettrace_writer_flush(chunker->writer, blocks);

        const Bytes bytes = { blocks->data, blocks->size };
        Totals *totals = chunker->options.totals;
        Cargo cargo = { .totals = totals, .records = chunker->unstored };
        if (has_room_for_losses)
                cargo.losses = totals->unstored_losses;
        if (r >= 0)
                r = last ? store_last_blocks(chunker, bytes, until_ns, &cargo)
                         : store_append(chunker->options.store, bytes, until_ns + chunker->offset_ns, &cargo);
        if (r < 0)
                return r;

        if (has_room_for_losses)
                totals->unstored_losses = (Losses){ 0 };
        chunker->unstored = (LossCount){ 0 };
        chunker->stream_bytes += blocks->size;
        if (!last && chunker->has_samples)
                chunker->compression = (double) store_open_chunk_bytes(chunker->options.store) /
                                       (double) chunker->stream_bytes;
        chunker->stored_ns = until_ns;
        return 0;
}

static LevelOutlets level_outlets(const Chunker *chunker) {
        return (LevelOutlets){ .writer = chunker->writer,
                               .summary = chunker->summary,
                               .hour = chunker->hour };
}

static int begin_stream(Chunker *chunker) {
        int r = store_begin_chunk(chunker->options.store, chunker->start_ns + chunker->offset_ns,
                                  chunker->effort);
        if (r < 0)
                return r;
        r = new_writer(chunker, &chunker->writer);
        if (r < 0)
                return r;
        r = chunk_encoder_new(chunker->writer,
                              (Namers){ .kernel = chunker->options.kernel,
                                        .readable = &chunker->readable_names,
                                        .lines = chunker->options.lines },
                              chunker->start_ns, chunker->options.period_ns, &chunker->encoder);
        if (r >= 0 && chunker->options.has_resident)
                r = chunk_levels_begin(&chunker->levels, level_outlets(chunker), chunker->start_ns);
        if (r < 0)
                return r;
        return store_blocks(chunker, chunker->start_ns, false);
}

static ChunkSummary *new_summary(const Chunker *chunker, bool is_of_hour) {
        NettraceWriter *writer;

        if (new_writer(chunker, &writer) < 0)
                return NULL;
        return chunk_summary_new(writer, (SummaryOptions){ .is_of_hour = is_of_hour,
                                                           .start_ns = chunker->start_ns,
                                                           .offset_ns = chunker->offset_ns,
                                                           .period_ns = chunker->options.period_ns });
}

static void open_chunk(Chunker *chunker, int64_t start_ns) {
        chunker->start_ns = start_ns;
        chunker->due_ns = start_ns + chunker->options.chunk_ns;
        chunker->last_event_ns = start_ns - 1;
        chunker->latest_ns = MAX(chunker->latest_ns, start_ns);

        chunker->summary = new_summary(chunker, false);
        chunker->hour = chunker->hour ?: new_summary(chunker, true);

        int r = begin_stream(chunker);
        if (r < 0)
                fail(chunker, r);
}

static void close_chunk(Chunker *chunker, int64_t end_ns) {
        int r = store_blocks(chunker, end_ns, true);
        if (r < 0)
                fail(chunker, r);
        else
                chunker->effort = chunker->stream_bytes > MAX_THOROUGH_BYTES ? EFFORT_QUICK : EFFORT_THOROUGH;
        forget_chunk(chunker);
}

static int64_t last_boundary(const Chunker *chunker, int64_t time_ns) {
        return time_ns - (time_ns + chunker->offset_ns) % NS_PER_MS;
}

static bool can_rotate(const Chunker *chunker, int64_t time_ns) {
        int64_t boundary_ns = last_boundary(chunker, time_ns);
        return boundary_ns > chunker->last_event_ns && boundary_ns >= chunker->latest_ns;
}

static void rotate(Chunker *chunker, int64_t time_ns) {
        if (!can_rotate(chunker, time_ns))
                return;

        int64_t boundary_ns = last_boundary(chunker, time_ns);
        close_chunk(chunker, boundary_ns);
        open_chunk(chunker, boundary_ns);
}

static bool is_full(const Chunker *chunker) {
        return chunker->has_samples &&
               (chunker->stream_bytes >= MIN(MAX_CHUNK_BYTES, chunker->options.max_stream_bytes) ||
                store_chunk_is_full(chunker->options.store));
}

bool chunker_is_due(const Chunker *chunker, int64_t time_ns) {
        return chunker->has_samples && !chunker->cuts_as_planned &&
               (time_ns >= chunker->due_ns || is_full(chunker)) && can_rotate(chunker, time_ns);
}

void chunker_hurry_lines(Chunker *chunker) {
        if (!chunker->encoder || !chunk_encoder_awaits_lines(chunker->encoder))
                return;

        line_finder_hurry(chunker->options.lines);
        chunker->lines_due_ns = chunker->last_event_ns + 1;
        if (chunker->lines_deadline_ns == 0)
                chunker->lines_deadline_ns =
                        clock_now_ns(CLOCK_MONOTONIC) + chunker->options.lines_patience_ns;
}

bool chunker_awaits_lines(Chunker *chunker) {
        if (chunker->lines_deadline_ns == 0)
                return false;

        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (now_ns >= chunker->lines_deadline_ns ||
            !line_finder_is_hurrying(chunker->options.lines, now_ns - chunker->options.lines_patience_ns))
                chunker->lines_deadline_ns = 0;
        return chunker->lines_deadline_ns != 0;
}

bool chunker_awaits_last_lines(Chunker *chunker) {
        if (!TAKE_GENERIC(chunker->has_hurried_lines, true))
                chunker_hurry_lines(chunker);
        return chunker_awaits_lines(chunker);
}

int64_t chunker_due_ns(const Chunker *chunker) {
        return is_full(chunker) ? chunker->latest_ns : chunker->due_ns - CUT_SLACK_NS;
}

int64_t chunker_plan_cut(Chunker *chunker, int64_t time_ns) {
        int64_t boundary_ns = last_boundary(chunker, time_ns);

        chunker->cuts_as_planned = true;
        return time_ns >= chunker_due_ns(chunker) && boundary_ns > chunker->latest_ns ? boundary_ns
                                                                                      : INT64_MAX;
}

void chunker_cut(Chunker *chunker, int64_t time_ns) {
        if (chunker->has_samples)
                rotate(chunker, time_ns);
        else
                chunker->due_ns = time_ns + chunker->options.chunk_ns;
}

void chunker_begin(Chunker *chunker, int64_t wall_ns, int64_t offset_ns) {
        chunker->offset_ns = offset_ns;
        open_chunk(chunker, wall_ns - offset_ns);
}

void chunker_end(Chunker *chunker, int64_t wall_ns) {
        if (chunker->writer)
                close_chunk(chunker, wall_ns - chunker->offset_ns);
        chunk_summary_free(TAKE_PTR(chunker->hour));
}

void chunker_add_sample(Chunker *chunker, UnwoundSample *sample) {
        sample->names_ns = MAX(sample->time_ns, chunker->latest_ns);
        if (sample->subject->kind == SUBJECT_CPU)
                sample->time_ns = tick_beats_due_ns(&chunker->beats, sample->cpu, sample->subject->period_ns,
                                                    sample->time_ns, chunker->latest_ns);
        sample->time_ns = MAX(sample->time_ns, chunker->latest_ns);
        if (chunker_is_due(chunker, sample->time_ns))
                rotate(chunker, sample->time_ns);
        chunker->latest_ns = sample->time_ns;
        chunker->added.cpu_samples += sample->subject->kind == SUBJECT_CPU;
        chunker->added.all++;
        (*(sample->subject->kind == SUBJECT_CPU ? &chunker->unstored.samples
                                                : &chunker->unstored.other_records))++;
        if (!chunker->writer) {
                lose_unstored(chunker);
                return;
        }

        chunker->last_event_ns = sample->time_ns;
        chunker->has_samples = true;
        chunker->has_hurried_lines = false;
        size_t bytes_before = nettrace_writer_pending_bytes(chunker->writer);
        int r = chunk_encoder_add_sample(chunker->encoder, sample);
        chunk_summary_add_sample(chunker->summary, sample);
        chunk_summary_add_sample(chunker->hour, sample);
        if (r >= 0 && sample->subject->kind == SUBJECT_EVENT)
                flood_gate_charge(
                        chunker->options.gate, sample->process->pid, sample->subject->event_type,
                        chunker->compression *
                                (double) (nettrace_writer_pending_bytes(chunker->writer) - bytes_before));
        if (r >= 0 && nettrace_writer_pending_bytes(chunker->writer) > MAX_UNSTORED_BYTES)
                r = store_blocks(chunker, sample->time_ns + 1, false);
        if (r < 0)
                fail(chunker, r);
}

AddedCounts chunker_take_added(Chunker *chunker) {
        return TAKE_STRUCT(chunker->added);
}

void chunker_add_exit(Chunker *chunker, const LiveProcess *process) {
        if (!chunker->writer)
                return;

        chunker->last_event_ns = chunker->latest_ns;
        int r = chunk_encoder_add_exit(chunker->encoder, process, chunker->latest_ns);
        if (r < 0)
                fail(chunker, r);
}

void chunker_set_level(Chunker *chunker, int64_t time_ns, const ResidentLevel *level) {
        time_ns = MAX(time_ns, chunker->latest_ns);

        int r = chunk_levels_set(&chunker->levels, level_outlets(chunker), time_ns, level);
        if (r > 0)
                chunker->latest_ns = chunker->last_event_ns = time_ns;
        else if (r < 0 && chunker->writer)
                fail(chunker, r);
}

void chunker_flush(Chunker *chunker, int64_t until_ns) {
        if (until_ns <= chunker->latest_ns)
                return;

        int r = store_check_chunk(chunker->options.store);
        if (r < 0)
                fail(chunker, r);
        if (chunker_is_due(chunker, until_ns) && !chunker_awaits_last_lines(chunker))
                rotate(chunker, until_ns);
        if (!chunker->writer)
                open_chunk(chunker, last_boundary(chunker, until_ns));

        r = chunker->writer ? store_blocks(chunker, until_ns, false) : 0;
        if (r < 0)
                fail(chunker, r);
        chunker->latest_ns = until_ns;
        if (chunker->options.lines)
                line_finder_tend(chunker->options.lines);
}
