#include "convert/write/base/record-view.h"

#include "common/base/text.h"

void record_stack_append(Frames *frames, const Catalog *catalog, uint32_t stack, Notation notation,
                         Buffer *out) {
        bool json = notation == NOTATION_JSON;

        if (frames_name_stack(frames, catalog, stack) < 0) {
                out->failed = true;
                return;
        }
        for (size_t i = frames->stack.count; i-- > 0;) {
                buffer_append_text(out, !json ? "\n    " : i + 1 == frames->stack.count ? "[" : ",");
                (json ? text_append_json : text_append_printable)(
                        out, interner_get(&frames->names, frames->stack.items[i].frame));
        }
        buffer_append_text(out, json ? "]" : "");
}
