/* The walker of CPython. What ties its frames to the native stack depends on the version:
 *
 *   to 3.10   Each call of the loop runs one frame.
 *   3.11      A call runs many. A CFrame on the native stack holds the innermost; the outermost is marked.
 *   3.12 on   Each call links a marker among the frames, which lies on the native stack.
 *
 * From 3.9 `throw` also links the generators that wait for the one that it raises in. No loop runs those. */
#pragma once

#include "python-objects.h"

#define PYTHON_MAX_THREADS 2048
#define PYTHON_SEARCH_BATCH 32
/* From 3.14 a reference may have these bits set. */
#define PYTHON_TAG_BITS 3ULL

/* pthread_self() is the thread pointer on x86-64, and a little below it on aarch64. */
#define PYTHON_MAX_PTHREAD_BYTES 4096
/* From 3.15 the frames end in a marker that is part of the thread's state. */
#define PYTHON_MAX_STATE_BYTES 4096
#define PYTHON_MAX_PROLOGUE_BYTES 512
#define PYTHON_MAX_LOOP_FRAME_BYTES 1024
#define PYTHON_TRIAL_STEPS 4

/* In 3.11 and 3.12 the loop's first instructions link its CFrame before they fill it in. */
INLINED int python_may_be_entering(const struct walk *walk) {
        __u64 loop = walk->interpreter.bias + python_layout(walk)->loop;

        return python_layout(walk)->thread_cframe != 0 &&
               walk->registers[SAMPLE_REGISTER_PC] - loop < PYTHON_MAX_PROLOGUE_BYTES &&
               walk->cursor.python.cframe - walk->registers[SAMPLE_REGISTER_SP] < PYTHON_MAX_LOOP_FRAME_BYTES;
}

/* Leaves the state in blocks[0], and moves to its frames if it is this thread's and has some. One without
 * may be meant for a thread that this one is starting. */
INLINED int python_enter_thread(struct walk *walk, __u64 thread) {
        const struct python_layout *layout = python_layout(walk);
        struct python_cursor *cursor = &walk->cursor.python;

        if (!read_block(walk, 0, thread, layout->thread_id + sizeof(__u64)) ||
            walk->hints.thread_pointer - block_u64(walk, 0, layout->thread_id) >= PYTHON_MAX_PTHREAD_BYTES)
                return 0;

        cursor->thread = thread;
        cursor->cframe = block_u64(walk, 0, layout->thread_cframe);
        cursor->frame = layout->thread_frame != 0 ? block_u64(walk, 0, layout->thread_frame)
                                                  : peek_word(walk, cursor->cframe + layout->cframe_frame);
        if (layout->minor >= 15 && cursor->frame - thread < PYTHON_MAX_STATE_BYTES)
                cursor->frame = 0;
        return cursor->frame != 0 || python_may_be_entering(walk);
}

/* Looks at one more interpreter or thread state, newest first. The variable for the current state will not
 * do: it is cleared while the GIL is released. Gives WALK_GOES_ON when it has found frames. */
VERIFIED_ONCE int python_search(struct walk *walk) {
        if (!walk)
                return WALK_FAILED;
        const struct python_layout *layout = python_layout(walk);
        struct python_cursor *cursor = &walk->cursor.python;

        if (cursor->next_thread != 0) {
                walk->position = cursor->next_thread;
                if (python_enter_thread(walk, cursor->next_thread)) {
                        cursor->next_thread = 0;
                        return WALK_GOES_ON;
                }
                cursor->next_thread = block_u64(walk, 0, layout->thread_next);
        } else if (cursor->next_interpreter != 0) {
                walk->position = cursor->next_interpreter;
                cursor->next_thread = peek_word(walk, walk->position + layout->interpreter_threads);
                cursor->next_interpreter = peek_word(walk, walk->position + layout->interpreter_next);
        } else
                return WALK_ENDED;
        return walk->read_failed ? WALK_FAILED : WALK_SKIPS;
}

/* A loop in a loop is less work for the verifier. */
VERIFIED_ONCE int python_search_batch(struct walk *walk) {
        int outcome = WALK_SKIPS;

        for (int i = 0; i < PYTHON_SEARCH_BATCH && outcome == WALK_SKIPS; i++)
                outcome = python_search(walk);
        return outcome;
}

/* The state that was found before counts while it is in the list of the only interpreter. */
VERIFIED_ONCE int python_enter_memo(struct walk *walk, __u64 interpreter) {
        if (!walk)
                return 0;
        const struct python_layout *layout = python_layout(walk);

        if (peek_word(walk, interpreter + layout->interpreter_next) != 0 ||
            !python_enter_thread(walk, walk->thread_memo) ||
            block_u64(walk, 0, layout->thread_interpreter) != interpreter)
                return 0;

        __u64 previous = block_u64(walk, 0, layout->thread_previous);
        __u64 link =
                previous != 0 ? previous + layout->thread_next : interpreter + layout->interpreter_threads;
        return peek_word(walk, link) == walk->thread_memo && !walk->read_failed;
}

INLINED int python_find_thread(struct walk *walk) {
        const struct python_layout *layout = python_layout(walk);

        /* Until Python starts, that page may not be there. */
        __u64 first =
                peek_word(walk, walk->interpreter.bias + layout->runtime + layout->runtime_interpreters);
        if (first != 0 && walk->thread_memo != 0) {
                if (python_enter_memo(walk, first))
                        return WALK_GOES_ON;

                /* The daemon reads threads that wait from the oldest on, each with the last one's memo. */
                walk->read_failed = 0;
                walk->thread_memo = peek_word(walk, walk->thread_memo + layout->thread_previous);
                if (walk->thread_memo != 0 && python_enter_memo(walk, first))
                        return WALK_GOES_ON;
        }
        walk->read_failed = 0;

        walk->cursor.python.next_interpreter = first;
        int outcome = WALK_SKIPS;
        for (int i = 0; i < PYTHON_MAX_THREADS / PYTHON_SEARCH_BATCH && outcome == WALK_SKIPS; i++)
                outcome = python_search_batch(walk);
        walk->thread_memo = walk->cursor.python.thread;
        return outcome == WALK_SKIPS ? WALK_FAILED : outcome;
}

/* Of the frame in blocks[0]. */
VERIFIED_ONCE __u32 python_offset(struct walk *walk) {
        if (!walk)
                return PYTHON_OFFSET_UNKNOWN;
        const struct python_layout *layout = python_layout(walk);

        if (layout->minor <= 10) {
                __u32 last = block_u32(walk, 0, layout->frame_instruction);
                return layout->minor == 10 || last == PYTHON_OFFSET_NOT_STARTED ? last : last / 2;
        }

        /* Without the GIL, a thread may run its own copy of the instructions. */
        __u64 start = walk->frame.code + layout->code_size;
        __u64 copy = layout->code_copies != 0 ? block_u32(walk, 0, layout->frame_copy_index) : 0;
        if (copy != 0)
                start = peek_word(walk, peek_word(walk, walk->frame.code + layout->code_copies) +
                                                (1 + copy) * sizeof start);

        __s64 offset = (__s64) (block_u64(walk, 0, layout->frame_instruction) - start) >> 1;
        return offset >= -1 && offset < PYTHON_OFFSET_UNKNOWN ? (__u32) offset : PYTHON_OFFSET_UNKNOWN;
}

/* To 3.10, of the frame in blocks[0]. The leaf may be one that its loop is entering or leaving. */
INLINED int python_is_only_linked(const struct walk *walk) {
        const struct python_layout *layout = python_layout(walk);
        const struct python_cursor *cursor = &walk->cursor.python;

        if (layout->frame_generator == 0 || block_u64(walk, 0, layout->frame_generator) == 0 ||
            (!cursor->is_past_leaf && cursor->frame != 0))
                return 0;
        return layout->minor == 10 ? (__s32) block_u32(walk, 0, layout->frame_saved_stack) >= 0
                                   : block_u64(walk, 0, layout->frame_saved_stack) != 0;
}

/* Whether the frame in blocks[0] is the outermost that a call of the loop runs, before 3.12; or -1 if the
 * CFrames disagree. In 3.11 a generator keeps its mark while it waits. */
VERIFIED_ONCE int python_leave_loop(struct walk *walk) {
        if (!walk)
                return -1;
        const struct python_layout *layout = python_layout(walk);
        struct python_cursor *cursor = &walk->cursor.python;

        if (layout->minor <= 10)
                return !python_is_only_linked(walk);
        if (!block_u8(walk, 0, layout->frame_is_entry))
                return 0;

        __u64 previous = peek_word(walk, cursor->cframe + layout->cframe_previous);
        if (peek_word(walk, previous + layout->cframe_frame) != cursor->frame)
                return block_u8(walk, 0, layout->frame_owner) == layout->generator_owner ? 0 : -1;
        walk->frame.anchor = cursor->cframe;
        cursor->cframe = previous;
        return 1;
}

VERIFIED_ONCE int python_step(struct walk *walk) {
        if (!walk)
                return WALK_FAILED;
        const struct python_layout *layout = python_layout(walk);
        struct python_cursor *cursor = &walk->cursor.python;
        __u64 frame = cursor->frame;

        /* What called a subinterpreter is in another state of the same thread. */
        if (frame == 0 || (layout->minor >= 15 && frame - cursor->thread < PYTHON_MAX_STATE_BYTES)) {
                cursor->frame = 0;
                int outcome = python_search(walk);
                return outcome == WALK_GOES_ON ? WALK_SKIPS : outcome;
        }

        /* Of the members that are read, one of these is the last. */
        __u64 size =
                layout->minor <= 10 ? layout->frame_instruction + sizeof(__u32) : layout->frame_owner + 1ULL;
        if (!read_block(walk, 0, frame, size))
                return WALK_FAILED;
        walk->position = frame;
        cursor->frame = block_u64(walk, 0, layout->frame_previous);

        if (layout->minor >= 12 && block_u8(walk, 0, layout->frame_owner) >= layout->first_marker_owner) {
                walk->frame.anchor = frame;
                walk->frame.flags = FRAME_IS_HIDDEN | FRAME_IS_ENTRY;
                return WALK_GOES_ON;
        }

        /* From 3.13 the only static code is a shim that follows `__init__`. */
        __u64 code = block_u64(walk, 0, layout->frame_code) & ~PYTHON_TAG_BITS;
        if (layout->minor >= 13 && python_is_static(walk, code))
                return WALK_SKIPS;
        if (!python_read_code(walk, code))
                return WALK_FAILED;
        walk->frame.code = code;
        walk->frame.offset = python_offset(walk);

        /* 3.9 leaves a frame that is only linked without its caller. */
        int is_entry = layout->minor <= 11 ? python_leave_loop(walk) : 0;
        cursor->is_past_leaf = 1;
        walk->frame.flags = is_entry > 0 ? FRAME_IS_ENTRY : 0;
        return is_entry > 0 || (is_entry == 0 && cursor->frame != 0) ? WALK_GOES_ON : WALK_FAILED;
}

/* If a trial shows that the newest CFrame is not filled in, the caller is still the innermost frame. */
VERIFIED_ONCE int python_pass_unfinished_cframe(struct walk *walk) {
        if (!walk)
                return WALK_FAILED;
        const struct python_layout *layout = python_layout(walk);
        struct python_cursor *cursor = &walk->cursor.python;
        __u64 cframe = cursor->cframe, frame = cursor->frame;
        __u64 previous = peek_word(walk, cframe + layout->cframe_previous);
        __u64 caller = peek_word(walk, previous + layout->cframe_frame);

        /* One that is filled in leads to the caller, through a frame and in 3.12 a marker. */
        int outcome = frame != 0 ? WALK_GOES_ON : WALK_FAILED;
        walk->read_failed = walk->frame.flags = 0;
        for (int i = 0; i < PYTHON_TRIAL_STEPS && outcome == WALK_GOES_ON && walk->frame.flags == 0; i++)
                outcome = python_step(walk);
        if (outcome != WALK_GOES_ON || walk->read_failed ||
            (walk->frame.flags != 0 && cursor->frame != caller)) {
                cframe = previous;
                frame = caller;
        }
        walk->read_failed = 0;
        cursor->cframe = cframe;
        cursor->frame = frame;
        return WALK_GOES_ON;
}

VERIFIED_ONCE int python_begin(struct walk *walk) {
        if (!walk)
                return WALK_FAILED;

        int outcome = python_find_thread(walk);
        return outcome == WALK_GOES_ON && python_may_be_entering(walk) ? python_pass_unfinished_cframe(walk)
                                                                       : outcome;
}
