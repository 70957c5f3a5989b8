#include "common/unwind/table-builder.h"

/* Large programs have about a thousand rules. These limits keep a hostile file's under 12 MiB. */
#define MAX_RULE_BYTES (4 * MIB)
#define MAX_EXPRESSIONS 8192
#define MAX_EXPRESSION_BYTES 128
/* Ranges that add no row still cost time. */
#define MAX_RANGES (32 * MIB)
/* The recent rules take from 1 to 32 KiB, and at most an eighth as much as many rows do. */
#define MIN_RECENT_BITS 7
#define MAX_RECENT_BITS 12
#define ROWS_PER_RECENT_RULE 32

int table_builder_init(TableBuilder *builder, Architecture architecture, uint64_t start, uint64_t end) {
        *builder = (TableBuilder){ .table = malloc(sizeof *builder->table), .abi = abi_of(architecture) };
        if (!builder->table)
                return -ENOMEM;

        *builder->table = (UnwindTable){ .architecture = architecture, .start = start, .end = end };
        return 0;
}

void table_builder_deinit(TableBuilder *builder) {
        unwind_table_free(TAKE_PTR(builder->table));
        unwind_rows_deinit(&builder->layer);
}

static int intern(TableBuilder *builder, Interner *interner, Bytes key, bool is_full) {
        uint32_t id;

        if (is_full)
                return interner_find(interner, key.data, key.size, &id) ? (int) id : -E2BIG;
        if (interner_put(interner, key.data, key.size, &id) >= 0)
                return (int) id;
        builder->failed = true;
        return -ENOMEM;
}

void table_builder_add(TableBuilder *builder, uint64_t start, uint64_t end, const FrameRule *rule) {
        UnwindTable *table = builder->table;

        start = MAX(start, table->start);
        end = MIN(end, table->end);
        if (start >= end || ++builder->ranges_offered > MAX_RANGES)
                return;

        Bytes key = { (const void *) rule,
                      offsetof(FrameRule, saved) + rule->saved_count * sizeof *rule->saved };
        int id = intern(builder, &table->rules, key, table->rules.bytes.size >= MAX_RULE_BYTES);
        RowRange range = { .start = (uint32_t) (start - table->start),
                           .end = (uint32_t) (end - table->start),
                           .rule = (uint32_t) id + 1 };
        if (id >= 0 && rows_append(&builder->layer, range) == -ENOMEM)
                builder->failed = true;
}

void table_builder_end_layer(TableBuilder *builder, Precedence precedence) {
        Rows *rows = &builder->table->rows, *layer = &builder->layer;

        if (builder->failed)
                return;
        if ((precedence == LAYER_OVERRIDES ? rows_merge(layer, rows, rows) : rows_merge(rows, layer, rows)) <
            0)
                builder->failed = true;
}

static int make_room_for_recent_rules(UnwindTable *table) {
        table->recent_bits = MIN_RECENT_BITS;
        while (table->recent_bits < MAX_RECENT_BITS &&
               (size_t) ROWS_PER_RECENT_RULE << table->recent_bits < table->rows.rows.count)
                table->recent_bits++;
        table->recent = calloc((size_t) 1 << table->recent_bits, sizeof *table->recent);
        return table->recent ? 0 : -ENOMEM;
}

int table_builder_finish(TableBuilder *builder, UnwindTable **ret) {
        if (builder->failed || make_room_for_recent_rules(builder->table) < 0)
                return -ENOMEM;

        rows_freeze(&builder->table->rows);
        interner_freeze(&builder->table->rules);
        *ret = TAKE_PTR(builder->table);
        return 0;
}

int32_t table_builder_add_expression(TableBuilder *builder, Bytes expression) {
        Interner *expressions = &builder->table->expressions;

        if (expression.size > MAX_EXPRESSION_BYTES)
                return -E2BIG;
        return intern(builder, expressions, expression, interner_count(expressions) >= MAX_EXPRESSIONS);
}
