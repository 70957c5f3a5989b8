/* Chromium's trace events, for Perfetto: a track for each lane, on which calls begin and end, with
 * the events of its threads among them. */
#include <inttypes.h>
#include <stdio.h>

#include "build-config.h"
#include "common/base/text.h"
#include "common/base/time-format.h"
#include "convert/write/formats/marks.h"
#include "convert/write/formats/read-back.h"

typedef struct ChromiumWriter {
        FlameWriter base;
        Marks marks;
} ChromiumWriter;

typedef struct Drawing {
        Writer *writer;
        Flame *flame;
        const Marks *marks;
        bool is_time;
        IdMap pids, tracks; /* the sets of those that are named */

        char ids[48];               /* the track's, as they end an event */
        ARRAY(uint32_t) open;       /* its nodes, root first */
        uint64_t now;               /* where its last slice ends, from the timeline's start */
        size_t next_mark, end_mark; /* those of its marks that are still to be drawn */
        const Lane *lane;           /* its own, until its name is written; or NULL */
        uint64_t samples;           /* in the open stack since its last call began or ended */
} Drawing;

static void drawing_deinit(Drawing *drawing) {
        id_map_deinit(&drawing->pids);
        id_map_deinit(&drawing->tracks);
        ARRAY_DEINIT(&drawing->open);
}

static int add(Writer *writer, const Event *event, Error *error) {
        Timeline *timeline = &((FlameWriter *) writer)->flame.timeline;

        if (event->kind == EVENT_RECORD) {
                writer->has_emitted = true;
                return marks_add(&((ChromiumWriter *) writer)->marks, writer, event, error);
        }
        if (event->kind == EVENT_SAMPLE && streq(writer_unit(writer), UNIT_BYTES))
                return error_set(
                        error, -EOPNOTSUPP,
                        "chromium shows only time, and these are bytes. Use --format speedscope, svg, "
                        "html, pprof or folded.");
        timeline->keeps_gaps = value_type_is_time(writer->catalog->recording.value_type);
        return timeline_add(timeline, writer, event);
}

static void append_label(Drawing *drawing, const char *kind, Bytes name) {
        Buffer *out = &drawing->writer->output.pending;

        buffer_printf(out, "%s\n{\"ph\":\"M\",\"name\":\"%s\",\"args\":{\"name\":",
                      drawing->tracks.count > 0 ? "," : "", kind);
        text_append_json(out, name);
        buffer_append_u8(out, '}');
        if (drawing->lane)
                read_back_append_owner((FlameWriter *) drawing->writer, TAKE_PTR(drawing->lane));
        buffer_append_text(out, drawing->ids);
}

static int start_track(Drawing *drawing, uint64_t track, Bytes name, Bytes process_name) {
        uint32_t pid = (uint32_t) (track >> 32);

        (void) snprintf(drawing->ids, sizeof drawing->ids, ",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 "}", pid,
                        (uint32_t) track);
        drawing->now = 0;
        drawing->next_mark = track > 0 ? ARRAY_COUNT_AT_OR_BELOW(&drawing->marks->list, track - 1) : 0;
        drawing->end_mark = ARRAY_COUNT_AT_OR_BELOW(&drawing->marks->list, track);
        append_label(drawing, "thread_name", name);
        if (id_map_put_number(&drawing->tracks, track, true) < 0)
                return -ENOMEM;
        if (!id_map_get_number(&drawing->pids, pid))
                append_label(drawing, "process_name", process_name);
        return id_map_put_number(&drawing->pids, pid, true);
}

/* Of what the format takes for the thread's process. */
static Bytes process_name_of(const Writer *writer, uint32_t thread, ContainerName *room) {
        const Catalog *catalog = writer->catalog;
        const Process *process = catalog_process(catalog, catalog_thread(catalog, thread)->process);

        if (grouping_is_by_name(writer->options.by))
                return group_label(catalog, process, writer->options.by, room);
        return bytes_of_text(writer->options.by == BY_ALL ? "all processes"
                                                          : catalog_process_name(catalog, process));
}

static int start_thread_track(Drawing *drawing, uint32_t thread) {
        const Writer *writer = drawing->writer;
        uint32_t own_name = catalog_thread(writer->catalog, thread)->name;
        ContainerName room;
        Bytes process_name = process_name_of(writer, thread, &room);

        return start_track(drawing, drawing->marks->tracks.items[thread],
                           writer->options.by == BY_THREAD && own_name != CATALOG_NONE
                                   ? catalog_bytes(writer->catalog, own_name)
                                   : process_name,
                           process_name);
}

static int start_lane_track(Drawing *drawing, uint32_t index) {
        const Lane *lane = &drawing->flame->lanes.items[index];
        bool has_thread = lane->thread != NO_THREAD;
        Bytes name = flame_lane_name(drawing->flame, lane);
        uint64_t track = has_thread ? drawing->marks->tracks.items[lane->thread]
                                    : (uint64_t) FIRST_MADE_UP_ID << 32 | FIRST_MADE_UP_ID;
        ContainerName room;

        drawing->lane = lane;
        if (has_thread && !grouping_is_by_name(drawing->writer->options.by) &&
            !id_map_get_number(&drawing->tracks, track))
                return start_thread_track(drawing, lane->thread);
        while (id_map_get_number(&drawing->tracks, track))
                track = track >> 32 << 32 | MAX((uint32_t) track + 1, FIRST_MADE_UP_ID + index);
        return start_track(drawing, track, name,
                           has_thread ? process_name_of(drawing->writer, lane->thread, &room) : name);
}

/* The format's times are microseconds. They are printed from integers, so that rounding can't reorder them.
 */
static void end_event(Drawing *drawing) {
        Buffer *out = &drawing->writer->output.pending;
        uint64_t now = drawing->now;

        buffer_append_text(out, ",\"ts\":");
        output_append_decimal(out, drawing->is_time ? now / NS_PER_US : now);
        if (drawing->is_time && now % NS_PER_US != 0) {
                const uint8_t fraction[] = { '.', '0' + now / 100 % 10, '0' + now / 10 % 10, '0' + now % 10 };
                buffer_append(out, fraction, sizeof fraction);
        }
        buffer_append_text(out, drawing->ids);
}

static void append_event(Drawing *drawing, const char *head, uint32_t node) {
        Buffer *out = &drawing->writer->output.pending;

        buffer_append_text(out, head);
        text_append_json(out, flame_node_name(drawing->flame, node));
        if (drawing->samples > 0) {
                buffer_append_text(out, ",\"count\":");
                output_append_decimal(out, TAKE_GENERIC(drawing->samples, 0));
        }
        end_event(drawing);
}

static void close_down_to(Drawing *drawing, size_t depth) {
        while (drawing->open.count > depth)
                append_event(drawing,
                             ",\n{\"ph\":\"E\",\"name\":", drawing->open.items[--drawing->open.count]);
}

/* Slices on a track must nest, so the calls that are open end at a pause's edge, and begin again after it.
 * Returns the time that this has added. */
static uint64_t draw_mark(Drawing *drawing, const Mark *mark) {
        Buffer *out = &drawing->writer->output.pending;
        size_t depth = drawing->open.count;

        if (mark->is_edge)
                close_down_to(drawing, 0);
        buffer_append_text(out, ",\n");
        buffer_append_text(out, (const char *) drawing->marks->text.data + mark->offset);
        end_event(drawing);

        drawing->now += mark->is_edge;
        while (drawing->open.count < depth)
                append_event(drawing,
                             ",\n{\"ph\":\"B\",\"name\":", drawing->open.items[drawing->open.count++]);
        return mark->is_edge;
}

/* Lets that much time pass, with the marks that lie in it. */
static int pass_time(Drawing *drawing, uint64_t length, Error *error) {
        uint64_t end = drawing->now + length;

        for (; drawing->next_mark < drawing->end_mark; drawing->next_mark++) {
                const Mark *mark = &drawing->marks->list.items[drawing->next_mark];
                uint64_t time =
                        (uint64_t) mark->time_ns - (uint64_t) drawing->flame->timeline.starts.start_ns;
                if (time >= end)
                        break;

                drawing->now = MAX(drawing->now, time);
                end += draw_mark(drawing, mark);
                int r = output_drain(&drawing->writer->output, error);
                if (r < 0)
                        return r;
        }
        drawing->now = end;
        return 0;
}

static int end_track(Drawing *drawing, Error *error) {
        close_down_to(drawing, 0);
        return pass_time(drawing, INT64_MAX, error);
}

/* speedscope takes an end and a beginning of one name at one time for a call of no length. */
static bool reopens_a_name(const Drawing *drawing, size_t shared) {
        const Flame *flame = drawing->flame;

        for (size_t i = shared; i < drawing->open.count && shared < flame->path.count; i++)
                if (flame->nodes.items[drawing->open.items[i]].frame ==
                    flame->nodes.items[flame->path.items[shared]].frame)
                        return true;
        return false;
}

static int draw_slice(Drawing *drawing, const Slice *slice, Error *error) {
        Flame *flame = drawing->flame;
        const Timeline *timeline = &flame->timeline;
        uint64_t start = timeline_slot(timeline, slice->start_ns) << timeline->slot_shift;
        size_t shared = 0;

        if (flame_find_path(flame, slice->node) < 0)
                return -ENOMEM;
        while (shared < MIN(drawing->open.count, flame->path.count) &&
               drawing->open.items[shared] == flame->path.items[shared])
                shared++;

        if (!timeline_adjoins(timeline, (int64_t) drawing->now, (int64_t) start)) {
                close_down_to(drawing, 0);
                int r = pass_time(drawing, start - drawing->now, error);
                if (r < 0)
                        return r;
        } else if (reopens_a_name(drawing, shared)) {
                close_down_to(drawing, 0);
                drawing->now++;
        } else
                close_down_to(drawing, shared);

        for (size_t depth = drawing->open.count; depth < flame->path.count; depth++) {
                append_event(drawing, ",\n{\"ph\":\"B\",\"name\":", flame->path.items[depth]);
                if (ARRAY_APPEND(&drawing->open, flame->path.items[depth]) < 0)
                        return -ENOMEM;
        }
        drawing->samples += slice->weight.samples;
        return pass_time(drawing, slice->weight.value, error);
}

/* A thread that has events may have no sample. */
static int draw_other_tracks(Drawing *drawing, Error *error) {
        int r = 0;

        ARRAY_FOREACH(mark, &drawing->marks->list)
                if (r == 0 && !id_map_get_number(&drawing->tracks, mark->track))
                        r = start_thread_track(drawing, mark->thread) ?: end_track(drawing, error);
        return r;
}

static int draw(Writer *writer, Span window, Error *error) {
        Flame *flame = &((FlameWriter *) writer)->flame;
        const char *kind = writer_time_kind(writer);
        _cleanup_(drawing_deinit)
                Drawing drawing = { .writer = writer,
                                    .flame = flame,
                                    .marks = &((ChromiumWriter *) writer)->marks,
                                    .is_time = streq(writer_unit(writer), UNIT_NANOSECONDS) };
        Buffer *out = &writer->output.pending;
        uint32_t lane = UINT32_MAX;
        int r = 0;

        buffer_append_text(out, "{\"traceEvents\":[");
        ARRAY_FOREACH(slice, &flame->timeline.slices) {
                if (slice->weight.value == 0)
                        continue;
                if (slice->lane != lane) {
                        lane = slice->lane;
                        r = end_track(&drawing, error) ?: start_lane_track(&drawing, lane);
                }
                if (r < 0)
                        return r;
                r = draw_slice(&drawing, slice, error) ?: output_drain(&writer->output, error);
                if (r < 0)
                        return r;
        }
        r = end_track(&drawing, error);
        if (r < 0)
                return r;
        r = draw_other_tracks(&drawing, error);
        if (r < 0)
                return r;

        buffer_printf(out,
                      "],\n\"displayTimeUnit\":\"ms\",\"otherData\":{\"exporter\":\"tracectl@" PROJECT_VERSION
                      "\",");
        if (!span_is_timeless(window))
                buffer_printf(out, "\"start\":\"%s\",",
                              format_moment(MAX(flame->timeline.starts.start_ns, 0)).text);
        read_back_append_value_type(writer);
        buffer_append_text(out, ",\"weights\":");
        text_append_json(out, bytes_of_text(kind ?: writer_unit(writer)));
        buffer_append_text(out, "}}\n");
        return 0;
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        static const FlameStyle style = { .draw = draw, .ordered = true };
        Timeline *timeline = &((FlameWriter *) writer)->flame.timeline;
        Marks *marks = &((ChromiumWriter *) writer)->marks;

        if (marks_finish(marks, writer) < 0)
                return -ENOMEM;
        if (timeline->total.value == 0 && writer->has_emitted) {
                timeline->starts = marks->span;
                return draw(writer, window, error);
        }
        if (marks->list.count > 0)
                timeline->starts.start_ns = MIN(timeline->starts.start_ns, marks->span.start_ns);
        if (!streq(writer_unit(writer), UNIT_NANOSECONDS))
                warnings_add(writer->warnings,
                             "chromium shows only time, so each of the %.64s is drawn as a microsecond. "
                             "speedscope, pprof and folded keep the unit.",
                             writer_unit(writer));
        return flame_write((FlameWriter *) writer, &style, window, error);
}

static void deinit(Writer *writer) {
        flame_deinit(&((FlameWriter *) writer)->flame);
        marks_deinit(&((ChromiumWriter *) writer)->marks);
}

const WriterType chromium_writer = { .size_bytes = sizeof(ChromiumWriter),
                                     .add = add,
                                     .finish = finish,
                                     .deinit = deinit,
                                     .takes_emitted = true };
