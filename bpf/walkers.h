/* Runs the walker of a process's interpreter, and keeps it within bounds. For BPF and the daemon. */
#pragma once

#include "php.h"
#include "python.h"
#include "ruby.h"
#include "v8.h"

#define CALL_WALKER(walk, function)                                                                        \
        ((walk)->read_failed = 0, (walk)->interpreter.kind == INTERPRETER_PYTHON ? python_##function(walk) \
                                  : (walk)->interpreter.kind == INTERPRETER_RUBY ? ruby_##function(walk)   \
                                  : (walk)->interpreter.kind == INTERPRETER_V8   ? v8_##function(walk)     \
                                                                                 : php_##function(walk))

/* The caller has filled in all up to `interpreter`. */
INLINED void walk_begin(struct walk *walk) {
        __builtin_memset(&walk->cursor, 0, sizeof walk->cursor);
        __builtin_memset(&walk->progress, 0, sizeof walk->progress);
        walk->hole_start = walk->hole_end = walk->stack_end = 0;

        int outcome = CALL_WALKER(walk, begin);
        walk->progress.outcome = walk->read_failed ? WALK_FAILED : (__u32) outcome;
}

/* Of `frame`; 0 on failure. */
INLINED __u64 walk_identify(struct walk *walk) {
        __u64 identity = CALL_WALKER(walk, identify);
        return walk->read_failed ? 0 : identity;
}

INLINED int walk_describe(struct walk *walk) {
        __builtin_memset(&walk->description, 0, sizeof walk->description);
        walk->description.identity = walk->frame.identity;
        return CALL_WALKER(walk, describe) && !walk->read_failed;
}

/* Brent's way: the mark moves at each power of two. */
INLINED int is_in_cycle(struct walk *walk) {
        struct walk_progress *progress = &walk->progress;

        if (walk->position != 0 && walk->position == progress->marked_position)
                return 1;
        if ((progress->steps & (progress->steps - 1)) == 0)
                progress->marked_position = walk->position;
        return 0;
}

/* All that one walk meets is alive at once, so there an address does tell a function. */
INLINED void identify_frame(struct walk *walk) {
        struct interpreter_frame *frame = &walk->frame;
        __u64 key = mix(mix(mix(1, frame->code), frame->owner), frame->flags);
        struct recent_function *recent = &walk->progress.recent[key % RECENT_FUNCTIONS];

        walk->progress.is_repeat = recent->key == key;
        if (!walk->progress.is_repeat) {
                recent->key = key;
                recent->identity = walk_identify(walk);
                recent->flags = frame->flags;
        }
        frame->identity = recent->identity;
        frame->flags = (__u32) recent->flags;
}

/* Takes one step, if the outcome so far is WALK_GOES_ON. Returns whether that gave a frame. */
INLINED int walk_step(struct walk *walk) {
        struct walk_progress *progress = &walk->progress;

        __builtin_memset(&walk->frame, 0, sizeof walk->frame);
        walk->position = 0;
        int outcome = CALL_WALKER(walk, step);
        progress->steps++;
        if (walk->read_failed || (outcome != WALK_GOES_ON && outcome != WALK_SKIPS)) {
                progress->outcome = outcome == WALK_ENDED && !walk->read_failed ? WALK_ENDED : WALK_FAILED;
                return 0;
        }
        if (outcome == WALK_GOES_ON && is_in_cycle(walk)) {
                progress->outcome = WALK_FAILED;
                return 0;
        }
        if (progress->steps >= INTERPRETER_MAX_STEPS || progress->effort >= MAX_WALK_EFFORT)
                progress->outcome = WALK_TOO_DEEP;
        if (outcome == WALK_GOES_ON && !(walk->frame.flags & FRAME_IS_HIDDEN))
                identify_frame(walk);
        return outcome == WALK_GOES_ON;
}
