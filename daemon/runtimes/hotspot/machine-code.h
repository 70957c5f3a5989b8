/* What the instructions of generated code say of its frame and its loops. For x86-64. */
#pragma once

#include "daemon/runtimes/hotspot/memory.h"

#define FP_IS_UNCHANGED INT32_MIN

typedef enum ExitBase {
        EXIT_UNKNOWN,
        EXIT_BY_SP,
        EXIT_BY_FP,
} ExitBase;

/* Where the return address and the caller's frame pointer are, from a register. */
typedef struct Exit {
        int32_t return_offset, fp_offset;
        ExitBase base;
} Exit;

typedef struct CodeRange {
        uint64_t start, end;
} CodeRange;

static inline Exit exit_of_frame(int32_t frame_bytes) {
        return (Exit){ frame_bytes - 8, frame_bytes >= 16 ? frame_bytes - 16 : FP_IS_UNCHANGED, EXIT_BY_SP };
}

/* For a compiled method, whose frame has that size from `frame_complete` on, but for epilogues and slow
 * paths. */
Exit code_find_method_exit(JvmMemory *memory, CodeRange code, uint64_t pc, uint64_t frame_complete,
                           int32_t frame_bytes);
/* For code of which nothing is known: it follows the way to a return. */
Exit code_find_stub_exit(JvmMemory *memory, CodeRange code, uint64_t pc);

bool code_follows_call(JvmMemory *memory, uint64_t pc);

/* How far from an address its loop may reach. */
#define MAX_LOOP_REACH_BYTES 1536

/* Each loop that may run long has a safepoint, at which it polls. Returns the index of the one that belongs
 * to the innermost such loop around `pc`, or `count`. */
size_t code_find_loop_poll(JvmMemory *memory, CodeRange code, uint64_t pc, const uint64_t *safepoints,
                           size_t count);
