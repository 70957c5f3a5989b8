#include "convert/write/formats/marks.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "common/base/time-format.h"

/* The parts of the output's size that events may take, and events and pauses together. */
#define EVENTS_SHARE 0.4
#define MARKS_SHARE 0.6
/* A mark's time and ids, and its part of its track's labels. */
#define MARK_OVERHEAD_BYTES 96

struct MarkKind {
        Buffer heading;
        Layout layout;
};

void marks_deinit(Marks *marks) {
        ARRAY_FOREACH(kind, &marks->kinds)
                if (*kind) {
                        buffer_deinit(&(*kind)->heading);
                        layout_deinit(&(*kind)->layout);
                        free(*kind);
                }
        ARRAY_DEINIT(&marks->kinds);
        ARRAY_DEINIT(&marks->list);
        ARRAY_DEINIT(&marks->tracks);
        buffer_deinit(&marks->text);
        decoder_deinit(&marks->decoder);
        frames_deinit(&marks->frames);
        gc_history_deinit(&marks->collections);
}

/* Names may come late, so this waits for the stream's end. */
static int assign_tracks(Marks *marks, const Writer *writer) {
        _cleanup_(interner_deinit) Interner groups = { 0 };
        const Catalog *catalog = writer->catalog;
        Grouping by = writer->options.by;

        for (uint32_t id = 0; id < interner_count(&catalog->thread_keys); id++) {
                const Thread *thread = catalog_thread(catalog, id);
                const Process *process = catalog_process(catalog, thread->process);
                uint32_t pid = by == BY_ALL ? FIRST_MADE_UP_ID : process->pid;

                if (grouping_is_by_name(by)) {
                        ContainerName room;
                        Bytes label = group_label(catalog, process, by, &room);
                        if (interner_put(&groups, label.data, label.size, &pid) < 0)
                                return -ENOMEM;
                        pid += FIRST_MADE_UP_ID + 1;
                }
                if (ARRAY_APPEND(&marks->tracks,
                                 (uint64_t) pid << 32 | (by == BY_THREAD ? thread->tid : pid)) < 0)
                        return -ENOMEM;
        }
        ARRAY_FOREACH(mark, &marks->list)
                mark->track = marks->tracks.items[mark->thread];
        return 0;
}

static int kind_init(MarkKind *kind, const Catalog *catalog, const RecordType *type) {
        _cleanup_(buffer_deinit) Buffer name = { 0 };

        record_type_append_name(catalog, type, &name);
        buffer_append_text(&kind->heading, "{\"ph\":\"i\",\"s\":\"t\",\"name\":");
        text_append_json(&kind->heading, (Bytes){ name.data, name.size });
        buffer_append_text(&kind->heading, ",\"cat\":");
        text_append_json(&kind->heading, catalog_bytes(catalog, type->provider));
        buffer_append_text(&kind->heading, ",\"args\":{\"fields\":{");
        if (name.failed || kind->heading.failed)
                return -ENOMEM;
        return record_type_init_layout(catalog, type, NOTATION_JSON, &kind->layout);
}

static int find_kind(Marks *marks, const Catalog *catalog, uint32_t type, MarkKind **ret) {
        while (marks->kinds.count <= type)
                if (ARRAY_APPEND(&marks->kinds, NULL) < 0)
                        return -ENOMEM;
        if ((*ret = marks->kinds.items[type]))
                return 0;

        *ret = marks->kinds.items[type] = calloc(1, sizeof(MarkKind));
        return *ret ? kind_init(*ret, catalog, catalog_record_type(catalog, type)) : -ENOMEM;
}

static bool fits(const Marks *marks, const Writer *writer, double share) {
        return (double) (marks->text.size + (marks->list.count + 1) * MARK_OVERHEAD_BYTES) <=
               share * (double) writer->options.max_bytes;
}

/* Its text runs from its offset to the end. */
static int keep(Marks *marks, Mark mark) {
        Span moment = { .start_ns = mark.time_ns, .end_ns = mark.time_ns };

        marks->span = marks->list.count > 0 ? span_union(marks->span, moment) : moment;
        buffer_append_u8(&marks->text, 0);
        return buffer_status(&marks->text) ?: ARRAY_APPEND(&marks->list, mark);
}

int marks_add(Marks *marks, const Writer *writer, const Event *event, Error *error) {
        const Record *record = &event->record;
        Mark mark = { .time_ns = event->time_ns, .offset = marks->text.size, .thread = record->thread };
        MarkKind *kind;

        int r = gc_history_add(&marks->collections, writer->catalog, event, error);
        if (r < 0 || marks->left_out > 0) {
                marks->left_out++;
                return r;
        }
        r = find_kind(marks, writer->catalog, record->type, &kind);
        if (r < 0)
                return r;

        buffer_append(&marks->text, kind->heading.data, kind->heading.size);
        Decoded decoded =
                decoder_append_fields(&marks->decoder, &kind->layout, record->payload, &marks->text);
        buffer_append_u8(&marks->text, '}');
        if (decoded.problem)
                buffer_printf(&marks->text, ",\"problem\":\"%s\"", decoded.problem);
        if (record->stack != CATALOG_NONE) {
                marks->frames.folds = &writer->options.folds;
                buffer_append_text(&marks->text, ",\"stack\":");
                record_stack_append(&marks->frames, writer->catalog, record->stack, NOTATION_JSON,
                                    &marks->text);
        }
        buffer_append_u8(&marks->text, '}');
        if (fits(marks, writer, EVENTS_SHARE))
                return keep(marks, mark);

        marks->text.size = mark.offset;
        marks->left_out++;
        return buffer_status(&marks->text);
}

static int add_pause(Marks *marks, const Pause *pause) {
        const Collection *collection = &marks->collections.collections.items[pause->collection];
        Mark edge = { .time_ns = pause->start_ns,
                      .offset = marks->text.size,
                      .thread = pause->thread,
                      .is_edge = true };

        buffer_printf(&marks->text,
                      "{\"ph\":\"B\",\"name\":\"GC pause\",\"cat\":\"gc\",\"args\":{\"number\":%" PRIu32
                      ",\"generation\":%" PRIu32 ",\"pauseNs\":%" PRIi64 "}",
                      collection->number, collection->generation, pause->duration_ns);
        if (keep(marks, edge) < 0)
                return -ENOMEM;

        edge.time_ns += pause->duration_ns;
        edge.offset = marks->text.size;
        buffer_append_text(&marks->text, "{\"ph\":\"E\",\"name\":\"GC pause\",\"cat\":\"gc\"");
        return keep(marks, edge);
}

static int compare_marks(const void *a, const void *b) {
        const Mark *x = a, *y = b;
        return CMP(x->track, y->track) ?: CMP(x->time_ns, y->time_ns) ?: CMP(x->offset, y->offset);
}

int marks_finish(Marks *marks, const Writer *writer) {
        size_t count = 0, total = marks->collections.pauses.count;

        for (; count < total && fits(marks, writer, MARKS_SHARE); count++)
                if (add_pause(marks, &marks->collections.pauses.items[count]) < 0)
                        return -ENOMEM;
        if (assign_tracks(marks, writer) < 0)
                return -ENOMEM;
        ARRAY_SORT(&marks->list, compare_marks);

        if (marks->left_out > 0 || count < total)
                warnings_add(writer->warnings,
                             "to stay within %s, the last %" PRIu64 " events and %zu GC pauses are left out. "
                             "Select less or raise --max-size; `tracectl events` lists them all.",
                             format_size(writer->options.max_bytes).text, marks->left_out, total - count);
        return 0;
}
