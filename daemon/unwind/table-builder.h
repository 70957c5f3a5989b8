/* An unwind table's inside, and the way in for each source of rules. A source adds one layer, in address
 * order; the layer then goes over or under what the table has. */
#pragma once

#include "common/base/interner.h"
#include "daemon/unwind/frame-rule.h"
#include "daemon/unwind/rows.h"
#include "daemon/unwind/unwind-table.h"

struct UnwindTable {
        Architecture architecture;
        uint64_t start, end; /* the addresses of the file's code; rows count from `start` */
        Rows rows;
        Interner rules; /* a row holds the id plus one */
        Interner expressions;
};

/* Running out of memory is sticky. What exceeds a limit is left out. */
typedef struct TableBuilder {
        UnwindTable *table;
        Abi abi;
        Rows layer;
        size_t ranges_offered;
        bool failed;
} TableBuilder;

typedef enum Precedence {
        LAYER_FILLS_GAPS,
        LAYER_OVERRIDES,
} Precedence;

void table_builder_deinit(TableBuilder *builder);
void table_builder_add(TableBuilder *builder, uint64_t start, uint64_t end, const FrameRule *rule);
void table_builder_end_layer(TableBuilder *builder, Precedence precedence);

/* Returns the expression's id, or a negative error. */
int32_t table_builder_add_expression(TableBuilder *builder, Bytes expression);

static inline const FrameRule *unwind_table_find(const UnwindTable *table, uint64_t address) {
        uint32_t rule = rows_find(&table->rows, address - table->start);
        return rule != NO_RULE ? (const void *) interner_get(&table->rules, rule - 1).data : NULL;
}
