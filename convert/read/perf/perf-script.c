/* The text of `perf script`: finds its records, and turns them into events. */
#include "convert/read/perf/perf-script.h"

#include <inttypes.h>

#include "common/base/time-format.h"
#include "convert/read/perf/perf-stacks.h"
#include "convert/read/perf/perf-syntax.h"
#include "convert/read/perf/perf-waits.h"
#include "convert/read/text/text-scan.h"
#include "convert/read/text/text.h"

/* perf's own order is never out by this much. */
#define MAX_QUIET_STEP_BACK_NS NS_PER_SEC
/* Deltas that rise so often, and hardly ever fall, are not met with. */
#define MIN_RISES 16
#define HALF_MICROSECOND_NS 500
/* Over a century, and far from overflow. */
#define MAX_SUM_OF_DELTAS_NS (INT64_C(1) << 62)

typedef struct PerfReader {
        Reader reader;
        ReadContext *context;
        TextLines lines;
        PerfColumns columns;
        PerfStacks stacks;
        PerfEvents events;
        PerfWaits waits;
        IdMap processes; /* a pid → process + 1 */
        IdMap roots;     /* the outermost locations of the stacks so far */

        IdMap threads; /* a pid and a tid → the latest thread + 1 */

        Buffer header_line, upcoming_line;
        PerfHeader header;        /* points into header_line */
        PerfHeader upcoming;      /* into upcoming_line: the header that ended the last record */
        uint64_t upcoming_number; /* of that line, or 0 */
        bool header_pending, header_unended;

        int64_t now_ns, step_back_ns, sum_of_deltas_ns;
        bool names_events;
        uint64_t skipped_lines, first_skipped_line, first_skipped_offset;
        bool cut_short, ended;
} PerfReader;

/* What followed a header. */
typedef struct Body {
        size_t lines;
        bool at_end;  /* the text ended, with no blank line */
        bool partial; /* within a frame */
} Body;

typedef struct Survey {
        size_t headers, frames;
        PerfColumns columns;
} Survey;

/* --deltatime and --reltime both start at 0, but only the second goes on rising. */
typedef struct Trend {
        PerfHeader last;
        bool has_begun, began_at_zero, has_sample;
        int64_t first_sample_ns;
        size_t steps, rises, stalls;
} Trend;

static void follow_trend(Trend *trend, const PerfHeader *header) {
        const PerfHeader *last = &trend->last;

        if (!header->has_time)
                return;
        if (!TAKE_GENERIC(trend->has_begun, true))
                trend->began_at_zero = header->time_ns == 0;
        if (header->side_band)
                return;
        if (!TAKE_GENERIC(trend->has_sample, true))
                trend->first_sample_ns = header->time_ns;
        if (header->time_ns == 0)
                return;
        trend->steps += last->has_time;
        trend->rises += last->has_time && header->time_ns > last->time_ns;
        /* A tracepoint may be hit twice in a microsecond, but a timer is not. */
        trend->stalls += header->time_ns < last->time_ns ||
                         (header->time_ns == last->time_ns && perf_event_is_cpu_time(header->event) &&
                          header->tid == last->tid && header->cpu == last->cpu &&
                          scan_equals(header->event, last->event));
        trend->last = *header;
}

static Survey survey_lines(Bytes preview) {
        Survey survey = { .columns = { .unindented = true, .collapsed = true } };
        Trend trend = { 0 };
        PerfHeader previous = { 0 };
        bool frame_would_prove = false, has_call_graphs = false, after_end = false;

        for (Bytes line; text_lines_split(&preview, &line);) {
                PerfHeader header = { 0 };
                bool is_header = !scan_starts(line, "\t") && !line_is_comment(line) &&
                                 perf_parse_header(line, (PerfColumns){ .no_numbers = true }, &header);
                bool proven = is_header &&
                              (header.side_band || perf_event_is_cpu_time(header.event) ||
                               (header.has_time && header.has_id) || perf_ends_in_frame(header.details));
                bool is_frame = !proven && perf_is_surely_frame(line);
                is_header &= !is_frame;

                if (proven || (is_frame && frame_would_prove)) {
                        const PerfHeader *sure = proven ? &header : &previous;
                        survey.headers++;
                        survey.columns.no_ids |= !sure->has_id;
                        survey.columns.no_numbers |= !sure->has_id && !sure->has_time && !sure->has_period;
                }
                survey.frames +=
                        is_frame || (!is_header && !line_is_comment(line) && perf_ends_in_frame(line));
                survey.columns.unindented &= line.size == 0 || !is_blank(line.data[0]);
                has_call_graphs |= is_frame && (after_end || line.data[0] == '\t');
                after_end |= survey.frames > 0 &&
                             (line.size == 0 || (line.data[0] != '|' && perf_is_trailer(line)));
                survey.columns.collapsed &= !scan_contains(line, "  ");
                if (is_header)
                        follow_trend(&trend, &header);
                previous = header;
                frame_would_prove = is_header && !proven;
        }
        survey.columns.deltas = trend.began_at_zero && trend.stalls > 0 && trend.stalls * 8 >= trend.steps;
        /* Plain text may start at 0 too, with what perf makes up; its samples come long after the boot. */
        survey.columns.unsure_times = trend.first_sample_ns < NS_PER_SEC && trend.began_at_zero &&
                                      !survey.columns.deltas && trend.steps > 0 && trend.rises < MIN_RISES;
        survey.columns.bare = survey.headers == 0 && survey.frames > 0;
        survey.columns.flat = survey.columns.bare && !has_call_graphs;
        return survey;
}

static size_t score(Bytes preview) {
        Survey survey = survey_lines(preview);
        return survey.headers + survey.frames;
}

static void note_skipped_line(PerfReader *perf) {
        if (perf->lines.unended)
                perf->cut_short = true;
        else if (perf->skipped_lines++ == 0) {
                perf->first_skipped_line = perf->lines.number;
                perf->first_skipped_offset = perf->lines.stream->offset;
        }
}

/* The line is copied, since reading the frames moves the stream's window. */
static int parse_copy(Bytes line, PerfColumns columns, Buffer *copy, PerfHeader *ret) {
        buffer_clear(copy);
        buffer_append(copy, line.data, line.size);
        return buffer_text(copy) ? perf_parse_header((Bytes){ copy->data, copy->size }, columns, ret)
                                 : -ENOMEM;
}

static int parse_header(PerfReader *perf, Bytes line) {
        if (perf->upcoming_number == perf->lines.number) {
                SWAP(perf->header_line, perf->upcoming_line);
                perf->header = perf->upcoming;
                perf->upcoming_number = 0;
        } else {
                int r = parse_copy(line, perf->columns, &perf->header_line, &perf->header);
                if (r <= 0)
                        return r;
        }
        if (!perf->header.side_band && perf->header.event.size > 0)
                perf->names_events = true;
        return perf->header.event.size > 0 || !perf->names_events;
}

/* No header comes before such a line, so it must be taken as a frame, or reading would not move on. */
static bool is_bare_frame(const PerfReader *perf, Bytes line) {
        return perf->columns.bare && !perf->columns.flat &&
               (scan_starts(line, "\t") || perf_is_surely_frame(line));
}

/* Of `-F +srcline` or `-F +srccode`. */
static bool is_source_line(Bytes line) {
        return (line.size > 2 && scan_starts(line, "  ") && !is_blank(line.data[2])) ||
               (line.size > 1 && line.data[0] == '|' && is_digit(line.data[1]));
}

/* perf cuts each delta to whole microseconds, which loses half of one on average. */
static void add_delta(PerfReader *perf) {
        PerfHeader *header = &perf->header;
        int64_t delta_ns =
                header->time_ns + (header->in_microseconds && header->time_ns > 0 ? HALF_MICROSECOND_NS : 0);

        header->time_ns = perf->sum_of_deltas_ns =
                MIN(perf->sum_of_deltas_ns + delta_ns, MAX_SUM_OF_DELTAS_NS);
}

/* Returns 1 when it has moved past a header, or 0 at the end. */
static int read_header(PerfReader *perf, Error *error) {
        TextLines *lines = &perf->lines;
        bool in_side_band = perf->header.side_band;
        Bytes line;
        int r;

        for (; (r = text_lines_peek(lines, error, &line)) > 0; text_lines_skip(lines)) {
                bool indented = scan_starts(line, "\t");
                if (line.size == 0 || line_is_comment(line) || (indented && in_side_band) ||
                    (line.data[0] == '|' && is_source_line(line)))
                        continue;
                /* With `-F ip,sym,dso`, the header is empty. */
                if (is_bare_frame(perf, line))
                        return parse_header(perf, scan_before(line, 0));

                r = indented ? 0 : parse_header(perf, line);
                if (r > 0 && perf->columns.deltas && perf->header.has_time)
                        add_delta(perf);
                if (r > 0 && perf->columns.unsure_times)
                        perf->header.time_ns = 0;
                if (r != 0) {
                        perf->header_unended = lines->unended;
                        text_lines_skip(lines);
                        return r;
                }
                if (!scan_starts(line, "#") && !scan_starts(line, "PERF_RECORD_") && !is_source_line(line))
                        note_skipped_line(perf);
        }
        return r;
}

static bool is_whole_frame(const PerfReader *perf, Bytes line) {
        PerfFrame frame;
        return perf_parse_frame(line, &frame) &&
               (frame.dso.size > 0 || (!perf->stacks.has_dsos && perf->roots.count > 0));
}

/* Tabs may have become spaces on the way, or got lost, and a header may be indented too. */
static bool continues_record(PerfReader *perf, Bytes line) {
        const PerfColumns *columns = &perf->columns;

        if (is_bare_frame(perf, line))
                return true;
        if (line.size == 0 || columns->flat || (!is_blank(line.data[0]) && !columns->unindented))
                return false;
        if (line.data[0] == '\t')
                return true;
        if (line_is_comment(line) || scan_starts(line, "PERF_RECORD_"))
                return false;

        /* Without memory it ends the record, and reading it as a header tells of that. */
        int r = parse_copy(line, (PerfColumns){ 0 }, &perf->upcoming_line, &perf->upcoming);
        if (r > 0 && perf->header.has_time && !perf->upcoming.has_time)
                return true;
        if (r > 0 && !columns->no_ids && !columns->no_numbers && !columns->bare)
                perf->upcoming_number = perf->lines.number;
        /* Only its frames tell that a header of few columns is one. */
        if (r == 0 && columns->no_numbers && !perf_is_surely_frame(line))
                return !perf_parse_header(line, *columns, &(PerfHeader){ 0 });
        return r == 0;
}

/* perf's own messages may start with a number too. */
static bool is_unindented_frame(const PerfReader *perf, Bytes line) {
        PerfFrame frame;
        return perf_parse_frame(line, &frame) &&
               (frame.dso.size > 0 || (!perf->stacks.has_dsos && !perf_ends_in_frame(perf->header.details)));
}

static int add_body_line(PerfReader *perf, Bytes line, bool wanted, Error *error, Body *body) {
        PerfFrame frame;

        /* `-F +srcline` and its like add lines that are indented by spaces. */
        if (line.data[0] == ' ' && !perf_is_surely_frame(line))
                return 0;
        if (perf->columns.unindented && !is_unindented_frame(perf, line)) {
                if (!is_source_line(line))
                        note_skipped_line(perf);
                return 0;
        }
        if (++body->lines > MAX_PERF_STACK_DEPTH)
                return text_lines_damage(&perf->lines,
                                         "makes a stack deeper than 16384 frames, which is the limit", error);

        int r = wanted ? perf_stacks_add(&perf->stacks, line, perf->header.pid)
                       : perf_parse_frame(line, &frame);
        if (r == 0)
                note_skipped_line(perf);
        return r;
}

static int read_body(PerfReader *perf, bool wanted, Error *error, Body *body) {
        TextLines *lines = &perf->lines;
        Bytes line;
        int r;

        perf_stacks_begin(&perf->stacks);
        for (; (r = text_lines_peek(lines, error, &line)) > 0; text_lines_skip(lines)) {
                if (lines->unended && (line.size == 0 || continues_record(perf, line)) &&
                    !is_whole_frame(perf, line)) {
                        /* After a record of one line, it is the start of the next. */
                        body->partial = body->lines > 0 || scan_starts(line, "\t");
                        perf->cut_short = true;
                        continue;
                }
                /* It takes the place of the blank line. */
                if (body->lines > 0 && line.size > 0 && line.data[0] != '\t' && perf_is_trailer(line)) {
                        text_lines_skip(lines);
                        return 0;
                }
                if (!continues_record(perf, line))
                        return 0;
                r = add_body_line(perf, line, wanted, error, body);
                if (r < 0)
                        return r;
        }
        body->at_end = true;
        return r;
}

/* perf names threads only. A process has the name of its main thread, and until that shows, of its first. */
static int put_thread(PerfReader *perf, uint32_t *ret) {
        Catalog *catalog = perf->context->catalog;
        const PerfHeader *header = &perf->header;
        uint64_t known = id_map_get_number(&perf->processes, header->pid);
        Thread thread = { .process = (uint32_t) known - 1, .tid = header->tid };
        bool is_main = header->pid == header->tid;

        uint64_t key = (uint64_t) header->pid << 32 | header->tid,
                 latest = id_map_get_number(&perf->threads, key);
        const Thread *same = latest > 0 ? catalog_thread(catalog, (uint32_t) latest - 1) : NULL;
        if (same && same->process == thread.process &&
            scan_equals(header->comm, catalog_bytes(catalog, same->name))) {
                *ret = (uint32_t) latest - 1;
                return 0;
        }
        if (catalog_put_text(catalog, header->comm, &thread.name) < 0)
                return -ENOMEM;

        Process *process = known > 0 ? catalog_process(catalog, thread.process) : NULL;
        if (process && is_main && process_awaits_name(process)) {
                process->name = thread.name;
                process->scope = 0;
        } else if (!process || (is_main && process->name != thread.name)) {
                const Process row = { .pid = header->pid,
                                      .namespace_pid = header->pid,
                                      .name = thread.name,
                                      .scope = is_main ? 0 : catalog_new_scope(catalog) };
                if (catalog_put_process(catalog, &row, &thread.process) < 0 ||
                    id_map_put_number(&perf->processes, header->pid, (uint64_t) thread.process + 1) < 0)
                        return -ENOMEM;
        }
        return catalog_put_thread(catalog, &thread, ret) < 0
                       ? -ENOMEM
                       : id_map_put_number(&perf->threads, key, (uint64_t) *ret + 1);
}

static void advance_clock(PerfReader *perf) {
        if (!perf->header.has_time)
                return;
        perf->step_back_ns = MAX(perf->step_back_ns, perf->now_ns - perf->header.time_ns);
        perf->now_ns = MAX(perf->now_ns, perf->header.time_ns);
        perf->reader.span.end_ns = perf->now_ns + 1;
}

static bool is_loss(const PerfHeader *header) {
        return header->side_band && bytes_equal_text(header->event, "PERF_RECORD_LOST");
}

static int add_side_band(PerfReader *perf) {
        Bytes details = perf->header.details;
        uint64_t lost;

        if (perf->header_unended)
                return 0;
        if (scan_starts(perf->header.event, "PERF_RECORD_SWITCH") &&
            bytes_equal_text(scan_take_word(&details), "IN")) {
                advance_clock(perf);
                return perf_waits_end(&perf->waits, perf->header.tid, perf->now_ns);
        }
        if (!is_loss(&perf->header) || !scan_decimal(scan_take_last_word(&details), &lost))
                return 0;

        advance_clock(perf);
        return perf_events_add_loss(&perf->events, perf->now_ns, lost);
}

static int add_as_record(PerfReader *perf, uint32_t kind, bool with_stack) {
        Record record = { .payload = scan_trim_start(scan_trim_end(perf->header.details)) };
        return put_thread(perf, &record.thread) < 0 ||
                               (with_stack && perf_stacks_end(&perf->stacks, &record.stack) < 0)
                       ? -ENOMEM
                       : perf_events_add_record(&perf->events, kind, perf->now_ns, record);
}

static int add_switch(PerfReader *perf, const Event *leaving) {
        PerfSwitch change;
        if (!perf_parse_switch(perf->header.details, &change))
                return 0;

        /* In a pid namespace, the header's id is the one that other records have. */
        if (perf->header.has_id)
                change.previous_tid = perf->header.tid;
        return perf_waits_switch(&perf->waits, change, leaving);
}

static int add_as_sample(PerfReader *perf, uint32_t kind_id, const Body *body) {
        const PerfKind *kind = &perf->events.kinds.items[kind_id];
        Event event = { .kind = EVENT_SAMPLE, .time_ns = perf->now_ns };
        Sample *sample = &event.sample;

        *sample = (Sample){ .cpu = perf->header.cpu, .count = 1, .value = MAX(kind->period, UINT64_C(1)) };
        if (put_thread(perf, &sample->thread) < 0 || perf_stacks_end(&perf->stacks, &sample->stack) < 0)
                return -ENOMEM;

        if (body->lines > 0 && perf->stacks.frames.count > 0) {
                uint32_t root = perf->stacks.locations.items[perf->stacks.frames.count - 1];
                /* An editor may drop the last blank line. A stack that ends as others do is whole. */
                if (body->at_end && id_map_get_number(&perf->roots, root) == 0)
                        warnings_add(&perf->context->warnings,
                                     "ends without a blank line, so its last stack may be cut short");
                if (id_map_put_number(&perf->roots, root, 1) < 0)
                        return -ENOMEM;
        }

        if (kind->is_switch && perf->context->options->blocked)
                return add_switch(perf, &event);
        perf_waits_note_running(&perf->waits, perf->header.tid);
        return perf->context->options->blocked_only ? 0
                                                    : perf_events_add_sample(&perf->events, kind_id, &event);
}

/* The text may end anywhere, so the last record must look like the others of its kind. */
static bool is_cut(const PerfReader *perf, const PerfKind *kind, const Body *body, Bytes frame) {
        if (!body->at_end)
                return false;
        if (body->partial)
                return true;
        if (body->lines > 0)
                return perf->lines.stream->cut_short;
        if (kind->has_call_graphs)
                return true;
        if (!perf->header_unended)
                return kind->records == 0 && kind->is_cpu && frame.size == 0;
        if (perf->lines.stream->cut_short)
                return true;
        return (kind->records == 0 ? kind->is_cpu : kind->has_frames) && !is_whole_frame(perf, frame);
}

static int read_record(PerfReader *perf, Error *error) {
        const ReadOptions *options = perf->context->options;
        PerfHeader *header = &perf->header;
        Body body = { 0 };
        uint32_t id;

        if (header->side_band)
                return add_side_band(perf);
        if (perf_events_put_kind(&perf->events, header->event, &id) < 0)
                return -ENOMEM;

        PerfKind *kind = &perf->events.kinds.items[id];
        bool wanted =
                !options->records && (perf_gives_records(options) || perf_events_wants(&perf->events, id) ||
                                      (kind->is_switch && options->blocked));
        int r = read_body(perf, wanted, error, &body);
        if (r < 0)
                return r;

        /* Details that were a frame before need not be searched for one. */
        int known = wanted && body.lines == 0 && !kind->is_tracepoint
                            ? perf_stacks_add_known(&perf->stacks, header->details)
                            : 0;
        if (known < 0)
                return known;
        Bytes frame = known             ? header->details
                      : body.lines == 0 ? perf_take_frame(header, kind->is_tracepoint)
                                        : bytes_of_text("");
        if (is_cut(perf, kind, &body, frame)) {
                perf->cut_short = true;
                return 0;
        }
        kind->records++;
        kind->has_frames |= frame.size > 0;
        kind->has_call_graphs |= body.lines > 0;
        kind->period = header->has_period ? header->period : kind->period;
        advance_clock(perf);

        if (wanted && !known && frame.size > 0 && perf_stacks_add(&perf->stacks, frame, header->pid) < 0)
                return -ENOMEM;
        if (perf_gives_records(options))
                return add_as_record(perf, id, wanted);
        return wanted ? add_as_sample(perf, id, &body) : 0;
}

static int end_text(PerfReader *perf, Error *error) {
        const ReadOptions *options = perf->context->options;
        Warnings *warnings = &perf->context->warnings;

        perf->ended = true;
        perf->cut_short |= perf->lines.stream->cut_short;
        if (perf->skipped_lines > 0)
                warnings_add(warnings,
                             "has lines that are no part of a record, which are left out: %" PRIu64
                             " in all, from line %" PRIu64 " at byte %" PRIu64,
                             perf->skipped_lines, perf->first_skipped_line, perf->first_skipped_offset);
        if (perf->columns.unsure_times)
                warnings_add(warnings,
                             "has times that may be those of --deltatime or of --reltime, so they are "
                             "left out. Run `perf script` with neither");
        if (perf->step_back_ns > MAX_QUIET_STEP_BACK_NS)
                warnings_add(
                        warnings,
                        "goes back in time by %s, so some samples count as later than they were. Give each "
                        "recording as an input of its own",
                        format_span(perf->step_back_ns).text);
        if (perf_gives_records(options))
                return 0;

        int r = options->blocked ? perf_waits_end_all(&perf->waits, perf->now_ns, error) : 0;
        if (r < 0)
                return r;
        return perf_events_end(&perf->events,
                               perf->cut_short || perf->waits.count > 0 || options->blocked_only, error);
}

static int next(Reader *reader, Error *error, Event *ret) {
        PerfReader *perf = (PerfReader *) reader;

        while (!perf_events_take(&perf->events, ret)) {
                if (perf->ended)
                        return perf->cut_short ? -ENODATA : 0;

                int r = TAKE_GENERIC(perf->header_pending, false) ? 1 : read_header(perf, error);
                if (r >= 0)
                        r = r > 0 ? read_record(perf, error) : end_text(perf, error);
                if (r < 0)
                        return r;
                r = perf_events_settle_if_due(&perf->events, error);
                if (r < 0)
                        return r;
        }
        return 1;
}

static void perf_free(Reader *reader) {
        PerfReader *perf = (PerfReader *) reader;
        text_lines_deinit(&perf->lines);
        perf_stacks_deinit(&perf->stacks);
        perf_events_deinit(&perf->events);
        perf_waits_deinit(&perf->waits);
        id_map_deinit(&perf->processes);
        id_map_deinit(&perf->roots);
        id_map_deinit(&perf->threads);
        buffer_deinit(&perf->header_line);
        buffer_deinit(&perf->upcoming_line);
        free(perf);
}
DEFINE_CLEANUP(Reader *, perf_free)

static int open_with_namer(TextLines *lines, ReadContext *context, const FrameNamer *namer, Error *error,
                           Reader **ret) {
        Bytes preview;
        int r = text_lines_preview(lines, error, &preview);
        if (r < 0)
                return r;

        PerfColumns columns = survey_lines(preview).columns;
        PerfReader *perf = malloc(sizeof *perf);
        if (!perf)
                return -ENOMEM;
        *perf = (PerfReader){ .reader = { .next = next, .free = perf_free },
                              .context = context,
                              .lines = TAKE_STRUCT(*lines),
                              .columns = columns,
                              .stacks = { .catalog = context->catalog,
                                          .namer = namer ? *namer : (FrameNamer){ 0 } },
                              .events.context = context,
                              .waits.events = &perf->events };
        _cleanup_(perf_freep) Reader *reader = &perf->reader;

        /* What perf makes up about the processes that were there before it has the time 0. */
        do
                r = read_header(perf, error);
        while (r > 0 && perf->header.side_band && !is_loss(&perf->header));
        if (r < 0)
                return r;
        if (r > 0 && columns.unindented && perf->header.has_lone_id &&
            (columns.collapsed || perf->header.comm.size == 0))
                return error_set(
                        error, -EBADMSG,
                        "has lost perf's padding and has no time column, so the number in line %" PRIu64
                        " may be a pid or a period. Use the text as perf wrote it, or add `time` to -F",
                        perf->lines.number);

        perf->header_pending = r > 0;
        perf->now_ns = r > 0 ? perf->header.time_ns : 0;
        reader->span = (Span){ .start_ns = perf->now_ns, .end_ns = perf->now_ns + 1 };
        *ret = TAKE_PTR(reader);
        return 0;
}

static int open_lines(TextLines *lines, ReadContext *context, Error *error, Reader **ret) {
        return open_with_namer(lines, context, NULL, error, ret);
}

int perf_script_open(ByteStream *stream, ReadContext *context, const FrameNamer *namer, Error *error,
                     Reader **ret) {
        _cleanup_(text_lines_deinit) TextLines lines = { 0 };
        int r = text_lines_init(&lines, stream, error);
        return r < 0 ? r : open_with_namer(&lines, context, namer, error, ret);
}

const TextFormat perf_script_text = { .score = score, .open = open_lines };
