#include "convert/write/formats/stack-table.h"

#include "convert/write/base/value-json.h"
#include "convert/write/flame/flame.h"

static int begin(Writer *writer, int64_t start_ns) {
        ((FlameWriter *) writer)->flame.timeline.slot_shift = SLOT_SHIFT_UNORDERED;
        ((FlameWriter *) writer)->flame.frames.folds_time_leaves = true;
        writer->options.max_bytes = 0;
        return 0;
}

static int add(Writer *writer, const Event *event, Error *error) {
        return timeline_add(&((FlameWriter *) writer)->flame.timeline, writer, event);
}

/* Empty for a lane that is no group. It tells no count of processes, which two windows would not share. */
static Bytes group_of(const FlameWriter *table, const Lane *lane, ContainerName *room) {
        const Catalog *catalog = table->writer.catalog;
        Grouping by = table->writer.options.by;
        if (lane->thread == NO_THREAD)
                return bytes_of_text("");

        const Process *process = catalog_process(catalog, catalog_thread(catalog, lane->thread)->process);
        if (process_is_none(process))
                return bytes_of_text("");
        return grouping_is_by_name(by) ? group_label(catalog, process, by, room)
                                       : flame_lane_name(&table->flame, lane);
}

static void append_name(Buffer *out, Bytes name) {
        buffer_append_uleb(out, name.size);
        buffer_append(out, name.data, name.size);
}

static int draw(Writer *writer, Span window, Error *error) {
        FlameWriter *table = (FlameWriter *) writer;
        Flame *flame = &table->flame;
        ContainerName room;
        Buffer *out = &writer->output.pending;
        size_t frame_count = interner_count(&flame->frames.names);

        buffer_append_uleb(out, frame_count + flame->lanes.count);
        for (uint32_t frame = 0; frame < frame_count; frame++)
                append_name(out, interner_get(&flame->frames.names, frame));
        ARRAY_FOREACH(lane, &flame->lanes)
                append_name(out, group_of(table, lane, &room));

        ARRAY_FOREACH(slice, &flame->timeline.slices) {
                bool has_group = group_of(table, &flame->lanes.items[slice->lane], &room).size > 0;
                if (flame_find_path(flame, slice->node) < 0)
                        return -ENOMEM;

                buffer_append_uleb(out, slice->weight.value);
                buffer_append_uleb(out, slice->weight.samples);
                buffer_append_uleb(out, weight_grain(slice->weight));
                buffer_append_uleb(out, has_group);
                buffer_append_uleb(out, has_group + flame->path.count);
                if (has_group)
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
