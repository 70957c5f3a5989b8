#include "common/unwind/landmarks.h"

#include "common/unwind/instruction.h"

#define CODE(text) ((Bytes){ (const uint8_t *) (text), sizeof(text) - 1 })

#define X86_ENDBR64 CODE("\xf3\x0f\x1e\xfa")
#define X86_CLEAR_EBP CODE("\x31\xed")
#define X86_CLEAR_RBP CODE("\x48\x31\xed")
#define X86_MOV_RSP_TO_RDI CODE("\x48\x89\xe7")
#define X86_SYSCALL CODE("\x0f\x05")
#define X86_TEST_EAX CODE("\x85\xc0")
#define X86_TEST_RAX CODE("\x48\x85\xc0")
#define X86_SELECT_SIGRETURN CODE("\x48\xc7\xc0\x0f\0\0\0")
#define X86_SELECT_SIGRETURN_SHORT CODE("\xb8\x0f\0\0\0")
#define X86_EXIT CODE("\xb8\x3c\0\0\0\x0f\x05")
#define X86_EXIT_SHORT CODE("\xb0\x3c\x0f\x05")
#define AARCH64_SVC CODE("\x01\0\0\xd4")
#define AARCH64_SELECT_SIGRETURN CODE("\x68\x11\x80\xd2")
#define AARCH64_SELECT_CLONE CODE("\x88\x1b\x80\xd2")
#define AARCH64_SELECT_EXIT CODE("\xa8\x0b\x80\xd2")

/* From the stack pointer in the trampoline to the saved registers. */
#define X86_64_SIGNAL_REGISTERS 40
#define AARCH64_SIGNAL_REGISTERS 312
/* On each side of the fork in clone. */
#define MAX_CLONE_INSTRUCTIONS 8

static bool take(Cursor *code, Bytes expected) {
        Cursor ahead = *code;
        Bytes found = cursor_bytes(&ahead, expected.size);

        if (ahead.failed || memcmp(found.data, expected.data, expected.size) != 0)
                return false;
        *code = ahead;
        return true;
}

static bool follows(Cursor code, Bytes expected) {
        cursor_seek(&code, code.position - expected.size);
        return take(&code, expected);
}

static void add_entry(TableBuilder *builder, uint64_t start, uint64_t end) {
        FrameRule rule;

        frame_rule_init(&rule, RULE_ENTRY, &builder->abi, 0);
        table_builder_add(builder, start, end, &rule);
}

/* A library's entry point may be any function, so it must also look like one. */
void landmarks_add_entry(Cursor code, TableBuilder *builder) {
        uint64_t start = cursor_offset(&code);

        if (builder->table->architecture == ARCHITECTURE_AARCH64)
                return;
        (void) take(&code, X86_ENDBR64);

        /* A program's first call never returns; glibc's dynamic linker ends by jumping to the program. */
        bool is_program = take(&code, X86_CLEAR_EBP) || take(&code, X86_CLEAR_RBP);
        if (!is_program && !take(&code, X86_MOV_RSP_TO_RDI))
                return;
        while (cursor_remaining(&code) > 0) {
                Flow flow = instruction_decode_x86_64(&code).flow;
                if (flow == (is_program ? FLOW_CALL : FLOW_COMPUTED_JUMP))
                        return add_entry(builder, start, cursor_offset(&code));
        }
}

/* The byte before counts too, as return addresses are looked up less one. */
void landmarks_add_trampoline(TableBuilder *builder, uint64_t start, uint64_t end) {
        static const uint8_t x86_64_order[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16 };
        bool is_aarch64 = builder->table->architecture == ARCHITECTURE_AARCH64;
        FrameRule rule;

        frame_rule_init(&rule, RULE_DECLARED, &builder->abi,
                        is_aarch64 ? AARCH64_SIGNAL_REGISTERS : X86_64_SIGNAL_REGISTERS);
        rule.interrupts = true;
        rule.return_register = builder->abi.pc;
        for (uint16_t i = 0; i < builder->abi.register_count; i++)
                frame_rule_save(&rule, is_aarch64 ? i : x86_64_order[i], i * (int32_t) sizeof(uint64_t));
        table_builder_add(builder, start - 1, end, &rule);
}

/* Both threads test the result; the child then clears the frame pointer, calls its function and exits. */
static void match_x86_64_clone(Cursor code, TableBuilder *builder) {
        uint64_t start = cursor_offset(&code) - X86_SYSCALL.size, child = 0;
        bool has_called = false;

        if (!take(&code, X86_TEST_RAX) && !take(&code, X86_TEST_EAX))
                return;
        for (int i = 0; i < MAX_CLONE_INSTRUCTIONS && child == 0; i++)
                if (take(&code, X86_CLEAR_EBP))
                        child = cursor_offset(&code) - X86_CLEAR_EBP.size;
                else if (instruction_decode_x86_64(&code).flow == FLOW_NEXT)
                        return;

        for (int i = 0; i < MAX_CLONE_INSTRUCTIONS && child != 0; i++) {
                if (has_called && (take(&code, X86_EXIT) || take(&code, X86_EXIT_SHORT))) {
                        FrameRule rule;
                        frame_rule_init(&rule, RULE_CLONE, &builder->abi, 8);
                        frame_rule_save(&rule, X86_64_RIP, -8);
                        table_builder_add(builder, start, child, &rule);
                        return add_entry(builder, child, cursor_offset(&code));
                }
                has_called |= instruction_decode_x86_64(&code).flow == FLOW_CALL;
        }
}

/* The parent returns; the child calls its function and exits. */
static void match_aarch64_clone(Cursor code, TableBuilder *builder) {
        uint64_t child = 0;

        for (int i = 0; i < 2 * MAX_CLONE_INSTRUCTIONS; i++) {
                if (child != 0 && take(&code, AARCH64_SELECT_EXIT) && take(&code, AARCH64_SVC))
                        return add_entry(builder, child, cursor_offset(&code));
                if (instruction_decode_aarch64(&code).flow == FLOW_RETURN)
                        child = cursor_offset(&code);
        }
}

/* `code` is just past the system call. */
static void match_system_call(Cursor code, size_t call_bytes, TableBuilder *builder) {
        Cursor call = code;
        uint64_t end = cursor_offset(&code);

        cursor_seek(&call, code.position - call_bytes);
        if (builder->table->architecture == ARCHITECTURE_AARCH64) {
                if (follows(call, AARCH64_SELECT_SIGRETURN))
                        landmarks_add_trampoline(builder, end - call_bytes - AARCH64_SELECT_SIGRETURN.size,
                                                 end);
                else if (follows(call, AARCH64_SELECT_CLONE))
                        match_aarch64_clone(code, builder);
        } else if (follows(call, X86_SELECT_SIGRETURN))
                landmarks_add_trampoline(builder, end - call_bytes - X86_SELECT_SIGRETURN.size, end);
        else if (follows(call, X86_SELECT_SIGRETURN_SHORT))
                landmarks_add_trampoline(builder, end - call_bytes - X86_SELECT_SIGRETURN_SHORT.size, end);
        else
                match_x86_64_clone(code, builder);
}

void landmarks_add_system_calls(Cursor code, TableBuilder *builder) {
        Bytes call = builder->table->architecture == ARCHITECTURE_AARCH64 ? AARCH64_SVC : X86_SYSCALL;

        for (;;) {
                Cursor ahead = code;
                Bytes rest = cursor_bytes(&ahead, cursor_remaining(&ahead));
                const uint8_t *found = memmem(rest.data, rest.size, call.data, call.size);
                if (!found)
                        return;
                cursor_skip(&code, (size_t) (found - rest.data) + call.size);
                match_system_call(code, call.size, builder);
        }
}
