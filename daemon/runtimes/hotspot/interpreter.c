#include "daemon/runtimes/hotspot/interpreter.h"

#include "common/unwind/instruction.h"

#define MAX_INTERPRETER_BYTES MIB
#define MAX_STATES 16384
#define X86_64_R13 13

typedef struct Scan {
        Jvm *jvm;
        InterpreterState state;
        InterpreterState after_jump;
        size_t leaving_from; /* the first state since the frame was left */
        bool failed;
} Scan;

static const InterpreterState FRAMED = { .has_frame = true, .return_register = -1, .sp_register = -1 };
static const InterpreterState ENTERING = { .is_entering = true,
                                           .return_register = -1,
                                           .sp_register = X86_64_R13 };
static const InterpreterState LEAVING = { .return_register = -1, .sp_register = -1 };

static int8_t dwarf_number(unsigned encoded) {
        static const int8_t numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };
        return numbers[encoded];
}

/* Of a push or a pop. */
static int8_t pushed_register(Cursor code) {
        uint8_t first = cursor_u8(&code);
        return dwarf_number(first >> 4 == 4 ? (cursor_u8(&code) & 7) + (first & 1) * 8U : first & 7U);
}

/* Of `mov rsp, register`; else -1. */
static int8_t moved_register(Cursor code) {
        uint8_t prefix = cursor_u8(&code), opcode = cursor_u8(&code), operands = cursor_u8(&code);

        if (opcode == 0x8b && operands >> 6 == 3)
                return dwarf_number((operands & 7) + (prefix & 1) * 8U);
        if (opcode == 0x89 && operands >> 6 == 3)
                return dwarf_number((operands >> 3 & 7) + (prefix >> 2 & 1) * 8U);
        return -1;
}

static void note_state(Scan *scan, uint64_t pc) {
        const InterpreterState *state = &scan->state;
        size_t count = scan->jvm->interpreter.count;
        const InterpreterState *last = count > 0 ? &scan->jvm->interpreter.items[count - 1] : NULL;

        if (last && last->has_frame == state->has_frame && last->is_entering == state->is_entering &&
            last->return_register == state->return_register && last->sp_register == state->sp_register &&
            last->return_offset == state->return_offset)
                return;
        scan->state.start = pc;
        scan->failed |= count == MAX_STATES || ARRAY_APPEND(&scan->jvm->interpreter, scan->state) < 0;
}

/* A method returns by `leave; pop return; mov rsp, sender; jmp return`. */
static void restore_sp(Scan *scan, int8_t from) {
        for (size_t i = scan->leaving_from; !scan->state.is_entering && i < scan->jvm->interpreter.count; i++)
                scan->jvm->interpreter.items[i].sp_register = from;
        if (!scan->state.is_entering)
                scan->state.sp_register = -1;
        scan->leaving_from = scan->jvm->interpreter.count;
}

/* A method's entry takes the return address off the stack while it makes room for its locals. */
static void follow_frameless(Scan *scan, const Instruction *instruction, Cursor code) {
        InterpreterState *state = &scan->state;

        if (instruction->effect == EFFECT_FP_FROM_SP && state->is_entering)
                scan->state = scan->after_jump = FRAMED;
        else if (instruction->effect == EFFECT_SP_UNKNOWN && moved_register(code) >= 0)
                restore_sp(scan, moved_register(code));
        else if (state->return_register >= 0) {
                if (instruction->effect == EFFECT_SAVE && pushed_register(code) == state->return_register)
                        state->return_register = -1;
        } else if (instruction->effect == EFFECT_RESTORE && state->return_offset == 0)
                state->return_register = pushed_register(code);
        else
                state->return_offset = (int16_t) (state->return_offset - (int16_t) instruction->sp_delta);
}

static void scan_codelet(Scan *scan, Cursor code, bool is_entry) {
        scan->state = scan->after_jump = is_entry ? ENTERING : FRAMED;
        while (cursor_remaining(&code) > 0) {
                const Cursor here = code;
                const Instruction instruction = instruction_decode_x86_64(&code);

                note_state(scan, cursor_offset(&here));
                if (instruction.flow > FLOW_BRANCH)
                        scan->state = scan->after_jump;
                else if (!scan->state.has_frame)
                        follow_frameless(scan, &instruction, here);
                else if (instruction.effect == EFFECT_LEAVE) {
                        Cursor next = code;
                        if (instruction_decode_x86_64(&next).effect == EFFECT_RESTORE)
                                scan->state = LEAVING;
                        scan->leaving_from = scan->jvm->interpreter.count;
                }
        }
}

static bool scan_interpreter(Jvm *jvm, const Blob *blob) {
        const JvmLayout *layout = &jvm->layout;
        JvmMemory *memory = &jvm->memory;
        uint64_t queue = memory_read_field(memory, 0, layout->interpreter_queue),
                 start = memory_read_field(memory, queue, layout->queue_buffer),
                 size = memory_read_field(memory, queue, layout->queue_end);
        if (start < blob->start || size == 0 || size > MAX_INTERPRETER_BYTES)
                return false;

        _cleanup_free_ uint8_t *bytes = malloc(size);
        if (!bytes || !memory_read(memory, start, bytes, size) ||
            !memory_spend(memory, size * DECODING_COST_BYTES))
                return false;

        Scan scan = { .jvm = jvm };
        for (Cursor rest = cursor_make(bytes, size, start); cursor_remaining(&rest) > 0;) {
                Record head = { .size = layout->codelet_bytes.offset };
                char description[sizeof "method entry"];

                cursor_copy(&rest, head.bytes, head.size);
                Cursor code = cursor_split(&rest, record_get(&head, layout->codelet_size) - head.size);
                if (code.failed || !memory_read_text(memory, record_get(&head, layout->codelet_description),
                                                     description, sizeof description))
                        return false;
                scan_codelet(&scan, code, streq(description, "method entry"));
        }
        return !scan.failed;
}

const InterpreterState *interpreter_find_state(Jvm *jvm, const Blob *blob, uint64_t pc) {
        if (jvm->interpreter.count == 0 && !scan_interpreter(jvm, blob))
                jvm->interpreter.count = 0;

        size_t below = ARRAY_COUNT_AT_OR_BELOW(&jvm->interpreter, pc);
        return below > 0 ? &jvm->interpreter.items[below - 1] : NULL;
}
