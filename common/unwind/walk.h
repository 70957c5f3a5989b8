/* Walks a thread's user stack from its registers, by whatever each frame offers. docs/stacks.md has the
 * reasoning. */
#pragma once

#include "common/base/truncation.h"
#include "common/unwind/captured-frame.h"
#include "common/unwind/unwind-table.h"

/* Code that is unwound in one way. With no table it is generated code, unless it is unread. */
typedef struct CodeRegion {
        uint64_t start, end;
        const UnwindTable *table;
        uint64_t bias;     /* an address in the process, less the same in the file */
        bool is_suppliers; /* of the binary whose runtime supplies frames */
        bool unread;
        bool is_precompiled; /* by .NET, which leaves only its stubs without rules */
} CodeRegion;

/* What a runtime needs of a native frame, to put its own among them. */
typedef struct NativeFrame {
        uint64_t address;
        uint64_t sp;           /* where it is not known, a bound from below; or 0 */
        uint64_t link_address; /* in the binary of the runtime that supplies frames; 0 in any other code */
        uint64_t noted;        /* the register that the runtime has asked for; 0 if it is not known */
        bool is_generated;     /* by that runtime, which gave its rule */
} NativeFrame;

typedef struct CodeFinder {
        /* Returns -ENOENT where there is no code. Any other error ends the walk. */
        int (*find)(const void *userdata, uint64_t address, CodeRegion *ret);
        const void *userdata;
        /* These may be NULL. The first is for generated code on x86-64. The second reads no file. */
        bool (*find_generated_rule)(const void *userdata, uint64_t address, const Frame *frame,
                                    FrameRule *ret);
        bool (*is_code)(const void *userdata, uint64_t address);
        unsigned noted_register;   /* for NativeFrame */
        bool keeps_frame_pointers; /* each function with no rule sets up its record before it makes a call */
} CodeFinder;

typedef struct UserStack {
        CapturedFrame *frames; /* the caller's room; leaf first */
        size_t capacity, count;
        bool whole;
        TruncationCause cause; /* unless it is whole */
        NativeFrame *natives;  /* room for as many; or NULL */
} UserStack;

/* Fills `stack`, which comes empty. Fails only with an error of the finder. */
int walk_user_stack(const UserContext *context, bool in_kernel, const CodeFinder *code, UserStack *stack);
