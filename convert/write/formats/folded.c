/* Folded stacks: `process;root;...;leaf WEIGHT`, sorted. */
#include <inttypes.h>

#include "common/base/text.h"
#include "convert/write/flame/flame.h"

typedef struct FoldedLine {
        const char *stack;
        uint64_t weight;
} FoldedLine;

typedef struct FoldedLines {
        Interner stacks;        /* as text */
        ARRAY(FoldedLine) list; /* by the id of that text */
        Buffer scratch;
} FoldedLines;

static void lines_deinit(FoldedLines *lines) {
        interner_deinit(&lines->stacks);
        ARRAY_DEINIT(&lines->list);
        buffer_deinit(&lines->scratch);
}

static int begin(Writer *writer, int64_t start_ns) {
        ((FlameWriter *) writer)->flame.timeline.slot_shift = SLOT_SHIFT_UNORDERED;
        /* The file is one profile anyway, and each line starts with its process. */
        if (writer->options.by == BY_ALL)
                writer->options.by = BY_PROCESS;
        return 0;
}

static int add(Writer *writer, const Event *event, Error *error) {
        return timeline_add(&((FlameWriter *) writer)->flame.timeline, writer, event);
}

static void append_frame(Buffer *line, Bytes name) {
        if (line->size > 0)
                buffer_append_u8(line, ';');
        text_append_folded(line, name);
}

static void append_lane(const FlameWriter *folded, const Lane *lane, Buffer *text) {
        const Catalog *catalog = folded->writer.catalog;
        if (lane->thread == NO_THREAD) {
                append_frame(text, flame_lane_name(&folded->flame, lane));
                return;
        }

        const Thread *thread = catalog_thread(catalog, lane->thread);
        const Process *process = catalog_process(catalog, thread->process);
        ContainerName room;
        if (process_is_none(process))
                return;
        append_frame(text, group_label(catalog, process, folded->writer.options.by, &room));
        if (folded->writer.options.by == BY_THREAD) {
                append_frame(text, thread->name != CATALOG_NONE ? catalog_bytes(catalog, thread->name)
                                                                : bytes_of_text("thread"));
                buffer_printf(text, " (%" PRIu32 ")", thread->tid);
        }
}

static int add_line(FlameWriter *folded, const Slice *slice, FoldedLines *lines) {
        Flame *flame = &folded->flame;
        Buffer *text = &lines->scratch;

        buffer_clear(text);
        append_lane(folded, &flame->lanes.items[slice->lane], text);
        if (flame_find_path(flame, slice->node) < 0)
                return -ENOMEM;
        ARRAY_FOREACH(node, &flame->path)
                append_frame(text, flame_node_name(flame, *node));

        uint32_t id;
        int r = text->failed ? -ENOMEM : interner_put(&lines->stacks, text->data, text->size, &id);
        if (r < 0 || (id == lines->list.count && ARRAY_APPEND(&lines->list, (FoldedLine){ 0 }) < 0) ||
            !lines->list.items)
                return -ENOMEM;
        lines->list.items[id].weight += slice->weight.value;
        return 0;
}

static int compare_lines(const void *a, const void *b) {
        return strcmp(((const FoldedLine *) a)->stack, ((const FoldedLine *) b)->stack);
}

static int draw(Writer *writer, Span window, Error *error) {
        _cleanup_(lines_deinit) FoldedLines lines = { 0 };
        FlameWriter *folded = (FlameWriter *) writer;

        ARRAY_FOREACH(slice, &folded->flame.timeline.slices)
                if (add_line(folded, slice, &lines) < 0)
                        return -ENOMEM;
        for (uint32_t id = 0; id < lines.list.count; id++)
                lines.list.items[id].stack = interner_get_text(&lines.stacks, id);
        ARRAY_SORT(&lines.list, compare_lines);

        ARRAY_FOREACH(line, &lines.list) {
                buffer_append_text(&writer->output.pending, line->stack);
                buffer_printf(&writer->output.pending, " %" PRIu64 "\n", line->weight);
                int r = output_drain(&writer->output, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        static const FlameStyle style = { .draw = draw };
        return flame_write((FlameWriter *) writer, &style, window, error);
}

const WriterType folded_writer = {
        .size_bytes = sizeof(FlameWriter),
        .begin = begin,
        .add = add,
        .finish = finish,
        .deinit = flame_writer_deinit,
        .ignores_order = true,
};
