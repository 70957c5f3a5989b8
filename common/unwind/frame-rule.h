/* How to get from a frame to its caller's, whatever the source of that knowledge. Plain data. */
#pragma once

#include "common/unwind/user-context.h"

typedef enum RuleKind {
        RULE_DECLARED,      /* by the compiler */
        RULE_INFERRED,      /* from the instructions; it follows no register but the frame pointer */
        RULE_CLONE,         /* inferred for the parent; the child's stack starts here */
        RULE_FRAME_POINTER, /* nothing is known, but the code around it keeps frame pointers */
        RULE_STACK_SWITCH,  /* the frame pointer may lead to another stack */
        RULE_MANAGED,       /* by a runtime's own information; it follows no register but the frame pointer */
        RULE_FUNCLET,       /* the same for a handler, which its own method calls */
        RULE_STAND_IN,      /* the same for code that only stands for a frame which its runtime supplies */
        RULE_STUB,          /* a runtime's glue: a few pushes, and no frame */
        RULE_ENTRY,         /* there is no caller */
        RULE_OF_RUNTIME,    /* from here on, each BinaryRuntime has kinds of its own */
} RuleKind;

typedef enum RegisterLocation {
        LOCATION_UNCHANGED,
        LOCATION_UNDEFINED,
        LOCATION_AT_OFFSET, /* from the canonical frame address (CFA) */
        LOCATION_IS_OFFSET,
        LOCATION_IN_REGISTER,
        LOCATION_AT_EXPRESSION,
        LOCATION_IS_EXPRESSION,
} RegisterLocation;

typedef struct SavedRegister {
        uint16_t number;
        uint16_t location;
        int32_t value; /* an offset, a register or an expression's id */
} SavedRegister;

/* In place of a register: `cfa_offset` is an expression's id. */
#define CFA_IS_EXPRESSION UINT16_MAX

/* Rules are compared as bytes, so there is no padding. A table keeps only the used part of `saved`. */
typedef struct FrameRule {
        int32_t cfa_offset;
        uint16_t cfa_register;
        uint16_t return_register;
        uint8_t kind;
        uint8_t saved_count;
        bool interrupts;       /* the caller was stopped, as by a signal, and made no call */
        bool has_frame_record; /* the frame pointer points at the caller's, and the return address follows */
        SavedRegister saved[MAX_REGISTERS];
} FrameRule;

/* The registers that have a role. */
typedef struct Abi {
        uint16_t sp, fp, pc;
        uint16_t return_register;
        uint16_t register_count;
        uint64_t preserved; /* across a call, as a mask */
} Abi;

static inline Abi abi_of(Architecture architecture) {
        if (architecture == ARCHITECTURE_AARCH64) /* x19 to x29 are preserved */
                return (Abi){ AARCH64_SP, AARCH64_FP, AARCH64_PC, AARCH64_LR, MAX_REGISTERS, 0x3ff80000 };
        /* rbx, rbp and r12 to r15 are. */
        return (Abi){ X86_64_RSP, X86_64_RBP, X86_64_RIP, X86_64_RIP, X86_64_RIP + 1, 0xf048 };
}

/* Starts a rule whose CFA is the stack pointer plus an offset. */
static inline void frame_rule_init(FrameRule *rule, RuleKind kind, const Abi *abi, int32_t cfa_offset) {
        memset(rule, 0, offsetof(FrameRule, saved));
        rule->kind = (uint8_t) kind;
        rule->cfa_register = abi->sp;
        rule->cfa_offset = cfa_offset;
        rule->return_register = abi->return_register;
}

static inline void frame_rule_save(FrameRule *rule, uint16_t number, int32_t offset) {
        rule->saved[rule->saved_count++] = (SavedRegister){ number, LOCATION_AT_OFFSET, offset };
}
