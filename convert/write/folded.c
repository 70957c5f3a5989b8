/* Folded stacks: `process;root;...;leaf NANOSECONDS`, sorted. */
#include <inttypes.h>

#include "common/base/text.h"
#include "convert/write/frames.h"
#include "convert/write/tally.h"
#include "convert/write/writer.h"

typedef struct Line {
        const char *stack;
        uint64_t weight_ns;
} Line;

typedef struct FoldedWriter {
        Writer writer;
        Tally tally;
        Frames frames;
        Interner stacks;   /* as text */
        ARRAY(Line) lines; /* by the id of that text */
        Buffer scratch;
} FoldedWriter;

static int add(Writer *writer, const Event *event, Error *error) {
        return tally_add(&((FoldedWriter *) writer)->tally, event);
}

/* The format has no escapes, so a name gives up its semicolons. */
static void append_frame(Buffer *line, Bytes name) {
        if (line->size > 0)
                buffer_append_u8(line, ';');
        size_t start = line->size;
        text_append_printable(line, name);
        for (size_t i = start; i < line->size; i++)
                if (line->data[i] == ';')
                        line->data[i] = ':';
}

static int add_line(FoldedWriter *folded, const TallyRow *row) {
        const Catalog *catalog = folded->writer.catalog;
        const Thread *thread = catalog_thread(catalog, row->thread);
        Buffer *text = &folded->scratch;

        buffer_clear(text);
        append_frame(text,
                     bytes_of_text(catalog_process_name(catalog, catalog_process(catalog, thread->process))));
        if (folded->writer.options.by == BY_THREAD) {
                append_frame(text, thread->name != CATALOG_NONE ? catalog_bytes(catalog, thread->name)
                                                                : bytes_of_text("thread"));
                buffer_printf(text, " (%" PRIu32 ")", thread->tid);
        }
        if (frames_name_stack(&folded->frames, catalog, row->stack) < 0)
                return -ENOMEM;
        ARRAY_FOREACH(frame, &folded->frames.stack)
                append_frame(text, interner_get(&folded->frames.names, *frame));

        uint32_t id;
        int r = text->failed ? -ENOMEM : interner_put(&folded->stacks, text->data, text->size, &id);
        if (r < 0 || (r > 0 && ARRAY_APPEND(&folded->lines, (Line){ 0 }) < 0))
                return -ENOMEM;
        folded->lines.items[id].weight_ns += row->weight.ns;
        return 0;
}

static int compare_lines(const void *a, const void *b) {
        return strcmp(((const Line *) a)->stack, ((const Line *) b)->stack);
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        FoldedWriter *folded = (FoldedWriter *) writer;

        folded->frames.folds = &writer->options.folds;
        ARRAY_FOREACH(row, &folded->tally.rows)
                if (add_line(folded, row) < 0)
                        return -ENOMEM;
        for (uint32_t id = 0; id < folded->lines.count; id++)
                folded->lines.items[id].stack = interner_get_text(&folded->stacks, id);
        ARRAY_SORT(&folded->lines, compare_lines);

        ARRAY_FOREACH(line, &folded->lines) {
                buffer_append_text(&writer->output.pending, line->stack);
                buffer_printf(&writer->output.pending, " %" PRIu64 "\n", line->weight_ns);
                int r = output_drain(&writer->output, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

static void deinit(Writer *writer) {
        FoldedWriter *folded = (FoldedWriter *) writer;
        tally_deinit(&folded->tally);
        frames_deinit(&folded->frames);
        interner_deinit(&folded->stacks);
        ARRAY_DEINIT(&folded->lines);
        buffer_deinit(&folded->scratch);
}

const WriterType folded_writer = { sizeof(FoldedWriter), NULL, add, finish, deinit };
