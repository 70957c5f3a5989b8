#include "common/unwind/instruction.h"

/* The register through which a PLT jumps. */
#define IMPORT_REGISTER 17

static uint32_t field(uint32_t word, unsigned first_bit, unsigned bits) {
        return word >> first_bit & ((UINT32_C(1) << bits) - 1);
}

static int32_t signed_field(uint32_t word, unsigned first_bit, unsigned bits) {
        return (int32_t) (word << (32 - first_bit - bits)) >> (32 - bits);
}

typedef enum Indexing {
        INDEX_NONE,
        INDEX_AFTER,
        INDEX_BEFORE
} Indexing;

static Instruction access_stack(bool loads, Indexing indexing, int32_t offset, uint32_t first,
                                uint32_t second) {
        return (Instruction){ .effect = loads ? EFFECT_RESTORE : EFFECT_SAVE,
                              .sp_delta = indexing == INDEX_NONE ? 0 : offset,
                              .offset = (int16_t) (indexing == INDEX_AFTER ? 0 : offset),
                              .fp_word = first == AARCH64_FP    ? 1
                                         : second == AARCH64_FP ? 2
                                                                : 0,
                              .link_word = first == AARCH64_LR    ? 1
                                           : second == AARCH64_LR ? 2
                                                                  : 0 };
}

/* Loads and stores whose base is the stack pointer. */
static Instruction decode_stack_access(uint32_t word) {
        bool loads = field(word, 22, 1), is_vector = field(word, 26, 1);
        uint32_t first = is_vector ? 0 : field(word, 0, 5);

        if ((word & 0x3a000000) == 0x28000000) { /* a pair */
                uint32_t width = field(word, 30, 2), mode = field(word, 23, 2);
                int32_t scale = is_vector ? 4 << width : width == 2 ? 8 : 4;
                bool whole_registers = !is_vector && width == 2;
                return access_stack(loads,
                                    mode == 1   ? INDEX_AFTER
                                    : mode == 3 ? INDEX_BEFORE
                                                : INDEX_NONE,
                                    signed_field(word, 15, 7) * scale, whole_registers ? first : 0,
                                    whole_registers ? field(word, 10, 5) : 0);
        }
        if ((word & 0x3b200400) == 0x38000400) /* one register, moving the base */
                return access_stack(loads, field(word, 11, 1) ? INDEX_BEFORE : INDEX_AFTER,
                                    signed_field(word, 12, 9), first, 0);
        if ((word & 0xff800000) == 0xf9000000) /* one whole register */
                return access_stack(loads, INDEX_NONE, (int32_t) field(word, 10, 12) * 8, first, 0);
        return (Instruction){ 0 };
}

static Instruction decode_add_immediate(uint32_t word) {
        uint32_t to = field(word, 0, 5), from = field(word, 5, 5);
        int32_t amount =
                (int32_t) (field(word, 10, 12) << 12 * field(word, 22, 1)) * (field(word, 30, 1) ? -1 : 1);
        bool fits = amount == (int16_t) amount;

        if (to == AARCH64_SP && from == AARCH64_SP)
                return (Instruction){ .sp_delta = amount };
        if (to == AARCH64_SP)
                return (Instruction){ .effect = from == AARCH64_FP && fits ? EFFECT_SP_FROM_FP
                                                                           : EFFECT_SP_UNKNOWN,
                                      .offset = (int16_t) amount };
        if (to == AARCH64_FP && from == AARCH64_SP && fits)
                return (Instruction){ .effect = EFFECT_FP_FROM_SP, .offset = (int16_t) amount };
        return (Instruction){ 0 };
}

/* A nop is not taken for padding, since functions such as _init start with one. */
static Instruction interpret(uint32_t word) {
        if ((word & 0x7c000000) == 0x14000000) /* b, bl */
                return (Instruction){ .flow = word >> 31 ? FLOW_CALL : FLOW_JUMP,
                                      .target = signed_field(word, 0, 26) * 4 };
        if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
                return (Instruction){ .flow = FLOW_BRANCH, .target = signed_field(word, 5, 19) * 4 };
        if ((word & 0x7e000000) == 0x36000000) /* tbz */
                return (Instruction){ .flow = FLOW_BRANCH, .target = signed_field(word, 5, 14) * 4 };
        if ((word & 0xfe9f0000) == 0xd61f0000) { /* br, blr and ret, signed or not */
                static const uint8_t flows[] = { FLOW_COMPUTED_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_INVALID };
                uint8_t flow = flows[field(word, 21, 2)];
                bool imports = flow == FLOW_COMPUTED_JUMP && field(word, 5, 5) == IMPORT_REGISTER;
                return (Instruction){ .flow = imports ? FLOW_IMPORT_JUMP : flow };
        }
        if ((word & 0xffe0001f) == 0xd4200000 || word >> 16 == 0) /* brk, udf */
                return (Instruction){ .flow = FLOW_TRAP };
        if (word == 0xa9bf7bf0) /* stp x16, x30, [sp, #-16]!, after which the link register stays as it is */
                return (Instruction){ .sp_delta = -16, .effect = EFFECT_PUSH_IMPORT };
        if ((word & 0xbf800000) == 0x91000000)
                return decode_add_immediate(word);
        /* Adding a register to it, or masking it. */
        if ((word & 0xbfe0001f) == 0x8b20001f || (word & 0xff80001f) == 0x9200001f)
                return (Instruction){ .effect = EFFECT_SP_UNKNOWN };
        return field(word, 5, 5) == AARCH64_SP ? decode_stack_access(word) : (Instruction){ 0 };
}

Instruction instruction_decode_aarch64(Cursor *code) {
        Instruction instruction = interpret(cursor_u32(code));

        instruction.size = sizeof(uint32_t);
        return instruction;
}
