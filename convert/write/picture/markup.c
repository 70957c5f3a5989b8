#include "convert/write/picture/markup.h"

#include "common/base/text.h"

/* U+FFFE and U+FFFF. All else that XML forbids is not printable. */
static bool starts_with_noncharacter(const uint8_t *text, size_t size) {
        return size >= 3 && text[0] == 0xef && text[1] == 0xbf && (text[2] | 1) == 0xbf;
}

static const char *entity_of(uint8_t byte) {
        return byte == '<'   ? "&lt;"
               : byte == '>' ? "&gt;"
               : byte == '&' ? "&amp;"
               : byte == '"' ? "&quot;"
                             : NULL;
}

static void append(Buffer *out, Bytes text, bool with_entities) {
        size_t done = 0;

        for (size_t at = 0; at < text.size; at++) {
                const char *entity = with_entities ? entity_of(text.data[at]) : NULL;
                if (!entity && !starts_with_noncharacter(text.data + at, text.size - at))
                        continue;

                text_append_printable(out, (Bytes){ text.data + done, at - done });
                if (entity)
                        buffer_append_text(out, entity);
                else {
                        at += 2;
                        buffer_printf(out, "\\xef\\xbf\\x%02x", text.data[at]);
                }
                done = at + 1;
        }
        if (done < text.size)
                text_append_printable(out, (Bytes){ text.data + done, text.size - done });
}

void markup_append_visible(Buffer *out, Bytes text) {
        append(out, text, false);
}

void markup_append(Buffer *out, Bytes text) {
        append(out, text, true);
}
