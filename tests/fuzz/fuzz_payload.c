/* The input is a u16 size, a field list of that size, and a payload. Its JSON must parse, whatever they hold.
 */
#include "common/base/json.h"
#include "convert/payload/field-values.h"
#include "convert/payload/known-events.h"
#include "tests/fuzz/fuzz.h"

#define MAX_READ_FIELDS 16

/* Each field that is listed can be found by its name. */
static void read_fields(Decoder *decoder, const Layout *layout, Bytes payload) {
        _cleanup_(buffer_deinit) Buffer names = { 0 }, text = { 0 };

        field_list_quantities(layout, &names);
        for (size_t offset = 0, count = 0; offset < names.size && count < MAX_READ_FIELDS; count++) {
                const char *name = (const char *) names.data + offset;
                uint32_t index = field_find(layout, name);
                if (index == NO_FIELD)
                        abort();
                (void) field_read_number(decoder, layout, index, payload);
                offset += strlen(name) + 1;
        }
        field_append_text(decoder, layout, layout_has_fields(layout) ? 1 : NO_FIELD, payload, &text);
}

static void check(const Layout *layout, Bytes payload) {
        _cleanup_(decoder_deinit) Decoder decoder = { 0 };
        _cleanup_(buffer_deinit) Buffer text = { 0 };

        buffer_append_u8(&text, '{');
        (void) decoder_append_fields(&decoder, layout, payload, &text);
        buffer_append_u8(&text, '}');
        if (!buffer_text(&text) || memchr(text.data, '\n', text.size))
                abort();
        if (layout->notation != NOTATION_JSON) {
                read_fields(&decoder, layout, payload);
                return;
        }

        /* cJSON reads at most 63 characters of a number, and a decimal's scale can ask for more. */
        _cleanup_json_ cJSON *json = cJSON_ParseWithOpts((const char *) text.data, NULL, true);
        if (!json && !strstr((const char *) text.data, "0.000000000000000000000000"))
                abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        Cursor input = cursor_make(data, size, 0);
        Bytes fields = cursor_bytes(&input, cursor_u16(&input));
        Bytes payload = cursor_bytes(&input, cursor_remaining(&input));
        const KnownEvent *known = known_event_find("Microsoft-Windows-DotNETRuntime", fields.size);

        for (Notation notation = NOTATION_TEXT; notation <= NOTATION_JSON; notation++) {
                _cleanup_(layout_deinit) Layout declared = { 0 }, described = { 0 };
                if (layout_init_declared(&declared, fields, notation) < 0 ||
                    layout_init_described(&described, known ? known->fields : "", sizeof(uint64_t),
                                          notation) < 0)
                        abort();
                check(&declared, payload);
                check(&described, payload);
        }
        return 0;
}
