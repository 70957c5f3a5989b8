#include "convert/write/formats/stack-table.h"

#include "convert/write/flame/flame.h"

static int begin(Writer *writer, int64_t start_ns) {
        ((FlameWriter *) writer)->flame.timeline.slot_shift = SLOT_SHIFT_UNORDERED;
        writer->options.by = BY_PROCESS;
        writer->options.max_bytes = 0;
        return 0;
}

static int add(Writer *writer, const Event *event, Error *error) {
        return timeline_add(&((FlameWriter *) writer)->flame.timeline, writer, event);
}

/* Empty for an input that has no processes. */
static Bytes process_name(const Catalog *catalog, const Lane *lane) {
        const Process *process = catalog_process(catalog, catalog_thread(catalog, lane->thread)->process);
        return bytes_of_text(process_is_none(process) ? "" : catalog_process_name(catalog, process));
}

static void append_name(Buffer *out, Bytes name) {
        buffer_append_uleb(out, name.size);
        buffer_append(out, name.data, name.size);
}

static int draw(Writer *writer, Span window, Error *error) {
        Flame *flame = &((FlameWriter *) writer)->flame;
        Buffer *out = &writer->output.pending;
        size_t frame_count = interner_count(&flame->frames.names);

        buffer_append_uleb(out, frame_count + flame->lanes.count);
        for (uint32_t frame = 0; frame < frame_count; frame++)
                append_name(out, interner_get(&flame->frames.names, frame));
        ARRAY_FOREACH(lane, &flame->lanes)
                append_name(out, process_name(writer->catalog, lane));

        ARRAY_FOREACH(slice, &flame->timeline.slices) {
                bool has_process = process_name(writer->catalog, &flame->lanes.items[slice->lane]).size > 0;
                if (flame_find_path(flame, slice->node) < 0)
                        return -ENOMEM;

                buffer_append_uleb(out, slice->weight.value);
                buffer_append_uleb(out, slice->weight.samples);
                buffer_append_uleb(out, has_process + flame->path.count);
                if (has_process)
                        buffer_append_uleb(out, frame_count + slice->lane);
                ARRAY_FOREACH(node, &flame->path)
                        buffer_append_uleb(out, flame->nodes.items[*node].frame);

                int r = output_drain(&writer->output, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        static const FlameStyle style = { .draw = draw };

        ARRAY_FOREACH(slice, &((FlameWriter *) writer)->flame.timeline.slices)
                slice->weight.value = writer_fill_gaps(writer, slice->lane, slice->weight.value);
        return flame_write((FlameWriter *) writer, &style, window, error);
}

const WriterType stack_table_writer = {
        .size_bytes = sizeof(FlameWriter),
        .begin = begin,
        .add = add,
        .finish = finish,
        .deinit = flame_writer_deinit,
        .ignores_order = true,
};
