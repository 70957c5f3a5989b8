#include "daemon/runtimes/interpreters/function-table.h"

#include "common/base/hash.h"

/* A map is on average half full. */
#define ENTRY_BYTES (2 * sizeof(IdMapEntry))

static const InterpretedFunction undescribed;

Description description_read(Cursor *cursor) {
        struct description sent;
        Description description;

        cursor_copy(cursor, &sent, sizeof sent);
        memcpy(description.numbers, sent.numbers, sizeof sent.numbers);
        for (size_t i = 0; i < DESCRIPTION_PIECES; i++) {
                description.pieces[i] = cursor_bytes(cursor, sent.pieces[i].size);
                cursor_skip(cursor, padded_piece_bytes(sent.pieces[i].size) - sent.pieces[i].size);
        }
        return description;
}

size_t description_bytes(const Description *description) {
        size_t bytes = 0;

        FOREACH_ARRAY(piece, description->pieces, DESCRIPTION_PIECES)
                bytes += padded_piece_bytes(piece->size);
        return bytes;
}

static size_t memory_bytes(const Description *description) {
        return sizeof(InterpretedFunction) + ENTRY_BYTES + description_bytes(description);
}

static void refund(SourceHost *host, size_t bytes) {
        memory_budget_charge(host->options.budget, MEMORY_CODE_NAMES, -(ssize_t) bytes);
}

static void release(SourceHost *host, InterpretedFunction *function) {
        if (function == &undescribed || --function->references > 0)
                return;
        id_map_remove(&host->functions, function->id);
        refund(host, memory_bytes(&function->description));
        free(function);
}

void function_table_age(FunctionTable *table, SourceHost *host) {
        ID_MAP_FOREACH(entry, &table->older)
                release(host, entry->pointer);
        refund(host, table->older.count * ENTRY_BYTES);
        id_map_deinit(&table->older);
        *table = (FunctionTable){ .older = table->newer, .older_bytes = table->newer_bytes };
}

void function_table_deinit(FunctionTable *table, SourceHost *host) {
        function_table_age(table, host);
        function_table_age(table, host);
}

static uint64_t hash_of(enum interpreter_kind kind, const Description *description) {
        uint64_t hash = hash_bytes(description->numbers, sizeof description->numbers, hash_seed() + kind);

        FOREACH_ARRAY(piece, description->pieces, DESCRIPTION_PIECES)
                hash = hash_bytes(piece->data, piece->size, hash_u64(piece->size, hash));
        return hash ?: 1;
}

static InterpretedFunction *function_new(uint64_t id, const Description *description) {
        InterpretedFunction *function = malloc(sizeof *function + description_bytes(description));
        if (!function)
                return NULL;

        *function = (InterpretedFunction){ .id = id, .description = *description };
        uint8_t *room = function->bytes;
        FOREACH_ARRAY(piece, function->description.pieces, DESCRIPTION_PIECES) {
                piece->data = piece->size > 0 ? memcpy(room, piece->data, piece->size) : room;
                room += padded_piece_bytes(piece->size);
        }
        return function;
}

/* Gives a new reference; NULL if there is no room. */
static InterpretedFunction *share(SourceHost *host, uint64_t id, const Description *description) {
        InterpretedFunction *function = id_map_get(&host->functions, id);

        if (!function) {
                if (!memory_budget_take(host->options.budget, MEMORY_CODE_NAMES, memory_bytes(description)))
                        return NULL;
                function = function_new(id, description);
                if (!function || id_map_put(&host->functions, id, function) < 0) {
                        refund(host, memory_bytes(description));
                        free(function);
                        return NULL;
                }
        }
        function->references++;
        return function;
}

int function_table_put(FunctionTable *table, SourceHost *host, uint64_t identity, enum interpreter_kind kind,
                       const Description *description) {
        if (id_map_get(&table->newer, identity))
                return 0;
        if (!memory_budget_take(host->options.budget, MEMORY_CODE_NAMES, ENTRY_BYTES))
                return -ENOBUFS;

        InterpretedFunction *function = description ? share(host, hash_of(kind, description), description)
                                                    : (InterpretedFunction *) &undescribed;
        if (!function || id_map_put(&table->newer, identity, function) < 0) {
                if (function)
                        release(host, function);
                refund(host, ENTRY_BYTES);
                return -ENOBUFS;
        }
        table->newer_bytes += ENTRY_BYTES + (description ? memory_bytes(description) : 0);
        return 0;
}

const InterpretedFunction *function_table_get(const FunctionTable *table, uint64_t identity) {
        return id_map_get(&table->newer, identity) ?: id_map_get(&table->older, identity);
}
