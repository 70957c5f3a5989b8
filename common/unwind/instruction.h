/* Decodes just enough of a machine instruction to follow control flow and the stack pointer. */
#pragma once

#include "common/base/cursor.h"
#include "common/unwind/user-context.h"

typedef enum Flow {
        FLOW_NEXT,
        FLOW_PADDING, /* goes on to the next, too */
        FLOW_CALL,
        FLOW_BRANCH,
        FLOW_JUMP,
        FLOW_COMPUTED_JUMP, /* a switch or a tail call */
        FLOW_IMPORT_JUMP,   /* through the global offset table */
        FLOW_RETURN,
        FLOW_TRAP,
        FLOW_INVALID,
} Flow;

/* `offset` counts from the stack pointer as it was before the instruction, or for SP_FROM_FP from the frame
 * pointer. */
typedef enum Effect {
        EFFECT_NONE,
        EFFECT_SAVE,    /* of the registers in `fp_word` and `link_word` */
        EFFECT_RESTORE, /* likewise */
        EFFECT_FP_FROM_SP,
        EFFECT_SP_FROM_FP,
        EFFECT_LEAVE, /* SP_FROM_FP, then RESTORE */
        EFFECT_SP_UNKNOWN,
        EFFECT_PUSH_IMPORT, /* as only the head of a PLT does */
} Effect;

typedef struct Instruction {
        int32_t target; /* from the instruction's start; 0 if there is none */
        int32_t sp_delta;
        int16_t offset;
        uint8_t size;
        uint8_t flow;
        uint8_t effect;
        uint8_t fp_word, link_word; /* 1 for the word at `offset`, 2 for the next, else 0 */
} Instruction;

/* Both move the cursor on by at least a byte, if there is one. */
Instruction instruction_decode_x86_64(Cursor *code);
Instruction instruction_decode_aarch64(Cursor *code);

static inline Instruction instruction_decode(Architecture architecture, Cursor *code) {
        return architecture == ARCHITECTURE_AARCH64 ? instruction_decode_aarch64(code)
                                                    : instruction_decode_x86_64(code);
}
