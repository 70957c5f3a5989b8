/* Finds where an interpreter's frames go among the native ones. */
#pragma once

#include "bpf/interpreter.h"
#include "common/unwind/walk.h"

#define MAX_LOOP_RANGES 8

typedef struct LinkRange {
        uint64_t start, size;
} LinkRange;

/* What is known of an interpreter's binary. Plain data. */
typedef struct InterpreterFacts {
        char version[32]; /* such as 3.11.2 */
        /* Why its frames can't be read, such as "this version is not known"; else empty. */
        char problem[96];
        union interpreter_layout layout;
        /* The code of its loop, if every stack that runs interpreted code has a frame in it. Left empty, any
         * frame in the binary may mean that. */
        LinkRange loop[MAX_LOOP_RANGES];
        bool generated_code_is_loop;
        uint64_t noted_register; /* for NativeFrame, by its DWARF number */
        uint64_t own[16];        /* for its other functions */
} InterpreterFacts;

/* Both stacks are leaf first. */
typedef struct Weave {
        const InterpreterFacts *facts;
        const UserContext *context;
        const NativeFrame *natives;
        size_t native_count;              /* a rule may lower it, */
        bool natives_are_whole;           /* and set this, where it knows a fiber's first frame */
        struct interpreter_frame *frames; /* a rule may change an offset, or hide a frame */
        size_t frame_count;
        /* For each frame, the native one that runs it and so becomes its caller; `native_count` if the native
         * walk did not get that far. They never decrease. */
        uint16_t *places;
} Weave;

/* A frame goes to the native one that holds its anchor. One that has none goes with the next that has, or
 * else to the outermost native frame of the interpreter. */
bool weave_by_anchors(Weave *weave);

/* The frames up to each entry go to the next native frame of the loop. */
bool weave_by_entries(Weave *weave);

bool is_in_loop(const InterpreterFacts *facts, const NativeFrame *native);
