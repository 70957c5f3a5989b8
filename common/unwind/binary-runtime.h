/* The half of a runtime that rests on a binary alone, and so serves every process that maps it. The other
 * half needs a living process, and is the daemon's. */
#pragma once

#include "common/base/buffer.h"
#include "common/elf/elf-file.h"
#include "common/unwind/frame-rule.h"
#include "common/unwind/frame.h"

typedef struct TableBuilder TableBuilder;

/* What a runtime remembers from one frame of a walk to the next. It starts zeroed. */
typedef struct WalkMemo {
        uint64_t words[4];
} WalkMemo;

typedef enum RuntimeStep {
        RUNTIME_STEP_BY_RULE, /* from the frame's stack pointer, which may now be on another stack */
        RUNTIME_STEP_BY_FRAME_POINTER,
        RUNTIME_STEP_RESUMED, /* the frame is now one of another stack, as if that had been interrupted */
        RUNTIME_STEP_AT_ENTRY,
        RUNTIME_STEP_OUT_OF_REACH,
} RuntimeStep;

typedef struct BinaryRuntime {
        /* Whether the file is its own. If so it appends its facts: what a process's half needs of the file,
         * such as layouts, and a digest of what else `add_rules` reads. For any thread. */
        bool (*detect)(ElfFile *file, Buffer *facts);

        /* These may be NULL. The rules override the compiler's. */
        void (*add_rules)(ElfFile *file, TableBuilder *builder);
        /* Tells how to leave a frame whose rule is of one of its own kinds, from RULE_OF_RUNTIME on. */
        RuntimeStep (*step)(WalkMemo *memo, const UserContext *context, const FrameRule *rule,
                            bool interrupted, Frame *frame);
        bool maps_code_again; /* so a second mapping of the file is no second runtime */
} BinaryRuntime;

/* Gives the runtime whose binary the file is, with its facts; or NULL. */
typedef const BinaryRuntime *RuntimeDetector(ElfFile *file, Buffer *facts);
