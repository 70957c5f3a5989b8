/* Walks a thread's user stack from its registers, by whatever each frame offers. docs/stacks.md has the
 * reasoning. */
#pragma once

#include "common/nettrace/universal.h"
#include "common/unwind/frame-rule.h"
#include "common/unwind/frame.h"
#include "common/unwind/unwind-table.h"

/* Code that is unwound in one way. With no table it is generated code, unless it is unread. */
typedef struct CodeRegion {
        uint64_t start, end;
        const UnwindTable *table;
        uint64_t bias; /* an address in the process, less the same in the file */
        bool unread;
        bool is_precompiled; /* by .NET, which leaves only its stubs without rules */
} CodeRegion;

typedef struct CodeMap {
        /* Returns -ENOENT where there is no code. Any other error ends the walk. */
        int (*find)(const void *userdata, uint64_t address, CodeRegion *ret);
        const void *userdata;
        /* These may be NULL. The first is for generated code on x86-64. The second reads no file. */
        bool (*find_generated_rule)(const void *userdata, uint64_t address, const Frame *frame,
                                    FrameRule *ret);
        bool (*is_code)(const void *userdata, uint64_t address);
        bool keeps_frame_pointers; /* each function with no rule sets up its record before it makes a call */
} CodeMap;

typedef struct UserStack {
        uint64_t *frames; /* the caller's room; leaf first, return addresses less one */
        size_t capacity, count;
        bool whole;
        TruncationCause cause; /* unless it is whole */
} UserStack;

/* Fills `stack`, which comes empty. Fails only with an error of the map. */
int walk_user_stack(const UserContext *context, bool in_kernel, const CodeMap *map, UserStack *stack);
