#include "daemon/symbols/known-lines.h"

void known_lines_deinit(KnownLines *table) {
        interner_deinit(&table->texts);
        ARRAY_DEINIT(&table->frames);
        id_map_deinit(&table->chains);
}

int known_lines_put(KnownLines *table, uint64_t address, const LineChain *chain) {
        uint64_t first = table->frames.count;
        if (id_map_get_number(&table->chains, address) != 0)
                return 0;

        FOREACH_ARRAY(frame, chain->frames, chain->count) {
                KnownFrame kept = { .line = frame->line };
                if (interner_put(&table->texts, frame->function, strlen(frame->function), &kept.function) <
                            0 ||
                    interner_put(&table->texts, frame->file, strlen(frame->file), &kept.file) < 0 ||
                    ARRAY_APPEND(&table->frames, kept) < 0)
                        return -ENOMEM;
        }
        return id_map_put_number(&table->chains, address, (first + 1) << 32 | chain->count);
}

bool known_lines_get(const KnownLines *table, uint64_t address, LineChain *ret) {
        uint64_t place = id_map_get_number(&table->chains, address);

        ret->count = (uint32_t) place;
        for (size_t i = 0; i < ret->count; i++) {
                const KnownFrame *kept = &table->frames.items[(place >> 32) - 1 + i];
                ret->frames[i] = (SourceFrame){ .function = interner_get_text(&table->texts, kept->function),
                                                .file = interner_get_text(&table->texts, kept->file),
                                                .line = kept->line };
        }
        return place != 0;
}

size_t known_lines_memory_bytes(const KnownLines *table) {
        const Interner *texts = &table->texts;

        return texts->bytes.capacity + texts->keys.capacity * sizeof(InternerKey) +
               texts->slot_count * sizeof(uint32_t) + table->frames.capacity * sizeof(KnownFrame) +
               table->chains.capacity * sizeof(IdMapEntry);
}

bool line_chain_read(Cursor *reply, LineChain *ret) {
        for (ret->count = 0; cursor_remaining(reply) > 0 && ret->count < SOURCE_MAX_FRAMES; ret->count++) {
                SourceFrame *frame = &ret->frames[ret->count];
                frame->line = cursor_u32(reply);
                frame->function = cursor_string(reply);
                frame->file = cursor_string(reply);
        }
        return !reply->failed && cursor_remaining(reply) == 0;
}
