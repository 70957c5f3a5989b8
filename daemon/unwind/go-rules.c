#include "daemon/unwind/go-rules.h"

#define WORD_BYTES 8
#define OLD_RECORD_BYTES 40
/* Functions may share runs of values; this bounds the work, against the table's size. */
#define MAX_SHARING 8

enum {
        FLAG_TOP_FRAME = 1,
        FLAG_WRITES_SP = 2
};

typedef struct Function {
        uint64_t start, end;
        Cursor name, stack_changes;
        uint8_t flags;
} Function;

static Cursor at(Cursor cursor, uint64_t position) {
        cursor_seek(&cursor, position);
        return cursor;
}

static bool is_named(const Function *function, const char *name) {
        Cursor cursor = function->name;
        return bytes_equal_text(cursor_bytes(&cursor, strlen(name)), name) && cursor_u8(&cursor) == 0;
}

/* mcall and morestack leave the goroutine for good, and start the thread's system stack afresh. */
static RuleKind kind_of(const Function *function) {
        if (function->flags & FLAG_TOP_FRAME || is_named(function, "runtime.mcall") ||
            is_named(function, "runtime.morestack"))
                return RULE_ENTRY;
        return function->flags & FLAG_WRITES_SP ? RULE_STACK_SWITCH : RULE_INFERRED;
}

/* The frame record is at the top of the frame on x86-64, and around the stack pointer on aarch64. */
static void describe_frame(const TableBuilder *builder, int32_t frame_bytes, FrameRule *rule) {
        bool is_aarch64 = builder->table->architecture == ARCHITECTURE_AARCH64;
        int32_t link_offset = is_aarch64 ? -frame_bytes : -WORD_BYTES;

        rule->cfa_offset = frame_bytes + (is_aarch64 ? 0 : WORD_BYTES);
        rule->has_frame_record = frame_bytes > 0;
        if (frame_bytes > 0)
                frame_rule_save(rule, builder->abi.fp, link_offset - WORD_BYTES);
        if (frame_bytes > 0 || !is_aarch64)
                frame_rule_save(rule, builder->abi.return_register, link_offset);
}

/* The changes are pairs: a zigzag-coded step of the frame's size, which starts at -1, and a run of code. */
static void add_function(const GoTable *go, const Function *function, TableBuilder *builder, size_t *budget) {
        Cursor rest = function->stack_changes;
        Cursor changes = cursor_split(&rest, MIN(cursor_remaining(&rest), *budget));
        RuleKind kind = kind_of(function);
        uint32_t frame_bytes = UINT32_MAX;

        for (uint64_t address = function->start; address < function->end;) {
                uint32_t step = (uint32_t) cursor_uleb(&changes);
                uint64_t size = (uint64_t) (uint32_t) cursor_uleb(&changes) * go->instruction_bytes;
                frame_bytes += -(step & 1) ^ step >> 1;
                if (changes.failed || step == 0 || frame_bytes > INT32_MAX / 2)
                        break;

                FrameRule rule;
                frame_rule_init(&rule, kind, &builder->abi, 0);
                if (kind == RULE_INFERRED)
                        describe_frame(builder, (int32_t) frame_bytes, &rule);
                table_builder_add(builder, address, MIN(address + size, function->end), &rule);
                address += size;
        }
        *budget -= changes.position;
}

/* Go 1.20 put a line number where a record used to end. The last byte, once a count, is then always zero. */
static bool has_start_lines(const GoTable *go) {
        Cursor entries = go->functions;

        for (uint64_t i = 0; i < go->function_count; i++) {
                cursor_skip(&entries, sizeof(uint32_t));
                Cursor last_byte = at(go->functions, (uint64_t) cursor_u32(&entries) + OLD_RECORD_BYTES - 1);
                if (cursor_u8(&last_byte) != 0)
                        return false;
        }
        return true;
}

void go_rules_add(const GoTable *go, TableBuilder *builder) {
        size_t budget = MAX_SHARING * go->pc_values.size;
        Cursor entries = go->functions;

        /* Older tables do not say which functions switch stacks. */
        if (!go->relative)
                return;

        size_t skipped_fields = has_start_lines(go) ? 5 : 4;
        uint64_t start = go->text_start + cursor_u32(&entries);
        for (uint64_t i = 0; i < go->function_count && !entries.failed; i++) {
                Cursor record = at(go->functions, cursor_u32(&entries));
                Function function = { .start = start, .end = go->text_start + cursor_u32(&entries) };
                start = function.end;

                cursor_skip(&record, sizeof(uint32_t)); /* the entry */
                function.name = at(go->names, cursor_u32(&record));
                cursor_skip(&record, 2 * sizeof(uint32_t)); /* arguments, deferred return */
                uint32_t stack_changes = cursor_u32(&record);
                function.stack_changes = at(go->pc_values, stack_changes);
                /* Files, lines, the count of other tables, the unit, maybe the first line, and an id. */
                cursor_skip(&record, skipped_fields * sizeof(uint32_t) + 1);
                function.flags = cursor_u8(&record);
                if (!record.failed && stack_changes != 0)
                        add_function(go, &function, builder, &budget);
        }
}
