#include "common/unwind/go-rules.h"

#include "common/elf/go-symbols.h"
#include "common/unwind/go-stacks.h"
#include "common/unwind/landmarks.h"

#define WORD_BYTES 8
/* Functions may share runs of values; this bounds the work, against the table's size. */
#define MAX_SHARING 8
/* At most this much code lies between the making of a frame and the setting of the frame pointer, and between
 * its restoring and the frame's end. */
#define X86_64_PROLOGUE_BYTES 10
#define AARCH64_PROLOGUE_BYTES 8
#define EPILOGUE_BYTES 4
/* The room in which a signal handler saves the link register, when it makes up a call on aarch64. */
#define INJECTED_CALL_BYTES 16

enum {
        FLAG_TOP_FRAME = 1,
        FLAG_WRITES_SP = 2
};

typedef struct Function {
        uint64_t start, end;
        Cursor name, stack_changes;
        uint8_t flags;
        RuleKind kind;
        bool is_injected;
} Function;

static Cursor at(Cursor cursor, uint64_t position) {
        cursor_seek(&cursor, position);
        return cursor;
}

static bool is_named(const Function *function, const char *name) {
        Cursor cursor = function->name;
        return bytes_equal_text(cursor_bytes(&cursor, strlen(name)), name) && cursor_u8(&cursor) == 0;
}

static RuleKind kind_of(const Function *function) {
        /* The flag tells these from the wrappers that have their names. */
        static const struct {
                const char *name;
                uint8_t flags;
                RuleKind kind;
        } known[] = {
                { "runtime.systemstack", FLAG_WRITES_SP, RULE_GO_SYSTEMSTACK },
                { "runtime.asmcgocall", FLAG_WRITES_SP, RULE_GO_C_CALL },
                { "runtime.cgocallback", FLAG_WRITES_SP, RULE_GO_CALLBACK },
                { "runtime.mcall", FLAG_WRITES_SP, RULE_GO_DEPARTURE },
                { "runtime.morestack", FLAG_WRITES_SP, RULE_GO_DEPARTURE },
                { "gogo", FLAG_WRITES_SP, RULE_GO_ARRIVAL },
                { "runtime.clone", FLAG_WRITES_SP, RULE_CLONE },
                { "runtime.schedule", 0, RULE_GO_SCHEDULER },
                { "runtime.execute", 0, RULE_GO_SCHEDULER },
                { "runtime.stopm", 0, RULE_GO_SCHEDULER },
                { "runtime.stoplockedm", 0, RULE_GO_SCHEDULER },
                { "runtime.coroswitch_m", 0, RULE_GO_SCHEDULER },
                /* Go's own walks end here, but the kernel has saved what the signal interrupted. */
                { "runtime.sigtramp", 0, RULE_INFERRED },
                /* It is only flagged so that Go's own walks end. */
                { "runtime.morestack_noctxt", 0, RULE_INFERRED },
        };

        FOREACH_ARRAY(entry, known, ELEMENTSOF(known))
                if ((function->flags & entry->flags) == entry->flags && is_named(function, entry->name))
                        return entry->kind;
        if (function->flags & FLAG_TOP_FRAME)
                return RULE_ENTRY;
        return function->flags & FLAG_WRITES_SP ? RULE_STACK_SWITCH : RULE_INFERRED;
}

static bool is_injected(const Function *function) {
        return is_named(function, "runtime.asyncPreempt") || is_named(function, "runtime.sigpanic") ||
               is_named(function, "runtime.sigpanic0");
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

/* A signal handler makes it look as if the interrupted instruction had called the function. */
static void describe_injected_call(const TableBuilder *builder, int32_t frame_bytes, FrameRule *rule) {
        rule->interrupts = true;
        if (builder->table->architecture != ARCHITECTURE_AARCH64)
                return;

        rule->cfa_offset += INJECTED_CALL_BYTES;
        rule->return_register = AARCH64_PC;
        rule->saved_count = 0;
        frame_rule_save(rule, AARCH64_LR, -INJECTED_CALL_BYTES);
        frame_rule_save(rule, AARCH64_FP, -INJECTED_CALL_BYTES - WORD_BYTES);
        if (frame_bytes > 0)
                frame_rule_save(rule, AARCH64_PC, -rule->cfa_offset);
        else
                rule->saved[rule->saved_count++] = (SavedRegister){ .number = AARCH64_PC,
                                                                    .location = LOCATION_IN_REGISTER,
                                                                    .value = AARCH64_LR };
}

/* Code throughout which the frame has one size. */
typedef struct Run {
        uint64_t start, end;
        int32_t frame_bytes;
} Run;

static void add_run(const Function *function, RuleKind kind, Run run, TableBuilder *builder) {
        FrameRule rule;

        frame_rule_init(&rule, kind, &builder->abi, 0);
        if (kind != RULE_ENTRY && kind != RULE_STACK_SWITCH)
                describe_frame(builder, run.frame_bytes, &rule);
        if (function->is_injected)
                describe_injected_call(builder, run.frame_bytes, &rule);
        /* Their frame pointers lead past callers, or to a goroutine that has moved on. */
        if (kind == RULE_GO_CALLBACK || kind == RULE_GO_DEPARTURE)
                rule.has_frame_record = false;
        table_builder_add(builder, run.start, MIN(run.end, function->end), &rule);
}

/* A function that moves its stack pointer is left by its frame pointer, but not while that is its caller's.
 */
static void add_switching_run(const Function *function, Run run, bool opens_frame, bool closes_frame,
                              TableBuilder *builder) {
        bool is_aarch64 = builder->table->architecture == ARCHITECTURE_AARCH64;
        uint64_t body = run.start, epilogue = run.end;

        if (opens_frame)
                body = MIN(run.start + (is_aarch64 ? AARCH64_PROLOGUE_BYTES : X86_64_PROLOGUE_BYTES),
                           run.end);
        if (closes_frame && run.frame_bytes > WORD_BYTES) /* a lone frame pointer is popped in one step */
                epilogue = MAX(run.end - EPILOGUE_BYTES, body);
        add_run(function, RULE_INFERRED,
                (Run){ .start = run.start, .end = body, .frame_bytes = run.frame_bytes }, builder);
        add_run(function, function->kind,
                (Run){ .start = body, .end = epilogue, .frame_bytes = run.frame_bytes }, builder);
        add_run(function, RULE_INFERRED,
                (Run){ .start = epilogue, .end = run.end, .frame_bytes = run.frame_bytes }, builder);
}

/* The changes are pairs: a zigzag-coded step of the frame's size, which starts at -1, and a run of code. */
static bool next_run(const GoTable *go, Cursor *changes, Run *run) {
        uint32_t step = (uint32_t) cursor_uleb(changes);
        uint64_t size = (uint64_t) (uint32_t) cursor_uleb(changes) * go->instruction_bytes;
        uint32_t frame_bytes = (uint32_t) run->frame_bytes + (-(step & 1) ^ step >> 1);

        *run = (Run){ .start = run->end, .end = run->end + size, .frame_bytes = (int32_t) frame_bytes };
        return !changes->failed && step != 0 && frame_bytes <= INT32_MAX / 2;
}

static void add_function(const GoTable *go, const Function *function, TableBuilder *builder, size_t *budget) {
        Cursor rest = function->stack_changes;
        Cursor changes = cursor_split(&rest, MIN(cursor_remaining(&rest), *budget));
        bool may_switch = function->kind == RULE_STACK_SWITCH || function->kind == RULE_GO_SYSTEMSTACK ||
                          function->kind == RULE_GO_C_CALL;
        bool has_had_frame = false;
        Run next = { .end = function->start, .frame_bytes = -1 };

        for (bool has_next = next_run(go, &changes, &next); has_next && next.start < function->end;) {
                Run run = next;
                has_next = next_run(go, &changes, &next);

                bool has_frame = run.frame_bytes > 0, is_followed_by_frame = has_next && next.frame_bytes > 0;
                if (may_switch && has_frame)
                        add_switching_run(function, run, !has_had_frame, has_next && !is_followed_by_frame,
                                          builder);
                else if (may_switch && (has_had_frame || is_followed_by_frame))
                        add_run(function, RULE_INFERRED, run, builder);
                else
                        add_run(function, function->kind, run, builder);
                has_had_frame |= has_frame;
        }
        *budget -= changes.position;
}

static void add_functions(const GoTable *go, TableBuilder *builder) {
        size_t budget = MAX_SHARING * go->pc_values.size;
        Cursor entries = go->functions;
        Function trampoline = { 0 };

        /* Older tables do not say which functions switch stacks. */
        if (!go->relative)
                return;

        size_t skipped_fields = go->has_start_lines ? 5 : 4;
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
                if (record.failed || stack_changes == 0)
                        continue;

                function.is_injected = is_injected(&function);
                function.kind = function.is_injected ? RULE_INFERRED : kind_of(&function);
                add_function(go, &function, builder, &budget);
                if (is_named(&function, "runtime.sigreturn") ||
                    is_named(&function, "runtime.sigreturn__sigaction"))
                        trampoline = function;
        }

        /* On aarch64 the vDSO has it. */
        if (trampoline.end != 0 && builder->table->architecture == ARCHITECTURE_X86_64) {
                table_builder_end_layer(builder, LAYER_OVERRIDES);
                landmarks_add_trampoline(builder, trampoline.start, trampoline.end);
        }
}

static bool detect(ElfFile *file, Buffer *facts) {
        GoTable go;
        if (!go_table_find(file, &go))
                return false;

        /* The table's other parts follow the names. */
        buffer_append_u64(facts, hash_bytes(go.names.data, go.names.size, hash_seed()));
        buffer_append_u64(facts, go.names.origin);
        buffer_append_u64(facts, go.text_start);
        return true;
}

/* Go's own .debug_frame knows neither where a stack starts nor where it is switched. */
static void add_rules(ElfFile *file, TableBuilder *builder) {
        GoTable go;

        if (go_table_find(file, &go))
                add_functions(&go, builder);
}

const BinaryRuntime go_binary = { .detect = detect, .add_rules = add_rules, .step = go_stacks_step };
