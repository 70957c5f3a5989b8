#include "common/unwind/expression.h"

#include <dwarf.h>

#define MAX_DEPTH 16

/* Every fault fails the cursor. */
typedef struct Machine {
        const ExpressionScope *scope;
        Cursor code;
        uint64_t stack[MAX_DEPTH];
        size_t depth;
        bool missed_memory;
} Machine;

static void push(Machine *machine, uint64_t value) {
        if (machine->depth == MAX_DEPTH)
                cursor_fail(&machine->code);
        else
                machine->stack[machine->depth++] = value;
}

static uint64_t peek(Machine *machine, size_t from_top) {
        if (from_top < machine->depth)
                return machine->stack[machine->depth - 1 - from_top];
        cursor_fail(&machine->code);
        return 0;
}

static uint64_t pop(Machine *machine) {
        uint64_t value = peek(machine, 0);

        machine->depth -= machine->depth > 0;
        return value;
}

static void push_register(Machine *machine, uint64_t number) {
        uint64_t value = 0;

        if (!frame_get(machine->scope->frame, number, &value))
                cursor_fail(&machine->code);
        push(machine, value + (uint64_t) cursor_sleb(&machine->code));
}

static void dereference(Machine *machine, unsigned size) {
        uint64_t value = 0;

        if (!user_context_read(machine->scope->context, pop(machine), &value)) {
                machine->missed_memory = !machine->code.failed;
                cursor_fail(&machine->code);
        }
        push(machine, size < sizeof value ? value & ((UINT64_C(1) << 8 * size) - 1) : value);
}

static void branch(Machine *machine, bool taken) {
        int16_t distance = (int16_t) cursor_u16(&machine->code);

        if (taken)
                cursor_seek(&machine->code, machine->code.position + (uint64_t) distance);
}

/* Moves the top entry below the next `count - 1`. */
static void rotate(Machine *machine, size_t count) {
        if (machine->depth < count)
                return cursor_fail(&machine->code);

        uint64_t *entries = machine->stack + machine->depth - count, top = entries[count - 1];
        memmove(entries + 1, entries, (count - 1) * sizeof *entries);
        entries[0] = top;
}

static uint64_t combine(Machine *machine, uint8_t opcode) {
        uint64_t b = pop(machine), a = pop(machine);

        switch (opcode) {
        case DW_OP_and:
                return a & b;
        case DW_OP_or:
                return a | b;
        case DW_OP_xor:
                return a ^ b;
        case DW_OP_plus:
                return a + b;
        case DW_OP_minus:
                return a - b;
        case DW_OP_mul:
                return a * b;
        case DW_OP_div:
                if (b == 0)
                        break;
                return b == UINT64_MAX ? -a : (uint64_t) ((int64_t) a / (int64_t) b);
        case DW_OP_mod:
                if (b == 0)
                        break;
                return a % b;
        case DW_OP_shl:
                return b < 64 ? a << b : 0;
        case DW_OP_shr:
                return b < 64 ? a >> b : 0;
        case DW_OP_shra:
                return (uint64_t) ((int64_t) a >> MIN(b, 63));
        case DW_OP_eq:
                return a == b;
        case DW_OP_ne:
                return a != b;
        case DW_OP_lt:
                return (int64_t) a < (int64_t) b;
        case DW_OP_le:
                return (int64_t) a <= (int64_t) b;
        case DW_OP_gt:
                return (int64_t) a > (int64_t) b;
        case DW_OP_ge:
                return (int64_t) a >= (int64_t) b;
        default:
                break;
        }
        cursor_fail(&machine->code);
        return 0;
}

static void step(Machine *machine) {
        Cursor *code = &machine->code;
        uint8_t opcode = cursor_u8(code);

        switch (opcode) {
        case DW_OP_lit0 ... DW_OP_lit31:
                return push(machine, opcode - DW_OP_lit0);
        case DW_OP_breg0 ... DW_OP_breg31:
                return push_register(machine, opcode - DW_OP_breg0);
        case DW_OP_bregx:
                return push_register(machine, cursor_uleb(code));
        case DW_OP_const1u:
                return push(machine, cursor_u8(code));
        case DW_OP_const1s:
                return push(machine, (uint64_t) (int8_t) cursor_u8(code));
        case DW_OP_const2u:
                return push(machine, cursor_u16(code));
        case DW_OP_const2s:
                return push(machine, (uint64_t) (int16_t) cursor_u16(code));
        case DW_OP_const4u:
                return push(machine, cursor_u32(code));
        case DW_OP_const4s:
                return push(machine, (uint64_t) (int32_t) cursor_u32(code));
        case DW_OP_const8u:
        case DW_OP_const8s:
                return push(machine, cursor_u64(code));
        case DW_OP_constu:
                return push(machine, cursor_uleb(code));
        case DW_OP_consts:
                return push(machine, (uint64_t) cursor_sleb(code));
        case DW_OP_dup:
                return push(machine, peek(machine, 0));
        case DW_OP_over:
                return push(machine, peek(machine, 1));
        case DW_OP_pick:
                return push(machine, peek(machine, cursor_u8(code)));
        case DW_OP_drop:
                return (void) pop(machine);
        case DW_OP_swap:
                return rotate(machine, 2);
        case DW_OP_rot:
                return rotate(machine, 3);
        case DW_OP_deref:
                return dereference(machine, sizeof(uint64_t));
        case DW_OP_deref_size:
                return dereference(machine, cursor_u8(code));
        case DW_OP_plus_uconst:
                return push(machine, pop(machine) + cursor_uleb(code));
        case DW_OP_neg:
                return push(machine, -pop(machine));
        case DW_OP_not:
                return push(machine, ~pop(machine));
        case DW_OP_abs: {
                uint64_t value = pop(machine);
                return push(machine, (int64_t) value < 0 ? -value : value);
        }
        case DW_OP_skip:
                return branch(machine, true);
        case DW_OP_bra:
                return branch(machine, pop(machine) != 0);
        case DW_OP_nop:
                return;
        default:
                return push(machine, combine(machine, opcode));
        }
}

int expression_evaluate(ExpressionScope *scope, Bytes expression, const uint64_t *cfa, uint64_t *ret) {
        Machine machine = { .scope = scope, .code = cursor_make(expression.data, expression.size, 0) };

        if (cfa)
                push(&machine, *cfa);
        for (; cursor_remaining(&machine.code) > 0; scope->steps_left--) {
                if (scope->steps_left == 0)
                        return -EINVAL;
                step(&machine);
        }

        uint64_t value = pop(&machine);
        if (machine.code.failed)
                return machine.missed_memory ? -EFAULT : -EINVAL;
        *ret = value;
        return 0;
}
