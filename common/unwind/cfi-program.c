#include "common/unwind/cfi-program.h"

#include <dwarf.h>

#include "common/unwind/cfi.h"

/* Compilers nest remembered states one deep. */
#define MAX_REMEMBERED_STATES 8
#define OPERAND_MASK 0x3f
#define NO_CFA (CFA_IS_EXPRESSION - 1)

typedef struct State {
        uint16_t cfa_register;
        int32_t cfa_offset, cfa_expression;
        uint64_t changed; /* a mask of the entries of `registers` that count */
        SavedRegister registers[MAX_REGISTERS];
} State;

typedef struct Program {
        const CommonEntry *common;
        TableBuilder *builder;
        Cursor code;
        uint64_t address, end;
        State state, initial;
        State *remembered;
        size_t remembered_count;
} Program;

static const SavedRegister *find_saved(const State *state, uint16_t number) {
        return state->changed >> number & 1 ? &state->registers[number] : NULL;
}

static bool has_frame_record(const State *state, const TableBuilder *builder) {
        const SavedRegister *fp = find_saved(state, builder->abi.fp);
        const SavedRegister *link = find_saved(state, builder->abi.return_register);

        if (!fp || !link || fp->location != LOCATION_AT_OFFSET || link->location != LOCATION_AT_OFFSET ||
            (int64_t) fp->value + 8 != link->value)
                return false;
        /* On aarch64 the CFA stays with the stack pointer even when there is a frame pointer. */
        return builder->table->architecture == ARCHITECTURE_AARCH64 ||
               (state->cfa_register == builder->abi.fp && state->cfa_offset == -(int64_t) fp->value);
}

/* glibc's resolver for aarch64 leaves the two words that the PLT pushed out of its frame, which shows in a
 * return address above the CFA. */
static void include_plt_words(FrameRule *rule, const SavedRegister *link) {
        enum {
                PLT_BYTES = 16
        };

        if (!link || link->number != AARCH64_LR || link->location != LOCATION_AT_OFFSET ||
            link->value != PLT_BYTES / 2 || rule->cfa_register != AARCH64_SP || rule->interrupts)
                return;
        rule->cfa_offset = (int32_t) ((uint32_t) rule->cfa_offset + PLT_BYTES);
        FOREACH_ARRAY(saved, rule->saved, rule->saved_count)
                if (saved->location == LOCATION_AT_OFFSET)
                        saved->value = (int32_t) ((uint32_t) saved->value - PLT_BYTES);
}

static void add_row(const Program *program, uint64_t end) {
        const State *state = &program->state;
        const SavedRegister *link = find_saved(state, (uint16_t) program->common->return_register);
        FrameRule rule;

        frame_rule_init(&rule, RULE_ENTRY, &program->builder->abi, 0);
        if (!link || link->location != LOCATION_UNDEFINED) {
                if (state->cfa_register == NO_CFA)
                        return;
                rule.kind = RULE_DECLARED;
                rule.cfa_register = state->cfa_register;
                rule.cfa_offset =
                        state->cfa_register == CFA_IS_EXPRESSION ? state->cfa_expression : state->cfa_offset;
                rule.return_register = (uint16_t) program->common->return_register;
                rule.interrupts = program->common->is_signal_frame;
                rule.has_frame_record = has_frame_record(state, program->builder);
                for (uint64_t left = state->changed; left != 0; left &= left - 1)
                        rule.saved[rule.saved_count++] = state->registers[__builtin_ctzll(left)];
                include_plt_words(&rule, link);
        }
        table_builder_add(program->builder, program->address, end, &rule);
}

static void move_to(Program *program, uint64_t address) {
        if (program->code.failed || address < program->address) {
                cursor_fail(&program->code);
                return;
        }
        address = MIN(address, program->end);
        if (address > program->address)
                add_row(program, address);
        program->address = address;
}

static void advance(Program *program, uint64_t delta) {
        move_to(program, program->address + delta * program->common->code_alignment);
}

static int32_t checked_product(Program *program, int64_t value, int64_t factor) {
        int32_t product;

        if (__builtin_mul_overflow(value, factor, &product))
                cursor_fail(&program->code);
        return product;
}

static int32_t read_plain_offset(Program *program) {
        return checked_product(program, (int64_t) cursor_uleb(&program->code), 1);
}

static int32_t read_offset(Program *program) {
        return checked_product(program, (int64_t) cursor_uleb(&program->code),
                               program->common->data_alignment);
}

static int32_t read_signed_offset(Program *program) {
        return checked_product(program, cursor_sleb(&program->code), program->common->data_alignment);
}

static int32_t read_expression(Program *program) {
        Bytes expression = cursor_bytes(&program->code, cursor_uleb(&program->code));
        int32_t id = table_builder_add_expression(program->builder, expression);

        if (id < 0)
                cursor_fail(&program->code);
        return id;
}

static uint16_t read_cfa_register(Program *program) {
        uint64_t number = cursor_uleb(&program->code);
        return number < program->builder->abi.register_count ? (uint16_t) number : NO_CFA;
}

/* Vector registers are of no interest. */
static void set_location(Program *program, uint64_t number, RegisterLocation location, int32_t value) {
        State *state = &program->state;
        if (number >= program->builder->abi.register_count)
                return;

        state->registers[number] = (SavedRegister){ .number = (uint16_t) number,
                                                    .location = (uint16_t) location,
                                                    .value = value };
        state->changed &= ~(UINT64_C(1) << number);
        state->changed |= (uint64_t) (location != LOCATION_UNCHANGED) << number;
}

static void restore(Program *program, uint64_t number) {
        const SavedRegister *initial =
                number < MAX_REGISTERS ? find_saved(&program->initial, (uint16_t) number) : NULL;

        set_location(program, number, initial ? initial->location : LOCATION_UNCHANGED,
                     initial ? initial->value : 0);
}

static void run_register_instruction(Program *program, uint8_t opcode) {
        uint64_t number = cursor_uleb(&program->code);

        switch (opcode) {
        case DW_CFA_offset_extended:
                return set_location(program, number, LOCATION_AT_OFFSET, read_offset(program));
        case DW_CFA_offset_extended_sf:
                return set_location(program, number, LOCATION_AT_OFFSET, read_signed_offset(program));
        case DW_CFA_GNU_negative_offset_extended:
                return set_location(program, number, LOCATION_AT_OFFSET,
                                    checked_product(program, read_offset(program), -1));
        case DW_CFA_val_offset:
                return set_location(program, number, LOCATION_IS_OFFSET, read_offset(program));
        case DW_CFA_val_offset_sf:
                return set_location(program, number, LOCATION_IS_OFFSET, read_signed_offset(program));
        case DW_CFA_register:
                return set_location(program, number, LOCATION_IN_REGISTER, read_plain_offset(program));
        case DW_CFA_expression:
                return set_location(program, number, LOCATION_AT_EXPRESSION, read_expression(program));
        case DW_CFA_val_expression:
                return set_location(program, number, LOCATION_IS_EXPRESSION, read_expression(program));
        case DW_CFA_undefined:
                return set_location(program, number, LOCATION_UNDEFINED, 0);
        case DW_CFA_same_value:
                return set_location(program, number, LOCATION_UNCHANGED, 0);
        case DW_CFA_restore_extended:
                return restore(program, number);
        default:
                return cursor_fail(&program->code);
        }
}

static void run_instruction(Program *program) {
        Cursor *code = &program->code;
        State *state = &program->state;
        uint8_t opcode = cursor_u8(code);

        switch (opcode > OPERAND_MASK ? opcode & ~OPERAND_MASK : opcode) {
        case DW_CFA_advance_loc:
                return advance(program, opcode & OPERAND_MASK);
        case DW_CFA_advance_loc1:
                return advance(program, cursor_u8(code));
        case DW_CFA_advance_loc2:
                return advance(program, cursor_u16(code));
        case DW_CFA_advance_loc4:
                return advance(program, cursor_u32(code));
        case DW_CFA_set_loc:
                return move_to(program, cfi_read_pointer(code, program->common->pointer_encoding,
                                                         program->common->is_64_bit));
        case DW_CFA_offset:
                return set_location(program, opcode & OPERAND_MASK, LOCATION_AT_OFFSET, read_offset(program));
        case DW_CFA_restore:
                return restore(program, opcode & OPERAND_MASK);
        case DW_CFA_def_cfa:
                state->cfa_register = read_cfa_register(program);
                state->cfa_offset = read_plain_offset(program);
                return;
        case DW_CFA_def_cfa_sf:
                state->cfa_register = read_cfa_register(program);
                state->cfa_offset = read_signed_offset(program);
                return;
        case DW_CFA_def_cfa_register:
                state->cfa_register = read_cfa_register(program);
                return;
        case DW_CFA_def_cfa_offset:
                state->cfa_offset = read_plain_offset(program);
                return;
        case DW_CFA_def_cfa_offset_sf:
                state->cfa_offset = read_signed_offset(program);
                return;
        case DW_CFA_def_cfa_expression:
                state->cfa_register = CFA_IS_EXPRESSION;
                state->cfa_expression = read_expression(program);
                return;
        case DW_CFA_remember_state:
                if (program->remembered_count == MAX_REMEMBERED_STATES)
                        return cursor_fail(code);
                program->remembered[program->remembered_count++] = *state;
                return;
        case DW_CFA_restore_state:
                if (program->remembered_count == 0)
                        return cursor_fail(code);
                *state = program->remembered[--program->remembered_count];
                return;
        case DW_CFA_GNU_args_size:
                (void) cursor_uleb(code);
                return;
        case DW_CFA_AARCH64_negate_ra_state: /* the walk strips every return address, signed or not */
        case DW_CFA_nop:
                return;
        default:
                return run_register_instruction(program, opcode);
        }
}

static bool run(Program *program, Cursor code) {
        program->code = code;
        while (cursor_remaining(&program->code) > 0)
                run_instruction(program);
        return !program->code.failed;
}

void cfi_program_run(const CommonEntry *common, const FunctionEntry *function, TableBuilder *builder) {
        State remembered[MAX_REMEMBERED_STATES];
        Program program = { .common = common,
                            .builder = builder,
                            .address = function->start,
                            .end = function->start,
                            .state.cfa_register = NO_CFA,
                            .remembered = remembered };

        if (common->return_register >= builder->abi.register_count || !run(&program, common->instructions))
                return;
        program.initial = program.state;
        program.end = function->end;
        if (run(&program, function->instructions))
                move_to(&program, function->end);
}
