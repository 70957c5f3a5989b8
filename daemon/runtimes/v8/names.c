/* Makes the names of V8's functions and files. */
#include <ctype.h>

#include "common/base/text.h"
#include "daemon/runtimes/v8/v8.h"

#define ANONYMOUS "(anonymous)"
#define TEXT_SCHEME "data:" /* the URL is the script itself */
#define WASM_SCHEME "wasm://"
#define NAME_PARTS (V8_PIECE_LAST_NAME - V8_PIECE_NAME + 1)

enum {
        HIGH_SURROGATE = 0xd800,
        LOW_SURROGATE = 0xdc00,
        SURROGATE_BITS = 10,
        FIRST_OF_PAIRS = 0x10000,
};

static void append_character(Buffer *text, uint32_t character) {
        static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
        int more = (character >= 0x80) + (character >= 0x800) + (character >= FIRST_OF_PAIRS);

        buffer_append_u8(text, (uint8_t) (leads[more] | character >> 6 * more));
        while (more-- > 0)
                buffer_append_u8(text, 0x80 | (character >> 6 * more & 0x3f));
}

static void append_piece(Buffer *text, const Description *description, unsigned piece) {
        Cursor units = cursor_make(description->pieces[piece].data, description->pieces[piece].size, 0);
        bool is_wide = description->numbers[V8_NUMBER_WIDE_PIECES] >> piece & 1;
        size_t ascii_bytes = 0;

        while (!is_wide && ascii_bytes < units.size && units.data[ascii_bytes] < 0x80)
                ascii_bytes++;
        buffer_append(text, units.data, ascii_bytes);
        cursor_skip(&units, ascii_bytes);
        while (cursor_remaining(&units) > 0) {
                uint32_t character = is_wide ? cursor_u16(&units) : cursor_u8(&units);
                if (character - HIGH_SURROGATE < 1 << SURROGATE_BITS)
                        character = FIRST_OF_PAIRS + ((character - HIGH_SURROGATE) << SURROGATE_BITS) +
                                    cursor_u16(&units) % (1 << SURROGATE_BITS);
                append_character(text, character);
        }
}

/* Whether V8 has joined the parts yet must make no difference. */
static void append_name(Buffer *name, const Description *description) {
        for (unsigned piece = V8_PIECE_NAME; piece <= V8_PIECE_LAST_NAME; piece++) {
                const Bytes part = description->pieces[piece];
                if (name->size > 0 && part.size > 0 && part.data[0] != '.')
                        buffer_append_u8(name, '.');
                append_piece(name, description, piece);
        }
        for (size_t i = name->size, dots = 0; i > 0; i--)
                if (name->data[i - 1] == '.' && ++dots == NAME_PARTS) {
                        buffer_consume(name, i);
                        return;
                }
}

static void append_unescaped(Buffer *text, const char *escaped) {
        for (const char *at = escaped; *at; at++) {
                bool is_escape = *at == '%' && isxdigit((uint8_t) at[1]) && isxdigit((uint8_t) at[2]);
                buffer_append_u8(text, is_escape ? (uint8_t) strtoul((char[]){ at[1], at[2], 0 }, NULL, 16)
                                                 : (uint8_t) *at);
                at += is_escape ? 2 : 0;
        }
}

/* An ES module is known by a URL. Only its host and path are kept, since the rest may be secret. */
static void append_file(Buffer *file, const Description *description) {
        _cleanup_(buffer_deinit) Buffer name = { 0 };

        append_piece(&name, description, V8_PIECE_FILE);
        char *text = buffer_text(&name);
        if (!text || !text[0] || startswith(text, TEXT_SCHEME)) {
                buffer_append_text(file, "(eval)");
                return;
        }

        char *host = strstr(text, "://");
        if (!host) {
                buffer_append_text(file, text);
                return;
        }
        host += strlen("://");
        host[strcspn(host, "?#")] = 0;

        const char *user_end = memrchr(host, '@', strcspn(host, "/"));
        append_unescaped(file, user_end ? user_end + 1 : host);
}

bool v8_is_glue(const Description *description) {
        const Bytes file = description->pieces[V8_PIECE_FILE];

        if (description->numbers[V8_NUMBER_KIND] == V8_FUNCTION_BUILT_IN)
                return description->pieces[V8_PIECE_LAST_NAME].size == 0;
        return file.size >= strlen(WASM_SCHEME) && memcmp(file.data, WASM_SCHEME, strlen(WASM_SCHEME)) == 0;
}

bool v8_name(const Description *description, Buffer *function, Buffer *file) {
        uint64_t kind = description->numbers[V8_NUMBER_KIND];

        append_name(function, description);
        switch (kind) {
        case V8_FUNCTION_WASM:
                buffer_append_text(function, "(WebAssembly)");
                return true;
        case V8_FUNCTION_BUILT_IN:
                buffer_append_text(function, function->size > 0 ? "" : ANONYMOUS);
                return true;
        case V8_FUNCTION_ANONYMOUS:
                buffer_append_text(function, function->size > 0 ? "." ANONYMOUS : ANONYMOUS);
                break;
        case V8_FUNCTION_TOP_LEVEL:
                buffer_append_text(function, "(top level)");
                break;
        case V8_FUNCTION_NAMED:
                break;
        default:
                return false;
        }
        append_file(file, description);
        return true;
}
