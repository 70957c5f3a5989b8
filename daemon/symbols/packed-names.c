#include "daemon/symbols/packed-names.h"

#include "common/base/zstd-contexts.h"

/* The C library's names are less, and are asked for the most. */
#define MIN_PACKED_BYTES (128 * KIB)
/* A block of this size is unpacked in some microseconds. The name that fills it may be of any length. */
#define FULL_BLOCK_BYTES (8 * KIB)
#define LEVEL 1
/* The pieces of a function each get a copy of its name, which a crafted file could make much of. */
#define MAX_GROWTH 2

_Static_assert(FULL_BLOCK_BYTES + SYMBOL_MAX_NAME_BYTES < NAME_BLOCK_BYTES, "a name lies in one block");

void packed_names_deinit(PackedNames *packed) {
        buffer_deinit(&packed->bytes);
        ARRAY_DEINIT(&packed->block_ends);
}

static bool is_worth_packing(const CodeSymbolTable *table) {
        if (table->names.size < MIN_PACKED_BYTES)
                return false;

        size_t total_bytes = 0;
        ARRAY_FOREACH(symbol, &table->symbols)
                total_bytes += strlen(symbol_table_name(table, symbol)) + 1;
        return total_bytes <= MAX_GROWTH * table->names.size;
}

static int add_block(PackedNames *packed, ZSTD_CCtx *context, const NameBlock *block, size_t size) {
        size_t room_bytes = ZSTD_compressBound(size);
        uint8_t *room = buffer_reserve(&packed->bytes, room_bytes);
        if (!room)
                return -ENOMEM;

        size_t packed_bytes = ZSTD_compressCCtx(context, room, room_bytes, block->text, size, LEVEL);
        if (ZSTD_isError(packed_bytes))
                return -ENOMEM;
        packed->bytes.size += packed_bytes;
        return ARRAY_APPEND(&packed->block_ends, packed->bytes.size);
}

/* In order of address, since neighbours have much of their names in common. */
int packed_names_take(PackedNames *packed, CodeSymbolTable *table) {
        if (!is_worth_packing(table)) {
                symbol_table_trim_names(table);
                return 0;
        }

        _cleanup_(ZSTD_freeCCtxp) ZSTD_CCtx *context = ZSTD_createCCtx();
        NameBlock block;
        size_t used_bytes = 0;
        if (!context)
                return -ENOMEM;

        ARRAY_FOREACH(symbol, &table->symbols) {
                const char *name = symbol_table_name(table, symbol);
                size_t size = strlen(name) + 1;

                memcpy(block.text + used_bytes, name, size);
                symbol->name_offset = (uint32_t) (packed->block_ends.count * NAME_BLOCK_BYTES + used_bytes);
                used_bytes += size;
                if ((used_bytes >= FULL_BLOCK_BYTES || symbol + 1 == symbol_end) &&
                    add_block(packed, context, &block, TAKE_GENERIC(used_bytes, 0)) < 0)
                        return -ENOMEM;
        }
        buffer_deinit(&table->names);
        array_shrink(&packed->bytes.data, &packed->bytes.capacity, packed->bytes.size, 1);
        return 0;
}

const char *packed_names_get(const PackedNames *packed, const CodeSymbol *symbol, NameBlock *room) {
        size_t index = symbol->name_offset / NAME_BLOCK_BYTES;
        size_t start = index > 0 ? packed->block_ends.items[index - 1] : 0,
               end = packed->block_ends.items[index];
        if (ZSTD_isError(
                    ZSTD_decompress(room->text, sizeof room->text, packed->bytes.data + start, end - start)))
                return "";
        return room->text + symbol->name_offset % NAME_BLOCK_BYTES;
}

size_t packed_names_memory_bytes(const PackedNames *packed) {
        return packed->bytes.capacity + packed->block_ends.capacity * sizeof *packed->block_ends.items;
}
