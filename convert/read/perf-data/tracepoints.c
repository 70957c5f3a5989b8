#include "convert/read/perf-data/tracepoints.h"

#include <stdio.h>

#include "convert/read/text/text-lines.h"
#include "convert/read/text/text-scan.h"

#define MAX_FIELDS 128
/* In prev_state, since Linux 4.14. */
#define STATE_DEAD_OR_ZOMBIE 0x30

typedef struct Field {
        char name[64];
        uint64_t offset, size;
        bool is_signed, is_pointer, is_text, is_array;
        bool is_elsewhere, is_relative; /* it holds the place and the size of its value */
} Field;

typedef ARRAY(Field) Format;

void tracepoints_deinit(Tracepoints *tracepoints) {
        ID_MAP_FOREACH(entry, &tracepoints->formats) {
                ARRAY_DEINIT((Format *) entry->pointer);
                free(entry->pointer);
        }
        id_map_deinit(&tracepoints->formats);
}

static Bytes value_of(Bytes line, const char *key) {
        Bytes rest = scan_from(line, scan_find(line, key) + strlen(key));
        return scan_before(rest, scan_find_byte(rest, ';'));
}

/* field:TYPE NAME[COUNT]; offset:N; size:N; signed:N; */
static bool parse_field(Bytes line, Field *ret) {
        Bytes declaration = value_of(line, "field:");
        size_t blank = scan_find_last(declaration, ' ');
        Bytes type = scan_before(declaration, blank), name = scan_from(declaration, blank + 1);

        *ret = (Field){ .is_signed = bytes_equal_text(value_of(line, "\tsigned:"), "1"),
                        .is_pointer = scan_contains(type, "*"),
                        .is_array = scan_contains(declaration, "["),
                        .is_elsewhere = scan_starts(type, "__data_loc") || scan_starts(type, "__rel_loc"),
                        .is_relative = scan_starts(type, "__rel_loc") };
        ret->is_text = ret->is_array && scan_contains(type, "char") && !scan_contains(type, "unsigned");
        name = scan_before(name, MIN(scan_find_byte(name, '['), sizeof ret->name - 1));
        memcpy(ret->name, name.data, name.size);
        return name.size > 0 && !scan_starts(name, "common_") &&
               scan_decimal(value_of(line, "\toffset:"), &ret->offset) &&
               scan_decimal(value_of(line, "\tsize:"), &ret->size);
}

static int parse_format(const Buffer *tracing_data, uint64_t number, Format *format) {
        char opening[64];
        if (tracing_data->size == 0)
                return 0;

        (void) snprintf(opening, sizeof opening, "\nID: %" PRIu64 "\nformat:\n", number);
        Bytes rest = { tracing_data->data, tracing_data->size };
        rest = scan_from(rest, scan_find(rest, opening) + strlen(opening));

        for (Bytes line; format->count < MAX_FIELDS && text_lines_split(&rest, &line) &&
                         (line.size == 0 || scan_starts(line, "\tfield:"));) {
                Field field;
                if (parse_field(line, &field) && ARRAY_APPEND(format, field) < 0)
                        return -ENOMEM;
        }
        return 0;
}

/* NULL if memory ran out. */
static const Format *find_format(Tracepoints *tracepoints, const PerfDataHeader *header,
                                 const PerfDataSample *sample) {
        static const Format none;
        const struct perf_event_attr *event = &sample->origin.attribute->kernel;
        if (event->type != PERF_TYPE_TRACEPOINT)
                return &none;

        Format *format = id_map_get(&tracepoints->formats, event->config);
        if (format)
                return format;
        format = calloc(1, sizeof *format);
        if (!format || id_map_put(&tracepoints->formats, event->config, format) < 0) {
                free(format);
                return NULL;
        }
        return parse_format(&header->tracing_data, event->config, format) < 0 ? NULL : format;
}

/* Empty if the record is too short. */
static Bytes read_bytes(const Field *field, Cursor raw) {
        cursor_seek(&raw, field->offset);
        if (!field->is_elsewhere)
                return cursor_bytes(&raw, field->size);

        uint64_t place = cursor_u16(&raw), size = cursor_u16(&raw);
        cursor_seek(&raw, place + (field->is_relative ? raw.position : 0));
        return cursor_bytes(&raw, size);
}

static uint64_t as_number(const Field *field, Bytes bytes) {
        bool is_negative = field->is_signed && bytes.size > 0 && bytes.data[bytes.size - 1] >> 7;
        uint64_t number = is_negative ? UINT64_MAX : 0;

        memcpy(&number, bytes.data, MIN(bytes.size, sizeof number));
        return number;
}

static void append_value(const Field *field, Bytes bytes, Buffer *text) {
        if (field->is_text)
                buffer_append(text, bytes.data, scan_find_byte(bytes, 0));
        else if (field->is_array || bytes.size == 0 || bytes.size > sizeof(uint64_t))
                FOREACH_ARRAY(byte, bytes.data, bytes.size)
                        buffer_printf(text, "%02x", *byte);
        else if (field->is_pointer)
                buffer_printf(text, "0x%" PRIx64, as_number(field, bytes));
        else
                buffer_printf(text, field->is_signed ? "%" PRId64 : "%" PRIu64, as_number(field, bytes));
}

int tracepoints_describe(Tracepoints *tracepoints, const PerfDataHeader *header, const PerfDataSample *sample,
                         Buffer *text) {
        const Format *format = find_format(tracepoints, header, sample);
        if (!format)
                return -ENOMEM;

        FOREACH_ARRAY(field, format->items, sample->raw.size > 0 ? format->count : 0) {
                if (text->size > UINT16_MAX)
                        break;
                buffer_printf(text, "%s%s=", field == format->items ? "" : " ", field->name);
                append_value(field, read_bytes(field, sample->raw), text);
        }
        return buffer_status(text);
}

int tracepoints_read_switch(Tracepoints *tracepoints, const PerfDataHeader *header,
                            const PerfDataSample *sample, PerfSwitch *ret) {
        const Format *format = find_format(tracepoints, header, sample);
        bool has_next = false;
        if (!format)
                return -ENOMEM;

        /* In a pid namespace, the sample's own id is the one that other records have. */
        *ret = (PerfSwitch){ .previous_tid = sample->origin.tid };
        ARRAY_FOREACH(field, format) {
                Bytes bytes = read_bytes(field, sample->raw);
                if (streq(field->name, "prev_state"))
                        ret->previous_exits = as_number(field, bytes) & STATE_DEAD_OR_ZOMBIE;
                else if (streq(field->name, "next_pid")) {
                        ret->next_tid = (uint32_t) as_number(field, bytes);
                        has_next = bytes.size > 0;
                }
        }
        return has_next;
}
