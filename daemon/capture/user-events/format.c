#include "daemon/capture/user-events/format.h"

#include <regex.h>
#include <traceevent/event-parse.h>

#include "common/nettrace/writer.h"
#include "daemon/capture/user-events/fields.h"

/* A location is a u32: the size in its upper half, the offset in its lower. */
#define LOCATION_SIZE_SHIFT 16
#define LOCATION_OFFSET_MASK 0xffffU
/* perf takes no larger event. */
#define MAX_EVENT_BYTES 8192

#define WORD "[A-Za-z_][A-Za-z0-9_]*"
#define BRACKETS "\\[]"
#define DECLARATION "(" WORD " ){1,3}" WORD "(" BRACKETS ")?|__data_loc (unsigned )?" WORD BRACKETS " " WORD
#define FIELD_LINE "\tfield:(" DECLARATION ");\toffset:[0-9]+;\tsize:[0-9]+;\tsigned:[01];\n"
#define WELL_FORMED "^name: event\nID: 1\nformat:\n(" FIELD_LINE ")+\n(" FIELD_LINE ")*\nprint fmt: \"\"\n$"

typedef struct Element {
        const char *type;
        uint8_t size_bytes;
        bool is_signed;
} Element;

DEFINE_CLEANUP(struct tep_handle *, tep_free)

void format_deinit(Format *format) {
        ARRAY_DEINIT(&format->fields);
        buffer_deinit(&format->field_list);
        buffer_deinit(&format->declaration);
}

/* The format's own "signed" is only whether the type starts with another letter than u. */
static const Element *find_element(const char *type) {
        static const Element elements[] = {
                { "s8", 1, true },  { "u8", 1 },  { "char", 1, true },  { "unsigned char", 1 },
                { "s16", 2, true }, { "u16", 2 }, { "short", 2, true }, { "unsigned short", 2 },
                { "s32", 4, true }, { "u32", 4 }, { "int", 4, true },   { "unsigned int", 4 },
                { "s64", 8, true }, { "u64", 8 },
        };
        Bytes name = { (const uint8_t *) type, strcspn(type, "[") };

        FOREACH_ARRAY(element, elements, ELEMENTSOF(elements))
                if (bytes_equal_text(name, element->type))
                        return element;
        return NULL;
}

static void declare(Format *format, const struct tep_format_field *parsed, const FormatField *field,
                    bool is_signed) {
        Buffer *list = &format->field_list;
        size_t begun = field_begin(list, bytes_of_text(parsed->name));
        NettraceType element = field_integer_type(field->element_bytes, is_signed);

        if (field->is_string)
                buffer_append_u8(list, NETTRACE_TYPE_UTF16_STRING);
        else if (field->placement == PLACEMENT_VALUE)
                buffer_append_u8(list, element);
        else if (field->placement == PLACEMENT_FIXED_ARRAY) {
                buffer_append(list, (uint8_t[]){ NETTRACE_TYPE_FIXED_ARRAY, element }, 2);
                buffer_append_u16(list, (uint16_t) (field->size_bytes / field->element_bytes));
        } else
                buffer_append(list, (uint8_t[]){ NETTRACE_TYPE_ARRAY, element }, 2);
        field_end(list, begun);
}

static void describe(Buffer *text, const struct tep_format_field *parsed, Placement placement) {
        const char *type = parsed->type;

        buffer_append_text(text, text->size > 0 ? "; " : "");
        if (placement != PLACEMENT_FIXED_ARRAY)
                buffer_printf(text, "%s %s", type, parsed->name);
        else if (startswith(type, "struct "))
                buffer_printf(text, "%s %s %d", type, parsed->name, parsed->size);
        else
                buffer_printf(text, "%.*s[%d] %s", (int) strcspn(type, "["), type, parsed->size,
                              parsed->name);
}

static int add_field(Format *format, const struct tep_format_field *parsed) {
        const char *data_loc = startswith(parsed->type, "__data_loc ");
        const char *rel_loc = startswith(parsed->type, "__rel_loc ");
        const Element *element = find_element(data_loc ?: rel_loc ?: parsed->type);

        if (parsed->offset < FORMAT_COMMON_BYTES || parsed->size <= 0 || parsed->size > MAX_EVENT_BYTES ||
            parsed->offset > MAX_EVENT_BYTES)
                return -EBADMSG;

        /* What is not known, such as a struct, is its bytes. */
        FormatField field = {
                .placement = data_loc  ? PLACEMENT_DATA_LOC
                             : rel_loc ? PLACEMENT_REL_LOC
                                       : PLACEMENT_FIXED_ARRAY,
                .offset = (uint32_t) parsed->offset - FORMAT_COMMON_BYTES,
                .size_bytes = (uint32_t) parsed->size,
                .element_bytes = element ? element->size_bytes : 1,
        };
        if (field.size_bytes % field.element_bytes != 0 && field.placement == PLACEMENT_FIXED_ARRAY)
                return -EBADMSG;
        if (field.placement == PLACEMENT_FIXED_ARRAY && element && field.size_bytes == element->size_bytes &&
            !(parsed->flags & TEP_FIELD_IS_ARRAY))
                field.placement = PLACEMENT_VALUE;
        field.is_string = element && streq(element->type, "char") && field.placement != PLACEMENT_VALUE;

        declare(format, parsed, &field, element && element->is_signed);
        describe(&format->declaration, parsed, field.placement);
        return ARRAY_APPEND(&format->fields, field);
}

static int check_form(const char *text) {
        regex_t pattern;
        if (regcomp(&pattern, WELL_FORMED, REG_EXTENDED | REG_NOSUB) != 0)
                return -ENOMEM;

        int r = regexec(&pattern, text, 0, NULL, 0) == 0 ? 0 : -EBADMSG;
        regfree(&pattern);
        return r;
}

/* For an array's length the kernel prints memory that it never set. The field's size is right. */
static void append_without_lengths(Buffer *out, const char *start, const char *end) {
        for (const char *c = start; c < end; c++) {
                buffer_append_u8(out, (uint8_t) *c);
                if (*c == '[')
                        c += strspn(c + 1, "-0123456789");
        }
}

/* The kernel prints whatever names a program chose, and libtraceevent leaks memory on a line that it cannot
 * parse. So it gets the fields alone, and only well-formed ones. It would also refuse a multi-format name. */
static int isolate_fields(const char *text, Buffer *isolated) {
        const char *start = strstr(text, "\nformat:\n"), *end = start ? strstr(start, "\nprint fmt:") : NULL;
        if (!end)
                return -EBADMSG;

        buffer_append_text(isolated, "name: event\nID: 1");
        append_without_lengths(isolated, start, end);
        buffer_append_text(isolated, "\nprint fmt: \"\"\n");
        return buffer_text(isolated) ? check_form((const char *) isolated->data) : -ENOMEM;
}

int format_init(Format *format, const char *text) {
        _cleanup_(buffer_deinit) Buffer isolated = { 0 };
        _cleanup_(tep_freep) struct tep_handle *parser = tep_alloc();
        struct tep_event *event = NULL;

        *format = (Format){ 0 };
        int r = parser ? isolate_fields(text, &isolated) : -ENOMEM;
        if (r < 0)
                return r;

        tep_set_loglevel(TEP_LOG_NONE);
        if (tep_parse_format(parser, &event, (const char *) isolated.data, isolated.size, "user_events") != 0)
                return -EBADMSG;

        buffer_append_u16(&format->field_list, (uint16_t) event->format.nr_fields);
        for (const struct tep_format_field *field = event->format.fields; field; field = field->next) {
                r = add_field(format, field);
                if (r < 0)
                        return r;
        }
        return buffer_text(&format->declaration) ? buffer_status(&format->field_list) : -ENOMEM;
}

/* Leaves the cursor failed if the field's bytes are not all there. */
static Bytes locate(const FormatField *field, Cursor *written) {
        cursor_seek(written, field->offset);
        if (field->placement != PLACEMENT_DATA_LOC && field->placement != PLACEMENT_REL_LOC)
                return cursor_bytes(written, field->size_bytes);

        uint32_t location = cursor_u32(written);
        uint64_t offset = location & LOCATION_OFFSET_MASK, size = location >> LOCATION_SIZE_SHIFT;
        if (size > 0)
                cursor_seek(written, field->placement == PLACEMENT_REL_LOC ? cursor_offset(written) + offset
                                                                           : offset - FORMAT_COMMON_BYTES);
        return cursor_bytes(written, size);
}

int format_translate(const Format *format, Bytes written, Buffer *payload) {
        Cursor cursor = cursor_make(written.data, written.size, 0);

        ARRAY_FOREACH(field, &format->fields) {
                Bytes bytes = locate(field, &cursor);

                if (field->is_string)
                        value_append_string(payload, bytes, 1);
                else if (field->placement == PLACEMENT_VALUE || field->placement == PLACEMENT_FIXED_ARRAY)
                        buffer_append(payload, bytes.data, bytes.size);
                else
                        value_append_array(payload, bytes, field->element_bytes);

                /* Locations may overlap, and so make more than was written. */
                if (cursor.failed ||
                    payload->size > MIN(4 * written.size + KIB, (size_t) NETTRACE_MAX_PAYLOAD_BYTES))
                        return -EBADMSG;
        }
        return buffer_status(payload);
}
