/* speedscope's JSON: one sampled profile for each lane, with its samples in time order, end to end. */
#include <inttypes.h>

#include "build-config.h"
#include "common/base/amounts.h"
#include "common/base/id-map.h"
#include "common/base/text.h"
#include "common/base/time-format.h"
#include "convert/write/formats/read-back.h"

/* The format spells out each sample's stack. The first so many are kept, to be copied. */
#define MAX_SPELLED_BYTES MIB

typedef struct SpeedscopeWriter {
        FlameWriter base;
        /* The file lists only the frames that are still in use. */
        ARRAY(uint32_t) listed;
        uint32_t *index_by_frame; /* + 1 */
        Buffer spelled;
        IdMap spelled_by_leaf; /* the offset in the upper half, and the size in the lower */
} SpeedscopeWriter;

static int add(Writer *writer, const Event *event, Error *error) {
        return timeline_add(&((FlameWriter *) writer)->flame.timeline, writer, event);
}

static int spell_stack(SpeedscopeWriter *speedscope, uint32_t leaf) {
        Flame *flame = &speedscope->base.flame;
        Buffer *out = &speedscope->base.writer.output.pending;

        if (flame_find_path(flame, leaf) < 0)
                return -ENOMEM;
        ARRAY_FOREACH(node, &flame->path) {
                uint32_t frame = flame->nodes.items[*node].frame, *index = &speedscope->index_by_frame[frame];
                if (*index == 0) {
                        if (ARRAY_APPEND(&speedscope->listed, frame) < 0)
                                return -ENOMEM;
                        *index = (uint32_t) speedscope->listed.count;
                }
                buffer_append_u8(out, node == flame->path.items ? '[' : ',');
                output_append_decimal(out, *index - 1);
        }
        buffer_append_u8(out, ']');
        return 0;
}

static int append_stack(SpeedscopeWriter *speedscope, uint32_t leaf) {
        Buffer *out = &speedscope->base.writer.output.pending, *spelled = &speedscope->spelled;
        uint64_t place = id_map_get_number(&speedscope->spelled_by_leaf, leaf);
        if (place != 0) {
                buffer_append(out, spelled->data + (place >> 32), (uint32_t) place);
                return 0;
        }

        size_t start = out->size;
        int r = spell_stack(speedscope, leaf) ?: buffer_status(out);
        if (r < 0 || spelled->size + (out->size - start) > MAX_SPELLED_BYTES)
                return r;

        place = (uint64_t) spelled->size << 32 | (out->size - start);
        buffer_append(spelled, out->data + start, out->size - start);
        return buffer_status(spelled) ?: id_map_put_number(&speedscope->spelled_by_leaf, leaf, place);
}

static const char *unit_of(const Writer *writer) {
        const char *unit = writer_value_type(writer).unit;
        return unit_is_shown(unit) ? unit : "none";
}

static int write_profile(SpeedscopeWriter *speedscope, const Slice *slices, size_t count, Error *error) {
        Writer *writer = &speedscope->base.writer;
        const Flame *flame = &speedscope->base.flame;
        const Lane *lane = &flame->lanes.items[slices->lane];
        Buffer *out = &writer->output.pending;
        int r = 0;

        buffer_append_text(out, "\n{\"type\":\"sampled\",\"name\":");
        text_append_json(out, flame_lane_name(flame, lane));
        read_back_append_owner(&speedscope->base, lane);
        buffer_printf(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64 ",\n\"samples\":",
                      unit_of(writer), lane->weight);
        for (size_t i = 0; r == 0 && i < count; i++) {
                buffer_append_u8(out, i == 0 ? '[' : ',');
                r = append_stack(speedscope, slices[i].node) ?: output_drain(&writer->output, error);
        }
        buffer_append_text(out, "],\n\"weights\":");
        for (size_t i = 0; r == 0 && i < count; i++) {
                buffer_append_u8(out, i == 0 ? '[' : ',');
                output_append_decimal(out, slices[i].weight.value);
                r = output_drain(&writer->output, error);
        }
        buffer_append_text(out, "],\n\"counts\":");
        for (size_t i = 0; r == 0 && i < count; i++) {
                buffer_append_u8(out, i == 0 ? '[' : ',');
                output_append_decimal(out, slices[i].weight.samples);
                r = output_drain(&writer->output, error);
        }
        buffer_append_text(out, "]}");
        return r;
}

static int write_head(Writer *writer, Span window) {
        _cleanup_(buffer_deinit) Buffer title = { 0 };
        Buffer *out = &writer->output.pending;
        uint32_t host = writer->catalog->recording.host;
        const char *kind = writer_time_kind(writer);
        int64_t since_ns = window.start_ns - window.start_ns % NS_PER_MS,
                until_ns = window.end_ns - window.end_ns % NS_PER_MS;

        if (host != CATALOG_NONE)
                buffer_printf(&title, "%s ", catalog_text(writer->catalog, host));
        if (!span_is_timeless(window))
                buffer_printf(&title, "%s to %s", format_moment(since_ns).text, format_moment(until_ns).text);
        else
                buffer_append_text(&title, "stacks without times");
        if (!kind || !streq(kind, "cpu"))
                buffer_printf(&title, " (%s%s)", kind ?: meaning_of_value(writer_value_type(writer)),
                              kind ? " time" : "");
        buffer_append_text(out, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
                                "\"exporter\":\"tracectl@" PROJECT_VERSION
                                "\",\"activeProfileIndex\":0,\"name\":");
        text_append_json(out, (Bytes){ title.data, title.size });
        buffer_append_u8(out, ',');
        read_back_append_value_type(writer);
        buffer_append_text(out, ",\n\"profiles\":");
        return buffer_status(&title);
}

static void append_source(Writer *writer, FrameSource source) {
        Buffer *out = &writer->output.pending;

        if (source.file != CATALOG_NONE) {
                buffer_append_text(out, ",\"file\":");
                text_append_json(out, catalog_bytes(writer->catalog, source.file));
        }
        if (source.line > 0)
                buffer_printf(out, ",\"line\":%" PRIu32, source.line);
}

static int write_frames(SpeedscopeWriter *speedscope, Error *error) {
        Output *output = &speedscope->base.writer.output;
        int r = 0;

        buffer_append_text(&output->pending, "],\n\"shared\":{\"frames\":[");
        for (size_t i = 0; r == 0 && i < speedscope->listed.count; i++) {
                buffer_append_text(&output->pending, i == 0 ? "\n{\"name\":" : ",\n{\"name\":");
                text_append_json(&output->pending, interner_get(&speedscope->base.flame.frames.names,
                                                                speedscope->listed.items[i]));
                append_source(&speedscope->base.writer,
                              frames_source(&speedscope->base.flame.frames, speedscope->listed.items[i]));
                buffer_append_u8(&output->pending, '}');
                r = output_drain(output, error);
        }
        buffer_append_text(&output->pending, "]}}\n");
        return r;
}

static int draw(Writer *writer, Span window, Error *error) {
        SpeedscopeWriter *speedscope = (SpeedscopeWriter *) writer;
        const Flame *flame = &speedscope->base.flame;
        const Slice *slices = flame->timeline.slices.items;
        size_t count = flame->timeline.slices.count;

        free(speedscope->index_by_frame);
        speedscope->listed.count = 0;
        buffer_clear(&speedscope->spelled);
        id_map_clear(&speedscope->spelled_by_leaf);
        speedscope->index_by_frame = calloc(interner_count(&flame->frames.names), sizeof(uint32_t));

        int r = speedscope->index_by_frame ? write_head(writer, window) : -ENOMEM;
        for (size_t first = 0, end = 0; r == 0 && first < count; first = end) {
                while (end < count && slices[end].lane == slices[first].lane)
                        end++;
                buffer_append_u8(&writer->output.pending, first == 0 ? '[' : ',');
                r = write_profile(speedscope, slices + first, end - first, error);
        }
        return r < 0 ? r : write_frames(speedscope, error);
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        static const FlameStyle style = { .draw = draw, .ordered = true, .frames_cost_lanes = true };
        return flame_write((FlameWriter *) writer, &style, window, error);
}

static void deinit(Writer *writer) {
        SpeedscopeWriter *speedscope = (SpeedscopeWriter *) writer;

        flame_deinit(&speedscope->base.flame);
        ARRAY_DEINIT(&speedscope->listed);
        buffer_deinit(&speedscope->spelled);
        id_map_deinit(&speedscope->spelled_by_leaf);
        free(speedscope->index_by_frame);
}

const WriterType speedscope_writer = {
        .size_bytes = sizeof(SpeedscopeWriter), .add = add, .finish = finish, .deinit = deinit
};
