/* The walker of PHP. It follows the chain of zend_execute_data from the executor's globals. A frame's offset
 * is its line. */
#pragma once

#include "walker.h"

/* Where a sample has x28 or r15, in which the hybrid VM keeps its instruction. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define PHP_REGISTER_OP 28
#else
#define PHP_REGISTER_OP 0
#endif

#define PHP_MAX_TEXT_BYTES 4096

INLINED const struct php_offsets *php_offsets(const struct walk *walk) {
        return &walk->interpreter.layout.php.offsets;
}

VERIFIED_ONCE int php_begin(struct walk *walk) {
        if (!walk)
                return WALK_FAILED;

        const struct php_layout *layout = &walk->interpreter.layout.php;
        __u64 globals = walk->interpreter.bias + layout->globals;
        if (layout->globals_are_indirect)
                globals = peek_word(walk, globals);
        /* Until the dynamic linker has been there, no code of PHP's has run. */
        if (globals == 0)
                return WALK_ENDED;

        /* All threads see the globals, but only one runs PHP: that whose stack holds the place to which a
         * fatal error jumps. Any other stack lies above it, or ends at a thread pointer below it. */
        __u64 jump = peek_word(walk, globals + layout->offsets.error_jump);
        __u64 sp = walk->registers[SAMPLE_REGISTER_SP];
        if (jump != 0 && (jump < sp || walk->hints.thread_pointer - sp < jump - sp))
                return WALK_ENDED;

        walk->cursor.php.frame = peek_word(walk, globals + layout->offsets.current_frame);
        return walk->cursor.php.frame != 0 ? WALK_GOES_ON : WALK_ENDED;
}

/* Into blocks[1]. Returns its type, or 0. */
VERIFIED_ONCE int php_read_function(struct walk *walk, __u64 function) {
        if (!walk)
                return 0;

        const struct php_offsets *at = php_offsets(walk);
        int is_whole = read_block(walk, 1, function, at->function_lines + sizeof(__u64));
        /* An internal function is shorter, and may be the last thing in its page. */
        if (!is_whole && !read_block(walk, 1, function, at->function_handler + sizeof(__u64)))
                return 0;

        int type = block_u8(walk, 1, 0);
        if (type == PHP_INTERNAL_FUNCTION)
                walk->read_failed = 0;
        else if (!is_whole || (type != PHP_USER_FUNCTION && type != PHP_EVAL_CODE))
                return 0;
        return type;
}

/* One placeholder stands for all the generators that wait in `yield from`, of which it knows the outermost.
 * Returns the one that waits for the last frame's, or 0. */
INLINED __u64 php_find_delegator(struct walk *walk, __u64 outermost) {
        const struct php_offsets *at = php_offsets(walk);
        __u64 delegate = walk->cursor.php.generator, delegator = outermost;

        if (peek(walk, delegate + at->generator_delegator_count, sizeof(__u32)) == 1)
                delegator = peek_word(walk, delegate + at->generator_delegator);
        return peek_word(walk, delegator + at->generator_delegate) == delegate ? delegator : 0;
}

/* Of the frame in blocks[0], whose function is in blocks[1]. Returns what is called there without a frame, or
 * 0. */
VERIFIED_ONCE __u64 php_find_line(struct walk *walk) {
        if (!walk)
                return 0;

        const struct php_offsets *at = php_offsets(walk);
        __u64 first = block_u64(walk, 1, at->function_ops), op = block_u64(walk, 0, at->frame_op);
        __u64 size = (__u64) block_u32(walk, 1, at->function_op_count) * PHP_OP_BYTES;

        if (!walk->cursor.php.is_past_leaf) {
                if (walk->registers[PHP_REGISTER_OP] - first < size)
                        op = walk->registers[PHP_REGISTER_OP];
                walk->frame.anchor = op;
                walk->frame.flags |= PHP_FRAME_MAY_BE_STALE;
        }
        /* It lies elsewhere while an exception is thrown. */
        if (op - first >= size || (op - first) % PHP_OP_BYTES != 0 || !read_block(walk, 1, op, PHP_OP_BYTES))
                return 0;
        walk->frame.offset = block_u32(walk, 1, at->op_line);

        __u64 functions = walk->interpreter.layout.php.frameless_functions;
        if (functions == 0 || walk->cursor.php.gave_frameless_call ||
            block_u8(walk, 1, at->op_code) - at->first_frameless_op >= PHP_FRAMELESS_OPS)
                return 0;
        functions = peek_word(walk, walk->interpreter.bias + functions);
        return peek_word(walk, functions + block_u32(walk, 1, at->op_operand) * sizeof(__u64));
}

/* Whether the function in blocks[1] only leads to `__call`, so that its name may be a variable's value. A
 * closure of such a one passes for an internal function, but of no extension. */
INLINED int php_leads_to_magic_call(const struct walk *walk, int type) {
        const struct php_offsets *at = php_offsets(walk);
        __u32 flags = block_u32(walk, 1, at->function_flags);

        return flags & at->trampoline_flag || (type == PHP_INTERNAL_FUNCTION && flags & at->closure_flag &&
                                               block_u64(walk, 1, at->function_module) == 0);
}

/* Of the frame in blocks[0]. */
INLINED int php_take_frame(struct walk *walk, int may_be_entry) {
        const struct php_offsets *at = php_offsets(walk);
        struct interpreter_frame *frame = &walk->frame;

        frame->code = block_u64(walk, 0, at->frame_function);
        if (may_be_entry && block_u32(walk, 0, at->frame_flags) & at->entry_flag)
                frame->flags = FRAME_IS_ENTRY;
        if (!is_user_address(frame->code) || walk->read_failed)
                return frame->code == 0 ? WALK_SKIPS : WALK_FAILED;

        int type = php_read_function(walk, frame->code);
        if (walk->read_failed) {
                /* Compiled code need never touch the function's page of OPcache's memory. */
                walk->read_failed = 0;
                frame->flags |= FRAME_CODE_LASTS;
                return WALK_GOES_ON;
        }
        if (type == 0)
                return WALK_FAILED;
        if (php_leads_to_magic_call(walk, type))
                return WALK_SKIPS;

        if (type == PHP_INTERNAL_FUNCTION) {
                frame->flags = 0;
                if (block_u64(walk, 1, at->function_name) != 0)
                        return WALK_GOES_ON;
                /* One stands in for a missing constructor. The other is at the bottom of a fiber. */
                return block_u64(walk, 1, at->function_handler) != 0 ? WALK_SKIPS : WALK_ENDED;
        }

        __u64 frameless = php_find_line(walk);
        walk->read_failed = 0;
        if (frameless != 0) {
                frame->code = frameless;
                frame->offset = 0;
                frame->flags = (frame->flags & PHP_FRAME_MAY_BE_STALE) | PHP_FRAME_IS_FRAMELESS;
        }
        return WALK_GOES_ON;
}

VERIFIED_ONCE int php_step(struct walk *walk) {
        if (!walk)
                return WALK_FAILED;

        const struct php_offsets *at = php_offsets(walk);
        struct php_cursor *cursor = &walk->cursor.php;
        if (cursor->frame == 0)
                return WALK_ENDED;
        if (!read_block(walk, 0, cursor->frame, PHP_FRAME_BYTES))
                return WALK_FAILED;

        __u64 outermost = block_u64(walk, 0, at->frame_object);
        int is_delegator =
                outermost + at->generator_placeholder == cursor->frame && outermost != cursor->generator;
        walk->position = cursor->frame;
        if (is_delegator) {
                walk->position = peek_word(walk, php_find_delegator(walk, outermost) + at->generator_frame);
                read_block(walk, 0, walk->position, PHP_FRAME_BYTES);
        }

        int outcome = php_take_frame(walk, !is_delegator);
        cursor->gave_frameless_call = walk->frame.flags & PHP_FRAME_IS_FRAMELESS;
        if (cursor->gave_frameless_call) {
                walk->position++; /* the next step comes to this frame again */
                return outcome;
        }
        cursor->is_past_leaf = 1;
        cursor->generator = block_u64(walk, 0, at->frame_generator);
        if (!is_delegator)
                cursor->frame = block_u64(walk, 0, at->frame_caller);
        return outcome;
}

/* Of a long one only the end is read. Its own hash covers the rest, if PHP has worked that out. */
VERIFIED_ONCE __u64 php_digest_string(struct walk *walk, __u64 string) {
        if (!walk || string == 0 || !read_block(walk, 1, string, PHP_STRING_TEXT))
                return 0;

        __u64 size = block_u64(walk, 1, PHP_STRING_SIZE), text = string + PHP_STRING_TEXT, hash = 0;
        if (size > MAX_MIXED_BYTES)
                hash = block_u64(walk, 1, PHP_STRING_HASH) ?: mix_memory(walk, 0, text, MAX_MIXED_BYTES);
        return mix_memory(walk, hash, text, size);
}

/* Of a file's name or of a class, which several frames of a walk tend to share. */
INLINED __u64 php_digest_shared(struct walk *walk, __u64 address, int is_class) {
        if (address == 0)
                return 0;

        struct php_digest *known = &walk->cursor.php.digests[mix(0, address) % PHP_KNOWN_DIGESTS];
        if (known->address != address) {
                __u64 string = is_class ? peek_word(walk, address + php_offsets(walk)->class_name) : address;
                known->digest = php_digest_string(walk, string);
                known->address = walk->read_failed ? 0 : address;
        }
        return known->digest;
}

/* These are of the function in blocks[1]. */
INLINED __u64 php_file_of(const struct walk *walk, int type) {
        return type == PHP_INTERNAL_FUNCTION ? 0 : block_u64(walk, 1, php_offsets(walk)->function_file);
}

INLINED __u64 php_class_name_of(struct walk *walk) {
        __u64 class = block_u64(walk, 1, php_offsets(walk)->function_class);
        return class != 0 ? peek_word(walk, class + php_offsets(walk)->class_name) : 0;
}

/* By its names alone: each request may compile it anew, and each closure object has a copy. Only where they
 * lie in pages of OPcache that this process has not touched do their addresses stand in for them. */
VERIFIED_ONCE __u64 php_identify(struct walk *walk) {
        int type = walk ? php_read_function(walk, walk->frame.code) : 0;
        if (type == 0)
                return 0;

        const struct php_offsets *at = php_offsets(walk);
        __u64 name = block_u64(walk, 1, at->function_name), file = php_file_of(walk, type);
        __u64 class = block_u64(walk, 1, at->function_class), addresses = mix(mix(mix(0, name), file), class);
        if (file != 0)
                addresses = mix(addresses, block_u64(walk, 1, at->function_lines));

        if (!(walk->frame.flags & PHP_FRAME_IS_KNOWN_BY_ADDRESSES)) {
                __u64 hash = mix(mix(0, (__u64) type), php_digest_string(walk, name));
                hash = mix(mix(hash, php_digest_shared(walk, class, 1)), php_digest_shared(walk, file, 0));
                if (!walk->read_failed)
                        return hash | 1;
        }
        walk->read_failed = 0;
        walk->frame.flags |= PHP_FRAME_IS_KNOWN_BY_ADDRESSES;
        return addresses | 1;
}

INLINED int php_describe_string(struct walk *walk, int piece, __u64 string) {
        __u64 size = string != 0 ? peek_word(walk, string + PHP_STRING_SIZE) : 0;

        if (size != 0)
                describe_piece(walk, piece, string + PHP_STRING_TEXT, size);
        return size <= PHP_MAX_TEXT_BYTES;
}

VERIFIED_ONCE int php_describe(struct walk *walk) {
        int type = walk ? php_read_function(walk, walk->frame.code) : 0;
        if (type == 0)
                return 0;

        walk->description.numbers[0] = (__u64) type;
        return php_describe_string(walk, PHP_PIECE_NAME,
                                   block_u64(walk, 1, php_offsets(walk)->function_name)) &&
               php_describe_string(walk, PHP_PIECE_CLASS, php_class_name_of(walk)) &&
               php_describe_string(walk, PHP_PIECE_FILE, php_file_of(walk, type));
}
