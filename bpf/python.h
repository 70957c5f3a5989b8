/* The walker of CPython. What ties its frames to the native stack depends on the version:
 *
 *   3.8, 3.9   Each call of the loop runs one frame.
 *   3.10       The same, and each call links a CFrame that lies on the native stack.
 *   3.11       A call runs many frames. Its CFrame holds the innermost, and the outermost says `is_entry`.
 *   3.12 on    Each call links a marker among the frames, which lies on the native stack. */
#pragma once

#include "walker.h"

#define PYTHON_MAX_THREADS 2048
#define PYTHON_MAX_CHARACTERS 4096
/* Of a line table, for an identity. */
#define PYTHON_MAX_MIXED_BLOCKS 4
/* From 3.14 a reference may have these bits set. */
#define PYTHON_TAG_BITS 3ULL

/* pthread_self() is the thread pointer on x86-64, and a little below it on aarch64. */
#define PYTHON_MAX_PTHREAD_BYTES 4096
/* From 3.15 the frames end in a marker that is part of the thread's state. */
#define PYTHON_MAX_STATE_BYTES 4096

INLINED const struct python_layout *python_layout(const struct walk *walk) {
        return &walk->interpreter.layout.python;
}

INLINED int python_is_static(const struct walk *walk, __u64 object) {
        const struct python_layout *layout = python_layout(walk);
        return object - walk->interpreter.bias - layout->image_start < layout->image_size;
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
        return cursor->frame != 0;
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

VERIFIED_ONCE int python_begin(struct walk *walk) {
        if (!walk)
                return WALK_FAILED;
        const struct python_layout *layout = python_layout(walk);

        /* Until Python starts, that page may not be there. */
        __u64 first =
                peek_word(walk, walk->interpreter.bias + layout->runtime + layout->runtime_interpreters);
        if (first != 0 && walk->thread_memo != 0 && python_enter_memo(walk, first))
                return WALK_GOES_ON;
        walk->read_failed = 0;

        walk->cursor.python.next_interpreter = first;
        for (int i = 0; i < PYTHON_MAX_THREADS; i++) {
                int outcome = python_search(walk);
                if (outcome != WALK_SKIPS) {
                        walk->thread_memo = walk->cursor.python.thread;
                        return outcome;
                }
        }
        return WALK_FAILED;
}

/* PyCode_Type is told by its content, since a program that embeds Python may have its own copy. */
VERIFIED_ONCE int python_is_code(struct walk *walk, __u64 object) {
        if (!walk)
                return 0;
        const struct python_layout *layout = python_layout(walk);
        struct python_cursor *cursor = &walk->cursor.python;

        __u64 type = peek_word(walk, object + layout->object_type);
        if (cursor->code_type == 0 && peek_word(walk, type + layout->type_basic_size) == layout->code_size)
                cursor->code_type = type;
        return type != 0 && type == cursor->code_type;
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

/* In 3.10 and 3.11, at the outermost frame that a call of the loop runs. Returns whether the CFrames agree.
 */
INLINED int python_leave_cframe(struct walk *walk) {
        const struct python_layout *layout = python_layout(walk);
        struct python_cursor *cursor = &walk->cursor.python;

        walk->frame.anchor = cursor->cframe;
        cursor->cframe = peek_word(walk, cursor->cframe + layout->cframe_previous);
        return layout->minor == 10 || peek_word(walk, cursor->cframe + layout->cframe_frame) == cursor->frame;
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
        __u64 size = layout->minor <= 10 ? layout->frame_instruction + sizeof(__u32)
                                         : layout->frame_is_entry + layout->frame_owner + 1ULL;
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
        if (!python_is_code(walk, code))
                return WALK_FAILED;
        walk->frame.code = code;
        walk->frame.offset = python_offset(walk);

        if (layout->minor > 11 || (layout->minor == 11 && !block_u8(walk, 0, layout->frame_is_entry)))
                return cursor->frame != 0 ? WALK_GOES_ON : WALK_FAILED;
        walk->frame.flags = FRAME_IS_ENTRY;
        return layout->minor <= 9 || python_leave_cframe(walk) ? WALK_GOES_ON : WALK_FAILED;
}

/* Into the cursor's `text`. Uses blocks[1]. */
VERIFIED_ONCE int python_read_text(struct walk *walk, __u64 object) {
        if (!walk)
                return 0;
        const struct python_layout *layout = python_layout(walk);
        struct python_text *text = &walk->cursor.python.text;

        read_block(walk, 1, object, layout->text_state + sizeof(__u32));
        __u64 state = block_u32(walk, 1, layout->text_state),
              length = block_u64(walk, 1, layout->text_length);
        text->hash = (__s64) block_u64(walk, 1, layout->text_hash);
        text->character_bytes = state >> (layout->text_kind_bit & 31) & 7;
        text->size =
                (length < PYTHON_MAX_CHARACTERS ? length : PYTHON_MAX_CHARACTERS) * text->character_bytes;

        if (!(state >> (layout->text_compact_bit & 31) & 1))
                text->address = peek_word(walk, object + layout->text_compact_data);
        else if (state >> (layout->text_ascii_bit & 31) & 1)
                text->address = object + layout->text_ascii_data;
        else
                text->address = object + layout->text_compact_data;
        return !walk->read_failed;
}

/* Mixes in one block at most, from the start of that memory. Uses blocks[1]. */
VERIFIED_ONCE __u64 python_mix_block(struct walk *walk, __u64 hash, __u64 address, __u64 size) {
        if (!walk || size == 0)
                return hash;
        if (size > sizeof(union block))
                size = sizeof(union block);

        walk->blocks[1].words[(size - 1) / 8 % 32] = 0;
        read_block(walk, 1, address, size);
        for (__u64 i = 0; i < sizeof(union block) / 8 && i * 8 < size; i++)
                hash = mix(hash, walk->blocks[1].words[i]);
        return hash;
}

INLINED __u64 python_mix_text(struct walk *walk, __u64 hash, __u64 object) {
        const struct python_text *text = &walk->cursor.python.text;

        if (python_is_static(walk, object) || !python_read_text(walk, object))
                return mix(hash, object);
        if (text->hash != -1)
                return mix(hash, (__u64) text->hash);

        __u64 skipped = text->size > sizeof(union block) ? text->size - sizeof(union block) : 0;
        return python_mix_block(walk, mix(hash, text->size), text->address + skipped, text->size - skipped);
}

/* The version alone will not do, since each new interpreter counts anew. */
VERIFIED_ONCE __u64 python_identify(struct walk *walk) {
        if (!walk)
                return 0;
        const struct python_layout *layout = python_layout(walk);

        if (python_is_static(walk, walk->frame.code)) {
                walk->frame.flags |= FRAME_CODE_LASTS;
                return mix(1, walk->frame.code);
        }
        if (!read_block(walk, 0, walk->frame.code, layout->code_lines + sizeof(__u64)))
                return 0;

        __u64 lines = block_u64(walk, 0, layout->code_lines);
        __u64 version = layout->code_version != 0 ? block_u32(walk, 0, layout->code_version) : 0;
        __u64 hash = mix(mix(walk->frame.code, lines),
                         version << 32 | block_u32(walk, 0, layout->code_first_line));
        hash = python_mix_text(walk, hash, block_u64(walk, 0, layout->code_name));
        hash = python_mix_text(walk, hash, block_u64(walk, 0, layout->code_file));
        if (version != 0)
                return hash;

        __u64 size = peek_word(walk, lines + layout->object_size);
        for (__u64 done = 0; done < PYTHON_MAX_MIXED_BLOCKS * sizeof(union block) && done < size;
             done += sizeof(union block))
                hash = python_mix_block(walk, hash, lines + layout->bytes_data + done, size - done);
        return mix(hash, size);
}

INLINED void python_describe_text(struct walk *walk, int piece, __u64 object) {
        const struct python_text *text = &walk->cursor.python.text;

        python_read_text(walk, object);
        describe_piece(walk, piece, text->address, text->size);
        walk->description.numbers[piece] = text->character_bytes;
}

VERIFIED_ONCE int python_describe(struct walk *walk) {
        if (!walk)
                return 0;
        const struct python_layout *layout = python_layout(walk);

        if (!read_block(walk, 0, walk->frame.code, layout->code_lines + sizeof(__u64)))
                return 0;

        __u64 lines = block_u64(walk, 0, layout->code_lines);
        python_describe_text(walk, PYTHON_PIECE_NAME, block_u64(walk, 0, layout->code_name));
        python_describe_text(walk, PYTHON_PIECE_FILE, block_u64(walk, 0, layout->code_file));
        __u64 lines_size = peek_word(walk, lines + layout->object_size);
        describe_piece(walk, PYTHON_PIECE_LINES, lines + layout->bytes_data, lines_size);
        walk->description.numbers[PYTHON_NUMBER_LINES_BYTES] = lines_size;
        walk->description.numbers[PYTHON_NUMBER_FIRST_LINE] = block_u32(walk, 0, layout->code_first_line);
        walk->description.numbers[PYTHON_NUMBER_MINOR] = layout->minor;
        return !walk->read_failed;
}
