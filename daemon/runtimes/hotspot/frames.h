/* Walks the frames of a JVM's generated code through a copy of the stack. For x86-64. */
#pragma once

#include "common/unwind/frame.h"
#include "daemon/runtimes/hotspot/jvm.h"

#define MAX_JVM_STEPS 1024

/* Where the way to the caller is found. */
typedef struct Caller {
        uint64_t sp;
        uint64_t return_slot; /* 0 if it is in a register */
        uint64_t fp_slot;     /* 0 if the register is unchanged */
        uint8_t return_register;
} Caller;

typedef enum StepKind {
        STEP_UNKNOWN_CODE,
        STEP_JAVA,
        STEP_STUB,
        STEP_GLUE, /* runs no method, and is not worth showing */
} StepKind;

typedef struct JvmStep {
        uint64_t address, sp; /* as in a NativeFrame */
        StepKind kind;
        uint32_t location; /* of Java code or a stub */
        bool has_caller;
        Caller caller;
} JvmStep;

typedef struct JvmSteps {
        JvmStep items[MAX_JVM_STEPS];
        size_t count;
} JvmSteps;

/* Appends a step for this frame and each that follows, as far as they lie in the code cache. */
void frames_walk(Jvm *jvm, const StackCopy *stack, Frame frame, bool interrupted, JvmSteps *steps);
