/* An unwind table's inside, and the way in for each source of rules. A source adds one layer, in address
 * order; the layer then goes over or under what the table has. */
#pragma once

#include "common/base/hash.h"
#include "common/base/interner.h"
#include "common/unwind/rows.h"
#include "common/unwind/unwind-table.h"

typedef struct RecentRule {
        uint32_t code_offset;
        uint32_t place; /* in the rules' bytes, plus one; 0 if the slot is empty */
} RecentRule;

struct UnwindTable {
        Architecture architecture;
        uint64_t start, end;          /* the addresses of the file's code; rows count from `start` */
        const BinaryRuntime *runtime; /* or NULL */
        Rows rows;
        Interner rules; /* a row holds the id plus one */
        Interner expressions;
        /* Samples pass the same few calls again and again, and a search of the rows misses the CPU's caches
         * several times. */
        RecentRule *recent;
        unsigned recent_bits;
};

/* Running out of memory is sticky. What exceeds a limit is left out. */
struct TableBuilder {
        UnwindTable *table;
        Abi abi;
        Rows layer;
        size_t ranges_offered;
        bool failed;
};

typedef enum Precedence {
        LAYER_FILLS_GAPS,
        LAYER_OVERRIDES,
} Precedence;

/* For code at the addresses from `start` to `end`. */
int table_builder_init(TableBuilder *builder, Architecture architecture, uint64_t start, uint64_t end);
void table_builder_deinit(TableBuilder *builder);
void table_builder_add(TableBuilder *builder, uint64_t start, uint64_t end, const FrameRule *rule);
void table_builder_end_layer(TableBuilder *builder, Precedence precedence);

/* Hands the table over. */
int table_builder_finish(TableBuilder *builder, UnwindTable **ret);

/* Returns the expression's id, or a negative error. */
int32_t table_builder_add_expression(TableBuilder *builder, Bytes expression);

/* For a table that is built, and for one thread at a time. */
static inline const FrameRule *unwind_table_find(const UnwindTable *table, uint64_t address) {
        uint64_t offset = address - table->start;
        RecentRule *recent = &table->recent[hash_u64(offset, 0) >> (64 - table->recent_bits)];

        if (recent->code_offset != offset || recent->place == 0) {
                uint32_t rule = rows_find(&table->rows, offset);
                if (rule == NO_RULE)
                        return NULL;
                *recent = (RecentRule){ .code_offset = (uint32_t) offset,
                                        .place = (uint32_t) table->rules.keys.items[rule - 1].offset + 1 };
        }
        return (const void *) (table->rules.bytes.data + recent->place - 1);
}
