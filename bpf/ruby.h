/* The walker of Ruby. A thread or a fiber has an execution context, whose control frames lie in a row at the
 * end of its VM stack. A frame's `owner` is the entry of the method that it runs or is written in. Its `code`
 * is the body of its instructions, which the collector never moves; a C method has none. */
#pragma once

#include "ruby-objects.h"

#define RUBY_MAX_VM_STACK_WORDS (1ULL << 28)
#define RUBY_MAX_THREADS 256
#define RUBY_MAX_NESTING 32
#define RUBY_MAX_TEXT_BYTES 4096
/* `putnil` and `leave`. */
#define RUBY_EMPTY_CODE_WORDS 2
/* Between the kernel's start of the main stack and Ruby's lie the arguments, or the first frames. */
#define RUBY_MAIN_STACK_SLACK (64ULL << 10)

/* A thread's variables may still name a context that it has left or is about to enter. So one counts only if
 * its thread points back at it, and its native stack is the one in use. */
VERIFIED_ONCE int ruby_enter_context(struct walk *walk, __u64 context) {
        if (!walk || context % 8 != 0 || !is_user_address(context))
                return 0;

        const struct ruby_series *series = ruby_series(walk);
        if (!read_block(walk, 1, context, series->context_native_bytes + 8))
                return 0;

        __u64 stack = block_u64(walk, 1, RUBY_CONTEXT_STACK),
              words = block_u64(walk, 1, RUBY_CONTEXT_STACK_WORDS);
        __u64 frame = block_u64(walk, 1, RUBY_CONTEXT_FRAME), bytes = 8 * words, end = stack + bytes;
        __u64 start = block_u64(walk, 1, series->context_native_start);
        if (words > RUBY_MAX_VM_STACK_WORDS || frame - stack >= bytes ||
            (end - frame) % series->frame_bytes != 0 ||
            start - walk->registers[SAMPLE_REGISTER_SP] > block_u64(walk, 1, series->context_native_bytes))
                return 0;

        /* Amid a switch of fibers, the thread already points at the next one. */
        __u64 thread = block_u64(walk, 1, series->context_thread);
        __u64 current = peek_word(walk, thread + series->thread_context);
        if (current != context &&
            (current == 0 || peek_word(walk, current + series->context_thread) != thread))
                return 0;

        walk->cursor.ruby.frame = frame;
        walk->cursor.ruby.end = end;

        /* Up to 3.2 a thread's VM stack lies inside its native one, just after the first frames. */
        __u64 thread_pointer = walk->hints.thread_pointer;
        if (start == stack && thread_pointer - end < bytes) {
                walk->hole_start = stack;
                walk->hole_end = end;
        } else if (thread_pointer - start >= bytes &&
                   start - walk->hints.start_stack + RUBY_MAIN_STACK_SLACK > 2 * RUBY_MAIN_STACK_SLACK) {
                walk->stack_end = start;
                walk->cursor.ruby.coroutine_start = start;
        }
        return 1;
}

/* The context's place among the variables is not exported by every series. */
VERIFIED_ONCE int ruby_search_thread_locals(struct walk *walk, __u64 address) {
        if (!walk)
                return 0;

        __u32 bytes = walk->interpreter.layout.ruby.thread_local_bytes;
        if (!read_block(walk, 0, address, bytes))
                return 0;
        if (ruby_enter_context(walk, block_u64(walk, 0, walk->interpreter.learned[0])))
                return 1;
        for (__u32 offset = 0; offset < sizeof(union block) && offset < bytes; offset += 8)
                if (ruby_enter_context(walk, block_u64(walk, 0, offset))) {
                        walk->interpreter.learned[0] = offset;
                        return 1;
                }
        return 0;
}

/* The threads are in a ring, linked by their first words. */
VERIFIED_ONCE int ruby_search_threads(struct walk *walk, __u64 any_context) {
        if (!walk || any_context == 0)
                return 0;

        const struct ruby_series *series = ruby_series(walk);
        __u64 first = peek_word(walk, any_context + series->context_thread), thread = first;
        for (__u32 i = 0; i < RUBY_MAX_THREADS; i++) {
                read_block(walk, 0, thread, series->thread_id + 8);
                if (block_u64(walk, 0, series->thread_id) == walk->hints.thread_pointer)
                        return ruby_enter_context(walk, block_u64(walk, 0, series->thread_context));
                thread = block_u64(walk, 0, 0);
                if (thread == first)
                        break;
        }
        return 0;
}

INLINED int ruby_find_context(struct walk *walk) {
        const struct ruby_layout *layout = &walk->interpreter.layout.ruby;
        __u64 thread_pointer = walk->hints.thread_pointer;

        if (layout->locator_kind == RUBY_LOCATOR_NONE)
                return ruby_search_thread_locals(walk, thread_pointer - layout->located_offset);

        __u64 locator = peek_word(walk, walk->interpreter.bias + layout->locator);
        if (layout->locator_kind == RUBY_LOCATOR_GLOBAL)
                return ruby_search_threads(walk, locator);
        if (layout->locator_kind == RUBY_LOCATOR_OFFSET)
                return ruby_search_thread_locals(walk, thread_pointer + locator - layout->located_offset);

        /* A module takes two words in glibc's table, and one in musl's. */
        __u64 modules = peek_word(walk, thread_pointer + 8);
        return ruby_search_thread_locals(walk, peek_word(walk, modules + 16 * locator)) ||
               ruby_search_thread_locals(walk, peek_word(walk, modules + 8 * locator));
}

/* If no context is found although one runs, the native stack shows that. */
VERIFIED_ONCE int ruby_begin(struct walk *walk) {
        if (!walk)
                return WALK_FAILED;

        int found = ruby_find_context(walk);
        walk->read_failed = 0;
        return found ? WALK_GOES_ON : WALK_ENDED;
}

INLINED __u64 ruby_frame_field(const struct walk *walk, __u64 offset) {
        return block_u64(walk, 0, walk->position - walk->cursor.ruby.batch + offset);
}

/* An environment ends in three words: a method's entry or the like, the outer environment, and flags. */
enum {
        RUBY_ENVIRONMENT_METHOD = 0,
        RUBY_ENVIRONMENT_OUTER = 8,
        RUBY_ENVIRONMENT_FLAGS = 16
};

/* Into blocks[1]. Gives the flags. */
INLINED __u64 ruby_read_environment(struct walk *walk, __u64 address) {
        read_block(walk, 1, address - RUBY_ENVIRONMENT_FLAGS, RUBY_ENVIRONMENT_FLAGS + 8);
        return block_u64(walk, 1, RUBY_ENVIRONMENT_FLAGS);
}

/* Goes outward from the environment in blocks[1]. The code of an `eval` is no part of its method. */
VERIFIED_ONCE __u64 ruby_find_method(struct walk *walk) {
        for (int depth = 0; walk && depth < RUBY_MAX_NESTING; depth++) {
                __u64 flags = block_u64(walk, 1, RUBY_ENVIRONMENT_FLAGS);
                if ((flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_METHOD)
                        return block_u64(walk, 1, RUBY_ENVIRONMENT_METHOD);
                if (flags & RUBY_FLAG_LOCAL || (flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_EVAL)
                        break;
                ruby_read_environment(walk, block_u64(walk, 1, RUBY_ENVIRONMENT_OUTER) & ~3ULL);
        }
        return 0;
}

/* Into blocks[1]. Once a method sets $~ or $_, their holder stands in its entry's place. */
INLINED int ruby_read_method(struct walk *walk, __u64 owner) {
        __u64 flags = ruby_read_object(walk, owner);

        if ((flags & RUBY_INTERNAL_MASK) == RUBY_INTERNAL_SVAR)
                flags = ruby_read_object(walk, block_u64(walk, 1, RUBY_SVAR_METHOD));
        return (flags & RUBY_INTERNAL_MASK) == RUBY_INTERNAL_METHOD;
}

/* The frame's environment is in blocks[1]. The offset is 1 more than the instruction's
 * position, or 0 if that is not known. */
INLINED int ruby_step_in_code(struct walk *walk, __u64 flags) {
        struct interpreter_frame *frame = &walk->frame;

        frame->owner = ruby_find_method(walk);
        if ((ruby_read_object(walk, ruby_frame_field(walk, RUBY_FRAME_ISEQ)) & RUBY_INTERNAL_MASK) !=
            RUBY_INTERNAL_ISEQ)
                return WALK_FAILED;
        frame->code = block_u64(walk, 1, RUBY_ISEQ_BODY);
        read_block(walk, 1, frame->code, RUBY_BODY_CODE + 8);

        __u64 words = block_u32(walk, 1, RUBY_BODY_WORDS);
        __u64 next = (ruby_frame_field(walk, RUBY_FRAME_PC) - block_u64(walk, 1, RUBY_BODY_CODE)) / 8;
        /* An extension is set up under an empty frame that no loop runs. */
        if ((flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_TOP && next == 0 && words <= RUBY_EMPTY_CODE_WORDS)
                return WALK_SKIPS;

        frame->offset = next <= words ? (__u32) next + (next == 0) : 0;
        frame->flags = flags & RUBY_FLAG_FINISH ? FRAME_IS_ENTRY : 0;
        return WALK_GOES_ON;
}

INLINED int ruby_step_in_c(struct walk *walk) {
        walk->frame.owner = block_u64(walk, 1, RUBY_ENVIRONMENT_METHOD);
        walk->frame.flags = RUBY_FRAME_IS_C;
        return walk->interpreter.layout.ruby.symbols != 0 ? WALK_GOES_ON : WALK_SKIPS;
}

/* After the last frame, a hidden one tells where a coroutine's native stack starts. */
INLINED int ruby_step_past_end(struct walk *walk) {
        walk->frame.flags = FRAME_IS_HIDDEN;
        walk->frame.anchor = walk->cursor.ruby.coroutine_start;
        walk->cursor.ruby.coroutine_start = 0;
        return walk->frame.anchor != 0 ? WALK_GOES_ON : WALK_ENDED;
}

VERIFIED_ONCE int ruby_step(struct walk *walk) {
        if (!walk)
                return WALK_FAILED;

        struct ruby_cursor *cursor = &walk->cursor.ruby;
        walk->position = cursor->frame;
        cursor->frame += ruby_series(walk)->frame_bytes;
        if (walk->position >= cursor->end)
                return ruby_step_past_end(walk);

        if (walk->position - cursor->batch > sizeof(union block) - RUBY_FRAME_ENVIRONMENT - 8) {
                __u64 rest = cursor->end - walk->position;
                cursor->batch = walk->position;
                read_block(walk, 0, walk->position, rest < sizeof(union block) ? rest : sizeof(union block));
        }

        __u64 flags = ruby_read_environment(walk, ruby_frame_field(walk, RUBY_FRAME_ENVIRONMENT));
        switch (flags & RUBY_MAGIC_MASK) {
        case RUBY_MAGIC_METHOD:
        case RUBY_MAGIC_BLOCK:
        case RUBY_MAGIC_CLASS:
        case RUBY_MAGIC_TOP:
        case RUBY_MAGIC_EVAL:
        case RUBY_MAGIC_RESCUE:
                return ruby_step_in_code(walk, flags);
        case RUBY_MAGIC_CFUNC:
                return ruby_step_in_c(walk);
        case RUBY_MAGIC_IFUNC:
        case RUBY_MAGIC_DUMMY:
                return WALK_SKIPS;
        default:
                return WALK_FAILED;
        }
}

INLINED int ruby_read_body(struct walk *walk) {
        walk->cursor.ruby.batch = 0;
        return read_block(walk, 0, walk->frame.code, ruby_series(walk)->body_method + 8);
}

/* Of the body in blocks[0]. Where the real path is another, both are in an array. */
INLINED __u64 ruby_path(struct walk *walk) {
        __u64 path = block_u64(walk, 0, RUBY_BODY_PATH), real = ruby_array_item(walk, path, 1);

        if (real == 0)
                return path;
        return is_user_address(real) ? real : ruby_array_item(walk, path, 0);
}

INLINED __u64 ruby_line_table_bytes(const struct walk *walk) {
        const struct ruby_series *series = ruby_series(walk);
        return (__u64) block_u32(walk, 0, series->body_line_count) * series->line_bytes;
}

/* Text in the binary never changes, and its page may be out of BPF's reach. */
INLINED __u64 ruby_mix_text(struct walk *walk, __u64 hash) {
        const struct ruby_cursor *cursor = &walk->cursor.ruby;

        return ruby_is_in_image(walk, cursor->text)
                       ? mix(hash, cursor->text)
                       : mix_memory(walk, hash, cursor->text, cursor->text_bytes);
}

INLINED __u64 ruby_identify_by_content(struct walk *walk) {
        if (!ruby_read_body(walk) || !ruby_find_text(walk, block_u64(walk, 0, RUBY_BODY_LABEL)))
                return 0;

        __u64 hash = ruby_mix_text(walk, mix(walk->frame.code, block_u32(walk, 0, RUBY_BODY_WORDS)));
        if (!ruby_find_text(walk, ruby_path(walk)))
                return 0;
        return mix_memory(walk, ruby_mix_text(walk, hash), block_u64(walk, 0, ruby_series(walk)->body_lines),
                          ruby_line_table_bytes(walk));
}

/* Each definition of a method gets a new serial number, and keeps its code alive, blocks and all. */
VERIFIED_ONCE __u64 ruby_identify(struct walk *walk) {
        if (!walk)
                return 0;
        if (!ruby_read_method(walk, walk->frame.owner))
                return walk->frame.flags & RUBY_FRAME_IS_C ? 0 : ruby_identify_by_content(walk);

        __u64 hash = mix(walk->frame.code, block_u64(walk, 1, RUBY_METHOD_OWNER));
        read_block(walk, 1, block_u64(walk, 1, RUBY_METHOD_DEFINITION), RUBY_DEFINITION_SERIAL + 8);
        if (walk->frame.flags & RUBY_FRAME_IS_C &&
            !ruby_is_in_image(walk, block_u64(walk, 1, RUBY_DEFINITION_CODE)))
                walk->frame.flags |= RUBY_FRAME_IS_EXTENSION;
        return mix(hash, block_u64(walk, 1, RUBY_DEFINITION_SERIAL));
}

/* Of the text in the cursor; 0 if it is none. */
VERIFIED_ONCE int ruby_find_literal(struct walk *walk) {
        for (int i = 0; walk && i < RUBY_MAX_LITERALS; i++) {
                const struct ruby_literal *literal = &walk->interpreter.layout.ruby.literals[i];
                if (walk->cursor.ruby.text == walk->interpreter.bias + literal->address &&
                    walk->cursor.ruby.text_bytes == literal->bytes)
                        return literal->index;
        }
        return 0;
}

INLINED int ruby_describe_text(struct walk *walk, int piece, __u64 string) {
        if (!ruby_find_text(walk, string) || walk->cursor.ruby.text_bytes > RUBY_MAX_TEXT_BYTES)
                return 0;

        int literal = piece != RUBY_PIECE_PATH ? ruby_find_literal(walk) : 0;
        if (literal != 0)
                walk->description.numbers[piece] = (__u32) literal;
        else
                describe_piece(walk, piece, walk->cursor.ruby.text, walk->cursor.ruby.text_bytes);
        return 1;
}

/* A singleton class has no name, but the class or module that it belongs to may. */
INLINED void ruby_describe_owner(struct walk *walk, __u64 class) {
        const struct ruby_series *series = ruby_series(walk);
        __u64 flags = ruby_read_object(walk, class);

        if ((flags & RUBY_TYPE_MASK) == RUBY_TYPE_CLASS && flags & series->class_singleton) {
                walk->description.numbers[RUBY_NUMBER_IS_SINGLETON] = 1;
                class = ruby_class_property(walk, class, series->class_attached, series->attached_id);
                flags = ruby_read_object(walk, class);
        }
        if (ruby_is_class_or_module(flags))
                ruby_describe_text(walk, RUBY_PIECE_OWNER,
                                   ruby_class_property(walk, class, series->class_path, 0));
}

INLINED __u64 ruby_line_index_bytes(__u64 positions) {
        if (positions < RUBY_INDEX_DIRECT_POSITIONS)
                return (positions + RUBY_INDEX_RANKS_PER_WORD - 1) / RUBY_INDEX_RANKS_PER_WORD * 8;

        __u64 blocks = (positions - RUBY_INDEX_DIRECT_POSITIONS + RUBY_INDEX_BLOCK_POSITIONS - 1) /
                       RUBY_INDEX_BLOCK_POSITIONS;
        return 8ULL * (RUBY_INDEX_DIRECT_POSITIONS / RUBY_INDEX_RANKS_PER_WORD) +
               blocks * RUBY_INDEX_BLOCK_BYTES;
}

/* Leaves the body in blocks[0]. */
INLINED int ruby_describe_code(struct walk *walk) {
        const struct ruby_series *series = ruby_series(walk);

        if (!ruby_read_body(walk) || !ruby_find_text(walk, block_u64(walk, 0, RUBY_BODY_BASE_LABEL)))
                return 0;
        walk->description.numbers[RUBY_NUMBER_METHOD_BYTES] = walk->cursor.ruby.text_bytes;
        walk->description.numbers[RUBY_NUMBER_LINE_BYTES] = series->line_bytes;

        __u64 index = block_u64(walk, 0, series->body_line_index);
        describe_piece(walk, RUBY_PIECE_LINES, block_u64(walk, 0, series->body_lines),
                       ruby_line_table_bytes(walk));
        describe_piece(walk, RUBY_PIECE_LINE_INDEX, index,
                       index ? ruby_line_index_bytes(block_u32(walk, 0, RUBY_BODY_WORDS)) : 0);
        return ruby_describe_text(walk, RUBY_PIECE_LABEL, block_u64(walk, 0, RUBY_BODY_LABEL)) &&
               ruby_describe_text(walk, RUBY_PIECE_PATH, ruby_path(walk));
}

INLINED int ruby_describe_c(struct walk *walk) {
        if (!ruby_read_method(walk, walk->frame.owner))
                return 0;

        __u64 id = peek_word(walk, block_u64(walk, 1, RUBY_METHOD_DEFINITION) + RUBY_DEFINITION_ID);
        if (!ruby_describe_text(walk, RUBY_PIECE_LABEL, ruby_name_of_id(walk, id)))
                return 0;
        walk->description.numbers[RUBY_NUMBER_METHOD_BYTES] = walk->cursor.ruby.text_bytes;
        return 1;
}

VERIFIED_ONCE int ruby_describe(struct walk *walk) {
        if (!walk)
                return 0;

        int is_c = (walk->frame.flags & RUBY_FRAME_IS_C) != 0;
        if (!(is_c ? ruby_describe_c(walk) : ruby_describe_code(walk)))
                return 0;
        if (!ruby_read_method(walk, walk->frame.owner))
                return 1;

        /* The entry is another method's in a frame that is half pushed, and once the running one is refined.
         */
        __u64 class = block_u64(walk, 1, RUBY_METHOD_OWNER);
        __u64 defined = peek_word(walk, block_u64(walk, 1, RUBY_METHOD_DEFINITION) + RUBY_DEFINITION_CODE);
        __u64 running = block_u64(walk, 0, ruby_series(walk)->body_method);
        if (is_c || defined == running) {
                ruby_describe_owner(walk, class);
                return 1;
        }
        return ruby_read_object(walk, defined) && ruby_read_object(walk, running); /* unless one has moved */
}
