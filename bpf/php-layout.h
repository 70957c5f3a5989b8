/* Where PHP keeps what its walker reads. */
#pragma once

#include <linux/types.h>

/* These are the same in every version, which tools/php_layouts.py checks. */
enum {
        PHP_INTERNAL_FUNCTION = 1, /* a function's first byte */
        PHP_USER_FUNCTION = 2,
        PHP_EVAL_CODE = 4,

        PHP_FRAME_BYTES = 56, /* as far as it is read */
        PHP_OP_BYTES = 32,
        PHP_FRAMELESS_OPS = 4,

        PHP_STRING_HASH = 8,
        PHP_STRING_SIZE = 16,
        PHP_STRING_TEXT = 24,
};

/* One version's. tools/php_layouts.py says what each is in PHP's terms. */
struct php_offsets {
        __u16 current_frame, error_jump;
        __u16 frame_op, frame_generator, frame_function, frame_object, frame_flags, frame_caller;
        __u16 function_flags, function_name, function_class, function_handler, function_module;
        __u16 function_ops, function_op_count, function_file, function_lines;
        __u16 op_operand, op_line, op_code;
        __u16 class_name;
        __u16 generator_frame, generator_delegate, generator_delegator_count, generator_delegator;
        __u16 generator_placeholder;
        __u32 entry_flag, trampoline_flag, closure_flag;
        __u32 first_frameless_op;
};

struct php_layout {
        __u64 globals;
        /* A program that embeds the library may have its own copy of the globals. If so, or if it could be
         * so, `globals` is the library's pointer to them. */
        __u64 globals_are_indirect;
        __u64 frameless_functions; /* 0 before 8.4 */
        struct php_offsets offsets;
};

#define PHP_KNOWN_DIGESTS 16

struct php_digest {
        __u64 address, digest;
};

struct php_cursor {
        __u64 frame;
        __u64 generator; /* of the last frame, if that was a generator's */
        __u32 is_past_leaf;
        __u32 gave_frameless_call; /* that `frame` is making */
        struct php_digest digests[PHP_KNOWN_DIGESTS];
};

/* The pieces of a description. Its one number is the function's type. */
enum {
        PHP_PIECE_NAME,
        PHP_PIECE_CLASS,
        PHP_PIECE_FILE,
};

/* A frame's flags, from FRAME_FIRST_OWN_FLAG on. */
enum {
        /* `anchor` is an instruction that the frame may have left. The VM keeps the leaf's in a register. */
        PHP_FRAME_MAY_BE_STALE = 256,
        /* A call that has no frame, known only by its caller's instruction. */
        PHP_FRAME_IS_FRAMELESS = 512,
        PHP_FRAME_IS_KNOWN_BY_ADDRESSES = 1024,
};
