/* Records with their payloads decoded, one a line, as text or as JSON. */
#include <fnmatch.h>
#include <inttypes.h>

#include "common/base/text.h"
#include "common/base/time-format.h"
#include "common/nettrace/heap-events.h"
#include "common/nettrace/universal.h"
#include "common/store/levels.h"
#include "convert/payload/decoder.h"
#include "convert/payload/scalars.h"
#include "convert/write/base/record-view.h"
#include "convert/write/base/writer.h"

/* Of the list of names in an error, which must leave room for the rest of it. */
#define MAX_NAME_LIST_BYTES 1200
#define MAX_LISTED_NAME_BYTES ((size_t) 100)

/* What is worked out once for each type of record. */
typedef struct Kind {
        uint64_t seen;
        bool wanted;
        bool has_layout;
        Buffer name;
        Buffer heading; /* the provider and the name, as they are printed */
        Layout layout;
} Kind;

typedef struct EventsWriter {
        Writer writer;
        ARRAY(Kind) kinds; /* by the id of the record type */
        Decoder decoder;
        Frames frames;
        uint64_t written;
        int64_t second_ns;
        ShortText second; /* that time, without its zone */
} EventsWriter;

/* They outnumber what happened, and are of use only to a reader of stacks or of memory. */
static bool is_bookkeeping(const char *provider, uint32_t id) {
        if (streq(provider, NETTRACED_PROVIDER))
                return id == NETTRACED_LOCATION || id == NETTRACED_VALUE_TYPE || id == NETTRACED_VALUE ||
                       id == NETTRACED_LEVEL_HOLDER || id == NETTRACED_LEVEL || id == NETTRACED_ALLOCATION ||
                       id == NETTRACED_FREE || id == NETTRACED_HEAP;
        return streq(provider, UNIVERSAL_SYSTEM_PROVIDER) &&
               (id == UNIVERSAL_PROCESS_MAPPING || id == UNIVERSAL_PROCESS_SYMBOL ||
                id == UNIVERSAL_MAPPING_METADATA);
}

static int match_name(const WriterOptions *options, const char *provider, uint32_t id, const char *name) {
        _cleanup_(buffer_deinit) Buffer full_name = { 0 };

        buffer_printf(&full_name, "%s/%s", provider, name);
        if (!buffer_text(&full_name))
                return -ENOMEM;
        FOREACH_ARRAY(glob, options->names, options->name_count)
                if (fnmatch(*glob, name, 0) == 0 || fnmatch(*glob, (const char *) full_name.data, 0) == 0)
                        return true;
        return options->name_count == 0 && !is_bookkeeping(provider, id);
}

static int make_heading(const Writer *writer, const RecordType *type, Kind *kind) {
        Bytes provider = catalog_bytes(writer->catalog, type->provider);
        Bytes name = { kind->name.data, kind->name.size };
        Buffer *heading = &kind->heading;

        if (writer->options.json) {
                buffer_append_text(heading, "\",\"provider\":");
                text_append_json(heading, provider);
                buffer_append_text(heading, ",\"name\":");
                text_append_json(heading, name);
                buffer_printf(heading, ",\"id\":%" PRIu32 ",\"pid\":", type->id);
        } else {
                buffer_append_u8(heading, ' ');
                text_append_printable(heading, provider);
                if (provider.size > 0)
                        buffer_append_u8(heading, '/');
                text_append_printable(heading, name);
        }
        return buffer_status(heading);
}

static int kind_init(Kind *kind, const Writer *writer, const RecordType *type) {
        const char *provider = catalog_text(writer->catalog, type->provider);

        record_type_append_name(writer->catalog, type, &kind->name);
        const char *name = buffer_text(&kind->name);
        int r = name ? match_name(&writer->options, provider, type->id, name) : -ENOMEM;
        if (r <= 0)
                return r;

        kind->wanted = true;
        r = record_type_init_layout(writer->catalog, type,
                                    writer->options.json ? NOTATION_JSON : NOTATION_TEXT, &kind->layout);
        kind->has_layout = r > 0;
        return r < 0 ? r : make_heading(writer, type, kind);
}

/* Always with nine digits, so that lines align and sort. */
static void append_time(EventsWriter *events, int64_t time_ns, Buffer *line) {
        int64_t fraction_ns = (time_ns % NS_PER_SEC + NS_PER_SEC) % NS_PER_SEC;

        if (time_ns - fraction_ns != events->second_ns || !events->second.text[0]) {
                events->second_ns = time_ns - fraction_ns;
                events->second = format_moment(events->second_ns);
                events->second.text[strcspn(events->second.text, "Z")] = 0;
        }

        char fraction[] = ".000000000Z";
        for (size_t digit = 9; fraction_ns > 0; digit--, fraction_ns /= 10)
                fraction[digit] = (char) ('0' + fraction_ns % 10);
        buffer_append_text(line, events->second.text);
        buffer_append(line, fraction, strlen(fraction) - !time_is_date(time_ns));
}

static void append_hex_member(Buffer *line, const char *opening, Bytes bytes, const char *closing) {
        if (bytes.size == 0)
                return;
        buffer_append_text(line, opening);
        scalar_append_bytes(line, bytes);
        buffer_append_text(line, closing);
}

static void append_json(EventsWriter *events, const Kind *kind, const Event *event, int32_t pid,
                        int32_t tid) {
        Buffer *line = &events->writer.output.pending;
        Bytes payload = event->record.payload;

        buffer_append_text(line, "{\"time\":\"");
        append_time(events, event->time_ns, line);
        buffer_append(line, kind->heading.data, kind->heading.size);
        scalar_append_signed(line, pid);
        buffer_append_text(line, ",\"tid\":");
        scalar_append_signed(line, tid);
        buffer_append_text(line, ",\"fields\":{");
        Decoded decoded = decoder_append_fields(&events->decoder, &kind->layout, payload, line);
        buffer_append_u8(line, '}');

        if (decoded.problem)
                buffer_printf(line, ",\"problem\":\"%s\"", decoded.problem);
        if (decoded.problem || !kind->has_layout)
                append_hex_member(line, ",\"payload\":\"", payload, "\"");
        else
                append_hex_member(line, ",\"excess\":\"", decoded.excess, "\"");
        if (event->record.stack != CATALOG_NONE) {
                buffer_append_text(line, ",\"stack\":");
                record_stack_append(&events->frames, events->writer.catalog, event->record.stack,
                                    NOTATION_JSON, line);
        }
        buffer_append_text(line, "}\n");
}

static void append_text(EventsWriter *events, const Kind *kind, const Event *event, int32_t pid,
                        int32_t tid) {
        Buffer *line = &events->writer.output.pending;
        Bytes payload = event->record.payload;

        append_time(events, event->time_ns, line);
        buffer_append_u8(line, ' ');
        scalar_append_signed(line, pid);
        buffer_append_u8(line, '/');
        scalar_append_signed(line, tid);
        buffer_append(line, kind->heading.data, kind->heading.size);

        size_t before_fields = line->size;
        buffer_append_u8(line, ' ');
        Decoded decoded = decoder_append_fields(&events->decoder, &kind->layout, payload, line);
        if (line->size == before_fields + 1)
                line->size = before_fields;

        if (decoded.problem)
                buffer_printf(line, " (%s)", decoded.problem);
        if (decoded.problem || !kind->has_layout)
                append_hex_member(line, " (payload ", payload, ")");
        else
                append_hex_member(line, " (excess ", decoded.excess, ")");
        if (event->record.stack != CATALOG_NONE && events->writer.options.stacks)
                record_stack_append(&events->frames, events->writer.catalog, event->record.stack,
                                    NOTATION_TEXT, line);
        buffer_append_u8(line, '\n');
}

static int events_add(Writer *writer, const Event *event, Error *error) {
        EventsWriter *events = (EventsWriter *) writer;
        if (event->kind != EVENT_RECORD)
                return 0;

        uint32_t type = event->record.type;
        events->frames.folds = &writer->options.folds;
        while (events->kinds.count <= type)
                if (ARRAY_APPEND(&events->kinds, (Kind){ 0 }) < 0)
                        return -ENOMEM;

        Kind *kind = &events->kinds.items[type];
        int r = kind->seen++ == 0 ? kind_init(kind, writer, catalog_record_type(writer->catalog, type)) : 0;
        if (r < 0 || !kind->wanted)
                return r;

        const Thread *thread = catalog_thread(writer->catalog, event->record.thread);
        uint32_t pid = catalog_process(writer->catalog, thread->process)->pid;
        (writer->options.json ? append_json : append_text)(events, kind, event, (int32_t) pid,
                                                           (int32_t) thread->tid);
        events->written++;
        return writer->output.pending.failed ? -ENOMEM : output_drain(&writer->output, error);
}

static int compare_seen(const void *a, const void *b) {
        const Kind *x = a, *y = b;
        return x->seen != y->seen || x->seen == 0 ? CMP(y->seen, x->seen)
                                                  : strcmp((char *) x->name.data, (char *) y->name.data);
}

static int explain_no_match(EventsWriter *events, Error *error) {
        _cleanup_(buffer_deinit) Buffer list = { 0 };
        _cleanup_(interner_deinit) Interner names = { 0 };
        const WriterOptions *options = &events->writer.options;
        size_t unlisted = 0;

        ARRAY_SORT(&events->kinds, compare_seen);
        ARRAY_FOREACH(kind, &events->kinds) {
                uint32_t id;
                int r = kind->seen > 0 ? interner_put(&names, kind->name.data, kind->name.size, &id) : 0;
                if (r < 0)
                        return r;
                if (r > 0 && list.size >= MAX_NAME_LIST_BYTES)
                        unlisted++;
                else if (r > 0) {
                        buffer_append_text(&list, list.size > 0 ? ", " : "");
                        text_append_printable(&list, (Bytes){ kind->name.data,
                                                              MIN(kind->name.size, MAX_LISTED_NAME_BYTES) });
                }
        }
        if (unlisted > 0)
                buffer_printf(&list, " and %zu more", unlisted);
        if (!buffer_text(&list))
                return -ENOMEM;
        if (options->name_count == 0)
                return error_set(error, -ENOMSG,
                                 "the selection has only events that name frames or measure memory: %s. Give "
                                 "one of those to "
                                 "--name, or a glob.",
                                 (const char *) list.data);
        return error_set(
                error, -ENOMSG,
                "no events are named \"%.100s\"%s; the selection has %s. Give one of those to --name, "
                "or a glob.",
                options->names[0], options->name_count > 1 ? " or like the other patterns" : "",
                (const char *) list.data);
}

static int events_finish(Writer *writer, Span window, cJSON *result, Error *error) {
        EventsWriter *events = (EventsWriter *) writer;

        if (events->written == 0)
                return explain_no_match(events, error);
        return json_add_integer(result, "events", (int64_t) events->written) ? 0 : -ENOMEM;
}

static void events_deinit(Writer *writer) {
        EventsWriter *events = (EventsWriter *) writer;

        ARRAY_FOREACH(kind, &events->kinds) {
                buffer_deinit(&kind->name);
                buffer_deinit(&kind->heading);
                layout_deinit(&kind->layout);
        }
        ARRAY_DEINIT(&events->kinds);
        decoder_deinit(&events->decoder);
        frames_deinit(&events->frames);
}

const WriterType events_writer = {
        .size_bytes = sizeof(EventsWriter),
        .add = events_add,
        .finish = events_finish,
        .deinit = events_deinit,
        .takes_records = true,
        .writes_lines = true,
};
