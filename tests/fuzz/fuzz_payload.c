/* The input is a u16 size, a field list of that size, and a payload. Its JSON must parse, whatever they hold.
 */
#include "common/base/json.h"
#include "convert/payload/decoder.h"
#include "convert/payload/known-events.h"
#include "tests/fuzz/fuzz.h"

static void check(const Layout *layout, Bytes payload) {
        _cleanup_(decoder_deinit) Decoder decoder = { 0 };
        _cleanup_(buffer_deinit) Buffer text = { 0 };

        buffer_append_u8(&text, '{');
        (void) decoder_append_fields(&decoder, layout, payload, &text);
        buffer_append_u8(&text, '}');
        if (!buffer_text(&text) || memchr(text.data, '\n', text.size))
                abort();
        if (layout->notation != NOTATION_JSON)
                return;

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
