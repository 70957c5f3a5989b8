/* The walker of V8. It follows the frame pointers, and gives a frame for each; one that is no function's is
 * hidden. Its anchor is its frame pointer. */
#pragma once

#include "v8-description.h"

/* Where the pointer to a thread's isolate is sought: among glibc's first keys, and in static TLS. */
#define V8_KEYS_OFFSET 0x310
#define V8_KEY_BLOCKS 2
#define V8_TLS_BLOCKS 12
#define V8_BLOCK_WORDS (sizeof(union block) / sizeof(__u64))
#define V8_MAX_STACK_BYTES (1ULL << 30)
/* Builtins with no frame push less. */
#define V8_MAX_PUSHED_WORDS 24

/* The words around a frame pointer, as they are read into blocks[0]. */
enum {
        V8_SLOT_FUNCTION,
        V8_SLOT_MARKER, /* twice its type; a function's frame has a pointer there */
        V8_SLOT_CALLER,
        V8_SLOT_RETURN,
        V8_SLOT_EXIT_FUNCTION = V8_SLOT_RETURN + 2,
        V8_SLOT_COUNT,
};

INLINED int v8_is_entry(const struct walk *walk, __u64 marker) {
        return marker == v8_layout(walk)->entry_marker || marker == v8_layout(walk)->construct_entry_marker;
}

/* Any other stack lies below this one, or beyond the thread pointer at its end. */
INLINED int v8_is_on_own_stack(const struct walk *walk, __u64 address) {
        __u64 sp = walk->registers[SAMPLE_REGISTER_SP];
        return address - sp < V8_MAX_STACK_BYTES && address - sp < walk->hints.thread_pointer - sp;
}

/* Whether it is an isolate, and has entered JavaScript on this thread's stack. */
VERIFIED_ONCE int v8_is_running(struct walk *walk, __u64 isolate) {
        if (!walk || isolate % sizeof isolate != 0 || isolate >> V8_POINTER_BITS || !is_user_address(isolate))
                return 0;

        __u64 entry = peek_word(walk, isolate + v8_layout(walk)->isolate_entry_frame);
        return v8_is_on_own_stack(walk, entry) && v8_is_entry(walk, peek_word(walk, entry - sizeof entry));
}

/* Returns the address of the last word there that points to the running isolate, or 0. */
VERIFIED_ONCE __u64 v8_find_slot(struct walk *walk, __u64 start) {
        if (!walk || !read_block(walk, 0, start, sizeof(union block)))
                return 0;
        for (__u64 offset = sizeof(union block); offset > 0;) {
                offset -= sizeof(__u64);
                if (v8_is_running(walk, block_u64(walk, 0, offset)))
                        return start + offset;
        }
        return 0;
}

/* It lies at the same distance from each thread's pointer. Returns 0 if the thread has none. */
INLINED __u64 v8_find_isolate(struct walk *walk) {
        __u64 *distance = &walk->interpreter.learned[0], thread = walk->hints.thread_pointer, slot = 0;

        if (*distance != 0)
                return peek_word(walk, thread + *distance);
        for (__u64 i = 0; i < V8_KEY_BLOCKS && slot == 0; i++)
                slot = v8_find_slot(walk, thread + V8_KEYS_OFFSET + i * sizeof(union block));
        for (__u64 i = 1; i <= V8_TLS_BLOCKS && slot == 0; i++)
                slot = v8_find_slot(walk, thread - i * sizeof(union block));
        walk->read_failed = 0;
        if (slot == 0)
                return 0;
        *distance = slot - thread;
        return peek_word(walk, slot);
}

VERIFIED_ONCE int v8_begin(struct walk *walk) {
        __u64 isolate = walk ? v8_find_isolate(walk) : 0;
        if (isolate == 0)
                return WALK_ENDED;

        const struct v8_layout *at = v8_layout(walk);
        struct v8_cursor *cursor = &walk->cursor.v8;
        cursor->last_fp = peek_word(walk, isolate + at->isolate_entry_frame);
        /* The threads that collect and compile for an isolate may point to it too. */
        if (!v8_is_on_own_stack(walk, cursor->last_fp))
                return WALK_ENDED;
        cursor->builtins = peek_word(walk, cursor->last_fp - at->entry_return_slot) - at->entry_offset;
        cursor->sp = walk->registers[SAMPLE_REGISTER_SP];

        /* Native code need not keep frame pointers, so V8 notes where it was left. */
        __u64 exit = peek_word(walk, isolate + at->isolate_exit_frame);
        __u64 caller = peek_word(walk, isolate + at->isolate_caller_frame);
        if (caller >= cursor->sp && (exit < cursor->sp || caller < exit)) {
                cursor->fp = caller;
                cursor->pc = peek_word(walk, isolate + at->isolate_caller_address);
        } else if (exit >= cursor->sp)
                cursor->fp = exit;
        else {
                cursor->fp = walk->registers[SAMPLE_REGISTER_FP];
                cursor->pc = walk->registers[SAMPLE_REGISTER_PC];
                cursor->is_leaf = 1;
        }
        return cursor->fp != 0 ? WALK_GOES_ON : WALK_FAILED;
}

/* By the calls that V8 generates: relative, through a register, or through a table. */
VERIFIED_ONCE int v8_is_return_address(struct walk *walk, __u64 word) {
        if (!walk || word >> V8_POINTER_BITS || !is_user_address(word))
                return 0;
        if (v8_is_builtin(walk, word))
                return 1;

        __u64 before = peek_word(walk, word - sizeof word);
        return (__u8) (before >> 24) == 0xe8 || (before >> 48 & 0xf8ff) == 0xd0ff ||
               (__u32) (before >> 32 & 0xffffff) == 0x55ff41 || (before >> 8 & 0xffffff) == 0x95ff41;
}

/* Code with no frame has its return address near the stack pointer. Returns an address in the call, or 0. */
VERIFIED_ONCE __u64 v8_find_call(struct walk *walk) {
        if (!walk || !read_block(walk, 1, walk->cursor.v8.sp, V8_MAX_PUSHED_WORDS * sizeof(__u64)))
                return 0;
        for (__u64 i = 0; i < V8_MAX_PUSHED_WORDS; i++) {
                if (walk->cursor.v8.sp + (i + V8_SLOT_CALLER) * sizeof(__u64) >= walk->cursor.v8.fp)
                        break;
                if (v8_is_return_address(walk, walk->blocks[1].words[i]))
                        return walk->blocks[1].words[i] - 1;
        }
        return 0;
}

/* With its code in the cursor. When V8 discards code, it points the return addresses in it to its exits. */
VERIFIED_ONCE int v8_take_code(struct walk *walk, __u64 address) {
        if (!walk || walk->cursor.v8.code.function == 0)
                return WALK_GOES_ON;

        const struct v8_code *code = &walk->cursor.v8.code;
        walk->frame.code = code->function;
        walk->frame.owner = code->header;
        walk->frame.offset = (__u32) (address - code->header - v8_layout(walk)->header_bytes);
        walk->frame.flags = V8_FRAME_IS_OPTIMIZED;
        if (code->lacks_positions || walk->frame.offset + 1 >= code->exits_start)
                walk->frame.flags |= V8_FRAME_USES_EXITS;
        return WALK_GOES_ON;
}

/* Of the frame in blocks[0]; 0 if it has none, or none yet. */
VERIFIED_ONCE __u64 v8_find_shared(struct walk *walk) {
        if (!walk || walk->cursor.v8.fp - walk->cursor.v8.sp < V8_SLOT_CALLER * sizeof(__u64))
                return 0;

        const struct v8_layout *at = v8_layout(walk);
        const __u64 *slots = walk->blocks[0].words;
        __u64 function = slots[V8_SLOT_MARKER] & 1 ? slots[V8_SLOT_FUNCTION] : 0;
        if (slots[V8_SLOT_MARKER] == at->builtin_exit_marker)
                function = slots[V8_SLOT_EXIT_FUNCTION];
        if (function % sizeof function != 1)
                return 0;
        return v8_object(walk, peek_word(walk, function - 1 + at->function_shared), at->shared_type);
}

INLINED int v8_runs(struct walk *walk, __u64 shared, __u64 address) {
        return v8_find_code(walk, address) &&
               (walk->cursor.v8.code.function == 0 || v8_shared_of_code(walk) == shared);
}

/* Ignition notes in the frame where it is only when it calls. A builtin's frame may have anything there. */
VERIFIED_ONCE int v8_take_bytecode(struct walk *walk) {
        if (!walk || walk->cursor.v8.fp - walk->cursor.v8.sp < V8_IGNITION_OFFSET ||
            !read_block(walk, 1, walk->cursor.v8.fp - V8_IGNITION_OFFSET, 2 * sizeof(__u64)) ||
            block_u32(walk, 1, 0) != 0)
                return 0;

        __u64 pointer = block_u64(walk, 1, sizeof(__u64));
        if (pointer % sizeof pointer != 1)
                return 0;
        walk->frame.owner = v8_object(walk, pointer, v8_layout(walk)->bytecode_type);
        if (walk->frame.owner == 0)
                return 0;
        /* It counts from the pointer. */
        walk->frame.offset = block_u32(walk, 1, V8_SMI_VALUE) + 1 - v8_layout(walk)->bytecode_data;
        walk->frame.flags = V8_FRAME_IS_INTERPRETED;
        return 1;
}

/* The first may have called code that has no frame. */
INLINED void v8_take_function(struct walk *walk, __u64 shared) {
        struct v8_cursor *cursor = &walk->cursor.v8;
        __u64 address = cursor->pc;
        int is_found = v8_runs(walk, shared, address);

        if (!is_found && !cursor->is_past_function) {
                address = v8_find_call(walk) ?: address;
                is_found = address != cursor->pc && v8_runs(walk, shared, address);
        }
        if (is_found)
                v8_take_code(walk, address);
        else if (!v8_is_builtin(walk, address) && !v8_is_builtin(walk, cursor->pc))
                walk->frame.flags = V8_FRAME_LACKS_CODE;
        else if (cursor->is_past_function)
                v8_take_bytecode(walk);
        cursor->is_past_function = 1;
}

/* From the frame in blocks[0]. */
VERIFIED_ONCE int v8_go_to_caller(struct walk *walk) {
        if (!walk)
                return WALK_FAILED;

        struct v8_cursor *cursor = &walk->cursor.v8;
        const __u64 *slots = walk->blocks[0].words;
        __u64 fp = cursor->fp, exit = 0;

        walk->read_failed = 0;
        if (v8_is_entry(walk, slots[V8_SLOT_MARKER]) && fp - cursor->sp >= V8_ENTRY_SAVED_EXIT &&
            v8_is_builtin(walk, cursor->pc))
                exit = peek_word(walk, fp - V8_ENTRY_SAVED_EXIT);
        cursor->sp = fp + 2 * sizeof fp;
        cursor->fp = fp == cursor->last_fp ? 0 : exit ?: slots[V8_SLOT_CALLER] ?: 1;
        cursor->pc = exit != 0 ? 0 : slots[V8_SLOT_RETURN] - 1;
        return WALK_GOES_ON;
}

VERIFIED_ONCE int v8_step(struct walk *walk) {
        if (!walk)
                return WALK_FAILED;

        struct v8_cursor *cursor = &walk->cursor.v8;
        struct interpreter_frame *frame = &walk->frame;
        if (cursor->mentions_left > 0) {
                frame->code = cursor->code.function;
                frame->owner = cursor->code.header;
                frame->flags = V8_FRAME_IS_OPTIMIZED | V8_FRAME_IS_INLINED | cursor->mentions_flags |
                               --cursor->mentions_left << V8_FRAME_INDEX_SHIFT;
                return WALK_GOES_ON;
        }
        if (cursor->fp == 0)
                return WALK_ENDED;
        if (cursor->fp < cursor->sp || cursor->fp > cursor->last_fp ||
            !read_block(walk, 0, cursor->fp - V8_SLOT_CALLER * sizeof(__u64), V8_SLOT_COUNT * sizeof(__u64)))
                return WALK_FAILED;

        __u64 marker = cursor->fp > cursor->sp ? walk->blocks[0].words[V8_SLOT_MARKER] : 1;
        frame->anchor = cursor->fp;
        /* Here the return address is sure, and optimised code knows its function. */
        if (cursor->is_past_function && marker & 1 && !v8_is_builtin(walk, cursor->pc)) {
                if (!v8_find_code(walk, cursor->pc))
                        cursor->pc = 0;
                else if (cursor->code.function != 0) {
                        v8_take_code(walk, cursor->pc);
                        return v8_go_to_caller(walk);
                }
        }
        frame->code = v8_find_shared(walk);

        /* At its start and its end a function has no frame, or half of one. */
        int may_lack_frame = cursor->is_leaf && marker & 1 && !v8_is_builtin(walk, cursor->pc);
        cursor->is_leaf = 0;
        if (may_lack_frame && !v8_find_code(walk, cursor->pc))
                cursor->pc = 0;
        else if (may_lack_frame && cursor->code.function != 0 && v8_shared_of_code(walk) != frame->code) {
                v8_take_code(walk, cursor->pc);
                frame->anchor = cursor->sp;
                cursor->pc = walk->read_failed = 0;
                return WALK_GOES_ON;
        }

        if (frame->code == 0)
                frame->flags = marker == v8_layout(walk)->wasm_marker ? V8_FRAME_IS_WASM : FRAME_IS_HIDDEN;
        else if (marker & 1)
                v8_take_function(walk, frame->code);
        return v8_go_to_caller(walk);
}
