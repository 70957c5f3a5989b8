/* Chromium's trace events, for Perfetto: a track for each lane, on which calls begin and end. */
#include <inttypes.h>
#include <stdio.h>

#include "build-config.h"
#include "common/base/text.h"
#include "common/base/time-format.h"
#include "convert/write/flame.h"

/* Above the kernel's ids: for a lane that has none of its own, or whose ids another has taken. */
#define FIRST_MADE_UP_ID (1U << 30)

typedef struct Drawing {
        Writer *writer;
        Flame *flame;
        bool is_time;
        IdMap pids, tracks; /* the sets of those that are named */

        char ids[48];         /* the track's, as they end an event */
        ARRAY(uint32_t) open; /* its nodes, root first */
        uint64_t now;         /* where its last slice ends, from the timeline's start */
} Drawing;

static void drawing_deinit(Drawing *drawing) {
        id_map_deinit(&drawing->pids);
        id_map_deinit(&drawing->tracks);
        ARRAY_DEINIT(&drawing->open);
}

static int add(Writer *writer, const Event *event, Error *error) {
        Timeline *timeline = &((FlameWriter *) writer)->flame.timeline;

        timeline->keeps_gaps = writer->catalog->recording.weight_unit == CATALOG_NONE;
        return timeline_add(timeline, writer, event);
}

static void append_label(Drawing *drawing, const char *kind, Bytes name) {
        Buffer *out = &drawing->writer->output.pending;

        buffer_printf(out, "%s\n{\"ph\":\"M\",\"name\":\"%s\",\"args\":{\"name\":",
                      drawing->tracks.count > 0 ? "," : "", kind);
        text_append_json(out, name);
        buffer_printf(out, "}%s", drawing->ids);
}

static int start_track(Drawing *drawing, uint32_t index) {
        const Catalog *catalog = drawing->writer->catalog;
        const Lane *lane = &drawing->flame->lanes.items[index];
        Bytes process_name = flame_lane_name(drawing->flame, lane), name = process_name;
        uint32_t pid = FIRST_MADE_UP_ID, tid = FIRST_MADE_UP_ID;

        if (lane->thread != NO_THREAD) {
                const Thread *thread = catalog_thread(catalog, lane->thread);
                const Process *process = catalog_process(catalog, thread->process);
                bool by_thread = drawing->writer->options.by == BY_THREAD;

                pid = process->pid;
                tid = by_thread ? thread->tid : pid;
                process_name = bytes_of_text(catalog_process_name(catalog, process));
                name = by_thread && thread->name != CATALOG_NONE ? catalog_bytes(catalog, thread->name)
                                                                 : process_name;
        }
        while (id_map_get_number(&drawing->tracks, (uint64_t) pid << 32 | tid)) {
                tid = MAX(tid + 1, FIRST_MADE_UP_ID + index);
                name = flame_lane_name(drawing->flame, lane);
        }

        (void) snprintf(drawing->ids, sizeof drawing->ids, ",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 "}", pid,
                        tid);
        drawing->now = 0;
        append_label(drawing, "thread_name", name);
        if (id_map_put_number(&drawing->tracks, (uint64_t) pid << 32 | tid, true) < 0)
                return -ENOMEM;
        if (!id_map_get_number(&drawing->pids, pid))
                append_label(drawing, "process_name", process_name);
        return id_map_put_number(&drawing->pids, pid, true);
}

/* The format's times are microseconds. They are printed from integers, so that rounding can't reorder them.
 */
static void append_event(Drawing *drawing, const char *head, uint32_t node) {
        Buffer *out = &drawing->writer->output.pending;
        uint64_t now = drawing->now;

        buffer_append_text(out, head);
        text_append_json(out, flame_node_name(drawing->flame, node));
        buffer_append_text(out, ",\"ts\":");
        output_append_decimal(out, drawing->is_time ? now / NS_PER_US : now);
        if (drawing->is_time && now % NS_PER_US != 0) {
                const uint8_t fraction[] = { '.', '0' + now / 100 % 10, '0' + now / 10 % 10, '0' + now % 10 };
                buffer_append(out, fraction, sizeof fraction);
        }
        buffer_append_text(out, drawing->ids);
}

static void close_down_to(Drawing *drawing, size_t depth) {
        while (drawing->open.count > depth)
                append_event(drawing,
                             ",\n{\"ph\":\"E\",\"name\":", drawing->open.items[--drawing->open.count]);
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

static int draw_slice(Drawing *drawing, const Slice *slice) {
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
                drawing->now = start;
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
        drawing->now += slice->weight.ns;
        return 0;
}

static int draw(Writer *writer, Span window, Error *error) {
        Flame *flame = &((FlameWriter *) writer)->flame;
        const char *kind = writer_time_kind(writer);
        _cleanup_(drawing_deinit) Drawing drawing = { writer, flame, .is_time = kind };
        Buffer *out = &writer->output.pending;
        uint32_t lane = UINT32_MAX;

        buffer_append_text(out, "{\"traceEvents\":[");
        ARRAY_FOREACH(slice, &flame->timeline.slices) {
                if (slice->weight.ns == 0)
                        continue;
                if (slice->lane != lane) {
                        close_down_to(&drawing, 0);
                        lane = slice->lane;
                        if (start_track(&drawing, lane) < 0)
                                return -ENOMEM;
                }
                int r = draw_slice(&drawing, slice) ?: output_drain(&writer->output, error);
                if (r < 0)
                        return r;
        }
        close_down_to(&drawing, 0);

        buffer_printf(out,
                      "],\n\"displayTimeUnit\":\"ms\",\"otherData\":{\"exporter\":\"tracectl@" PROJECT_VERSION
                      "\",\"start\":\"%s\",\"weights\":",
                      format_rfc3339(MAX(flame->timeline.starts.start_ns, 0)).text);
        text_append_json(out, bytes_of_text(kind ?: writer_unit(writer)));
        buffer_append_text(out, "}}\n");
        return 0;
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        static const FlameStyle style = { draw, .ordered = true };

        if (!writer_time_kind(writer))
                warnings_add(writer->warnings,
                             "chromium shows only time, so each of the %.64s is drawn as a microsecond. "
                             "speedscope, pprof and folded keep the unit.",
                             writer_unit(writer));
        return flame_write((FlameWriter *) writer, &style, window, error);
}

static void deinit(Writer *writer) {
        flame_deinit(&((FlameWriter *) writer)->flame);
}

const WriterType chromium_writer = { sizeof(FlameWriter), NULL, add, finish, deinit };
