/* Knows a binary with V8 in it, and its layouts: from the constants that it exports for debuggers, from the
 * instructions with which it enters JavaScript, and from a table of what neither tells. */
#include <stdio.h>

#include "common/elf/elf-tables.h"
#include "common/unwind/table-builder.h"
#include "daemon/runtimes/v8/v8.h"

#define UNKNOWN_LAYOUT "this build lays out its objects in a way that is not known"
#define WORD_BYTES 8
/* The root register points this far into the isolate. */
#define ROOT_BIAS 128

/* Version 1, with 4-byte offsets. */
#define FRAME_INDEX_FORMAT 0x3b031b01
#define FDE_RANGE 12
#define MIN_BUILTINS_BYTES (512 * KIB)
#define MAX_BUILTINS_BYTES (64 * MIB)
#define MAX_GAPS 8
#define MAX_ENTRY_OFFSET (256 * KIB)
#define ENTRY_BYTES 128
#define MAX_ENTRY_SLACK KIB
#define MAX_COLLECTOR_ENTRY_BYTES 64

#define ELEMENT(index) (V8_ARRAY_DATA + WORD_BYTES * (index))

static const struct version {
        uint32_t major, minor;
        struct v8_layout layout;
} versions[] = {
#define DEOPT_BEFORE_13                                                                   \
        .deopt_literals = ELEMENT(2), .deopt_id = ELEMENT(5), .deopt_shared = ELEMENT(6), \
        .deopt_inlinings = ELEMENT(7)
#define DEOPT_FROM_13                                                                     \
        .deopt_literals = ELEMENT(3), .deopt_id = ELEMENT(6), .deopt_shared = ELEMENT(7), \
        .deopt_inlinings = ELEMENT(8), .deopt_shared_is_wrapped = true
#define SCOPES_BEFORE_13 .scope_flags = 8 + V8_SMI_VALUE, .function_scope = 2
#define SCOPES_FROM_13 .scope_flags = 8, .function_scope = 4, .scope_has_fixed_positions = true
        /* Node.js 18 */
        { 10,
          2,
          { DEOPT_BEFORE_13, SCOPES_BEFORE_13, .isolate_caller_frame = 256, .isolate_caller_address = 264,
            .entry_return_slot = 96, .code_deopt_data = 16, .code_positions = 24, .code_flags = 48,
            .code_size = 40, .position_flag_bits = 1, .position_relocation = 15, .bytecode_positions = 32 } },
        /* 20 */
        { 11,
          3,
          { DEOPT_BEFORE_13, SCOPES_BEFORE_13, .isolate_caller_frame = 232, .isolate_caller_address = 240,
            .entry_return_slot = 96, .header_code = 8, .code_deopt_data = 16, .code_positions = 24,
            .code_flags = 48, .code_size = 56, .position_flag_bits = 1, .position_relocation = 14,
            .bytecode_positions = 32 } },
        /* 22 */
        { 12,
          4,
          { DEOPT_BEFORE_13, SCOPES_BEFORE_13, .isolate_caller_frame = 240, .isolate_caller_address = 248,
            .entry_return_slot = 96, .header_code = 8, .code_deopt_data = 8, .code_positions = 16,
            .code_flags = 48, .code_size = 52, .position_flag_bits = 1, .position_relocation = 15,
            .bytecode_positions = 24, .maglev_lacks_positions = true } },
        /* 24 */
        { 13,
          6,
          { DEOPT_FROM_13, SCOPES_FROM_13, .isolate_caller_frame = 296, .isolate_caller_address = 288,
            .entry_return_slot = 112, .header_code = 8, .code_deopt_data = 8, .code_positions = 16,
            .code_flags = 52, .code_size = 56, .position_flag_bits = 1, .position_relocation = 17,
            .bytecode_positions = 24, .maglev_lacks_positions = true, .safepoints_count = 4 } },
        /* 26 */
        { 14,
          6,
          { DEOPT_FROM_13, SCOPES_FROM_13, .isolate_caller_frame = 304, .isolate_caller_address = 296,
            .entry_return_slot = 112, .header_code = 8, .code_deopt_data = 8, .code_positions = 16,
            .code_flags = 52, .code_size = 56, .position_flag_bits = 2, .exit_relocation_delay = 4,
            .bytecode_positions = 24, .position_relocation = 17 } },
};

/* 0 if it is not there. */
static uint32_t exported_number(ElfFile *file, const char *name) {
        GElf_Sym symbol;
        if (!elf_find_export(file, name, &symbol))
                return 0;

        Cursor number = elf_file_cursor_at(file, symbol.st_value, sizeof(uint32_t));
        return cursor_u32(&number);
}

/* A constant's name has its type, which changes. Clears `is_known` if none is there. */
static uint16_t constant(ElfFile *file, const char *const *names, bool *is_known) {
        for (; *names; names++) {
                char symbol[128];
                snprintf(symbol, sizeof symbol, "v8dbg_%s", *names);
                uint32_t value = exported_number(file, symbol);
                if (value != 0 && value <= UINT16_MAX)
                        return (uint16_t) value;
        }
        *is_known = false;
        return 0;
}

static bool read_constants(ElfFile *file, struct v8_layout *layout) {
        bool is_known = true;
#define CONSTANT(...) constant(file, (const char *const[]){ __VA_ARGS__, NULL }, &is_known)
#define SHARED "class_SharedFunctionInfo__"
        layout->function_shared = CONSTANT("class_JSFunction__shared__SharedFunctionInfo");
        layout->shared_name =
                CONSTANT(SHARED "name_or_scope_info__Object", SHARED "name_or_scope_info__Tagged_Object_",
                         SHARED "name_or_scope_info__Tagged_NameOrScopeInfoT_");
        layout->shared_script =
                CONSTANT(SHARED "script_or_debug_info__HeapObject", SHARED "script__Tagged_HeapObject_");
        layout->shared_literal_id = (uint16_t) (CONSTANT(SHARED "flags__int") + sizeof(uint32_t));
        layout->scope_variables = (uint16_t) (WORD_BYTES * (1 + CONSTANT("scopeinfo_idx_first_vars")));
        layout->header_bytes = CONSTANT("class_InstructionStream__instruction_start__uintptr_t",
                                        "class_Code__instruction_start__uintptr_t");
        layout->baseline_kind = CONSTANT("CodeKindBaseline");
        layout->shared_type = CONSTANT("type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE");
        layout->script_type = CONSTANT("type_Script__SCRIPT_TYPE");
        layout->debug_info_type = CONSTANT("type_DebugInfo__DEBUG_INFO_TYPE");
        layout->scope_type = CONSTANT("type_ScopeInfo__SCOPE_INFO_TYPE");
        layout->header_type =
                CONSTANT("type_InstructionStream__INSTRUCTION_STREAM_TYPE", "type_Code__CODE_TYPE");
        layout->bytecode_type = CONSTANT("type_BytecodeArray__BYTECODE_ARRAY_TYPE");
        layout->bytecode_data = CONSTANT("class_BytecodeArray__data__uintptr_t");
        layout->bytes_type =
                CONSTANT("type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE", "type_ByteArray__BYTE_ARRAY_TYPE");
        layout->entry_marker = (uint16_t) (2 * CONSTANT("frametype_EntryFrame"));
        layout->construct_entry_marker = (uint16_t) (2 * CONSTANT("frametype_ConstructEntryFrame"));
        layout->builtin_exit_marker = (uint16_t) (2 * CONSTANT("frametype_BuiltinExitFrame"));
        layout->wasm_marker = (uint16_t) (2 * CONSTANT("frametype_WasmFrame"));

        /* With compressed pointers, these differ. */
        return CONSTANT("class_Map__instance_type__uint16_t") == V8_MAP_TYPE &&
               CONSTANT("class_Script__name__Object") == V8_SCRIPT_NAME && is_known;
}

/* Moves past those bytes, or fails the cursor. */
static void skip_past(Cursor *code, const char *bytes) {
        const uint8_t *rest = code->data + code->position;
        const uint8_t *found = cursor_remaining(code) > 0
                                       ? memmem(rest, cursor_remaining(code), bytes, strlen(bytes))
                                       : NULL;

        if (found)
                cursor_skip(code, (size_t) (found - rest) + strlen(bytes));
        else
                cursor_fail(code);
}

/* JSEntry saves the registers and the exit frame, and notes its own frame if that is the outermost. */
static bool read_entry(ElfFile *file, LinkRange builtins, struct v8_layout *layout) {
        Cursor code = elf_file_cursor_at(file, builtins.start, MAX_ENTRY_OFFSET);

        /* push r12 to r15 and rbx; mov r13, rdi; push [r13 + ...] */
        skip_past(&code, "\x41\x54\x41\x55\x41\x56\x41\x57\x53\x4c\x8b\xef\x41\xff\xb5");
        /* What it calls returns a little further on, so this puts the builtins' start too early. */
        layout->entry_offset = (uint32_t) (code.position + MAX_ENTRY_SLACK);
        layout->builtins_bytes = (uint32_t) (builtins.size + MAX_ENTRY_SLACK);
        layout->isolate_exit_frame = ROOT_BIAS + cursor_u32(&code);

        Cursor rest = cursor_split(&code, ENTRY_BYTES);
        skip_past(&rest, "\x48\x8b\xc5\x49\x89\x85"); /* mov rax, rbp; mov [r13 + ...], rax */
        layout->isolate_entry_frame = ROOT_BIAS + cursor_u32(&rest);
        return !code.failed && !rest.failed;
}

/* They may have no symbols. But they have no unwind rules either, so they are a large gap among those. */
static LinkRange find_builtins(ElfFile *file, struct v8_layout *layout) {
        const GElf_Phdr *segment = elf_file_find_segment(file, PT_GNU_EH_FRAME);
        Cursor index =
                segment ? elf_file_cursor_at(file, segment->p_vaddr, segment->p_filesz) : (Cursor){ 0 };
        if (!segment || cursor_u32(&index) != FRAME_INDEX_FORMAT)
                return (LinkRange){ 0 };

        cursor_skip(&index, 2 * sizeof(uint32_t));
        uint64_t last_start = 0, last_entry = 0;
        for (size_t gaps = 0; gaps < MAX_GAPS && cursor_remaining(&index) > 0;) {
                uint64_t start = segment->p_vaddr + (uint64_t) (int32_t) cursor_u32(&index);
                if (last_entry != 0 && start - last_start >= MIN_BUILTINS_BYTES) {
                        Cursor range = elf_file_cursor_at(file, last_entry + FDE_RANGE, sizeof(uint32_t));
                        uint64_t last_end = last_start + cursor_u32(&range);
                        const LinkRange gap = { last_end, start - last_end };
                        if (gap.size <= MAX_BUILTINS_BYTES && read_entry(file, gap, layout))
                                return gap;
                        gaps++;
                }
                last_start = start;
                last_entry = segment->p_vaddr + (uint64_t) (int32_t) cursor_u32(&index);
        }
        return (LinkRange){ 0 };
}

/* Returns why there is none, or NULL. */
static const char *find_layout(ElfFile *file, InterpreterFacts *facts) {
        uint32_t major = exported_number(file, "_ZN2v88internal7Version6major_E"),
                 minor = exported_number(file, "_ZN2v88internal7Version6minor_E");
        struct v8_layout *layout = &facts->layout.v8;

        snprintf(facts->version, sizeof facts->version, "%u.%u", major, minor);
        FOREACH_ARRAY(version, versions, ELEMENTSOF(versions))
                if (version->major == major && version->minor == minor)
                        *layout = version->layout;
        facts->loop[0] = find_builtins(file, layout);
        if (layout->code_size == 0)
                return "this version is not known";
        return facts->loop[0].size > 0 && read_constants(file, layout) ? NULL : UNKNOWN_LAYOUT;
}

bool v8_binary_detect(ElfFile *file, Buffer *facts) {
        InterpreterFacts found = { .generated_code_is_loop = true };

        if (exported_number(file, "v8dbg_HeapObjectTag") == 0)
                return false;
        snprintf(found.problem, sizeof found.problem, "%s",
                 file->header.e_machine == EM_X86_64 ? find_layout(file, &found) ?: ""
                                                     : "only x86-64 is known");
        buffer_append(facts, &found, sizeof found);
        return true;
}

/* All of V8's code keeps the frame pointer. Where it has no frame yet, this skips a native frame of V8's own,
 * whose function the walker still gives. */
void v8_frame_rule(FrameRule *ret) {
        const Abi abi = abi_of(ARCHITECTURE_X86_64);

        frame_rule_init(ret, RULE_MANAGED, &abi, 2 * WORD_BYTES);
        ret->cfa_register = abi.fp;
        ret->has_frame_record = true;
        frame_rule_save(ret, abi.pc, -WORD_BYTES);
        frame_rule_save(ret, abi.fp, -2 * WORD_BYTES);
}

/* Every collection runs under it. It has no rules, and is so short that it may pass for padding. Returns the
 * part in which it has its frame. */
static LinkRange find_collector_entry(ElfFile *file) {
        _cleanup_(elf_symbols_deinit) ElfSymbols symbols = elf_static_symbols(file);
        GElf_Sym symbol;

        for (size_t i = 0; elf_symbols_get(&symbols, i, &symbol); i++)
                if (symbol.st_size <= MAX_COLLECTOR_ENTRY_BYTES &&
                    bytes_equal_text(elf_symbols_name(&symbols, &symbol),
                                     "PushAllRegistersAndIterateStack")) {
                        Cursor code = elf_file_cursor_at(file, symbol.st_value, MAX_COLLECTOR_ENTRY_BYTES);
                        skip_past(&code, "\x55\x48\x89\xe5"); /* push rbp; mov rbp, rsp */
                        uint64_t start = cursor_offset(&code);
                        skip_past(&code, "\x5d\xc3"); /* pop rbp; ret */
                        return (LinkRange){ start, code.failed ? 0 : cursor_offset(&code) - 1 - start };
                }
        return (LinkRange){ 0 };
}

void v8_binary_add_rules(ElfFile *file, TableBuilder *builder) {
        if (file->header.e_machine != EM_X86_64)
                return;

        const LinkRange ranges[] = { find_builtins(file, &(struct v8_layout){ 0 }),
                                     find_collector_entry(file) };
        FrameRule rule;

        v8_frame_rule(&rule);
        FOREACH_ARRAY(range, ranges, ELEMENTSOF(ranges)) {
                table_builder_add(builder, range->start, range->start + range->size, &rule);
                table_builder_end_layer(builder, LAYER_OVERRIDES);
        }
}
