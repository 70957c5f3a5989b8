/* The input is a tracepoint's format file, a NUL, and what was written to it. Whatever they hold, the event
 * that comes of them must fit its own description. */
#include "convert/payload/decoder.h"
#include "daemon/capture/user-events/tracepoint.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(tracepoint_deinit) Tracepoint tracepoint = { 0 };
        _cleanup_(translator_deinit) Translator translator = { 0 };
        _cleanup_(layout_deinit) Layout layout = { 0 };
        _cleanup_(decoder_deinit) Decoder decoder = { 0 };
        _cleanup_(buffer_deinit) Buffer text = { 0 };
        Cursor input = cursor_make(data, MIN(size, 8 * KIB), 0);
        const char *format = cursor_string(&input);
        DecodedEvent event;

        if (tracepoint_init(&tracepoint, "user_events/Shop_L4K1", format) < 0 ||
            tracepoint_translate(&tracepoint, &translator, cursor_bytes(&input, cursor_remaining(&input)),
                                 &event) < 0 ||
            layout_init_declared(&layout, event.type->description.encoded_fields, NOTATION_JSON) < 0)
                abort();

        Decoded decoded = decoder_append_fields(&decoder, &layout, event.payload, &text);
        if ((decoded.problem && text.size < DECODER_BASE_TEXT_BYTES) || decoded.excess.size > 0)
                abort();
        return 0;
}
