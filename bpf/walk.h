/* The state of a walk over an interpreter's frames. */
#pragma once

#include "interpreter.h"
#include "sampler.h"

#define RECENT_FUNCTIONS 16
/* A walk runs with interrupts off. A read takes about 40 ns, so this ends it within a millisecond. */
#define MAX_WALK_EFFORT 16384
/* It may have taken a page fault. */
#define FAILED_READ_EFFORT 32

/* Not for walkers. */
struct walk_progress {
        __u32 outcome, steps;
        __u64 effort; /* in reads that succeed */
        __u64 marked_position;
        __u64 is_repeat; /* the frame's function was met earlier in this walk */
        struct recent_function {
                __u64 key, identity, flags;
        } recent[RECENT_FUNCTIONS];
};

struct walk {
        struct stack_hints hints;
        __u64 registers[SAMPLE_REGISTER_COUNT]; /* the thread's, in user space */
        __u64 thread_memo; /* what `begin` left here in an earlier walk, most often of this thread */
        __u32 tid;         /* as the thread itself knows it, in its own pid namespace */
        __u32 read_failed; /* a walker clears it after a read that it can do without */
        struct interpreter interpreter;

        /* `begin` may tell more of the native stack: a part that is of no use to unwinding, and its end. */
        __u64 hole_start, hole_end, stack_end;

        __u64 position; /* such as the frame's address: a walk that comes to it again is in a cycle */
        struct interpreter_frame frame;
        struct description description;
        union {
                struct python_cursor python;
                struct ruby_cursor ruby;
                struct php_cursor php;
                struct v8_cursor v8;
        } cursor;
        /* The start of a struct, from read_block(). One read costs less than several. */
        union block {
                __u64 words[32];
                __u32 halves[64];
                __u16 quarters[128];
                __u8 bytes[256];
        } blocks[2];
        struct walk_progress progress;
        struct v8_hints v8_hints;
};
