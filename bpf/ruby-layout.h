/* Where Ruby keeps what its walker reads. */
#pragma once

#include "ruby-series.h"

/* How to get to this thread's variables of the interpreter, from the word at `locator`. */
enum ruby_locator_kind {
        RUBY_LOCATOR_NONE,   /* they are the program's, so they end at the thread pointer */
        RUBY_LOCATOR_MODULE, /* their number in the thread's table of modules */
        RUBY_LOCATOR_OFFSET, /* the distance from the thread pointer of the one at `located_offset` */
        RUBY_LOCATOR_GLOBAL, /* 2.7 has no such variables: the context of whoever last took the lock */
};

/* A few common names stay in the binary, whose pages BPF can't read in a new child. */
#define RUBY_LITERALS \
        { "", "<main>", "<top (required)>", "Object" }
#define RUBY_MAX_LITERALS 8

struct ruby_literal {
        __u32 address;
        __u16 bytes, index; /* in RUBY_LITERALS */
};

struct ruby_layout {
        struct ruby_series series;
        __u32 locator_kind, thread_local_bytes;
        __u64 locator, located_offset;
        __u64 image_start, image_bytes;
        __u64 symbols; /* the table of their names; 0 if it was not found */
        __u64 vm;      /* a pointer to it, for 3.2 */
        struct ruby_literal literals[RUBY_MAX_LITERALS];
};

struct ruby_cursor {
        __u64 frame, end;
        __u64 batch;           /* the address of the frames that blocks[0] holds, or 0 */
        __u64 coroutine_start; /* of the native stack of a fiber or the like; else 0 */
        __u64 text, text_bytes;
};

/* Own flags of a frame. */
enum {
        RUBY_FRAME_IS_C = 1 << 8,
        RUBY_FRAME_IS_EXTENSION = 1 << 9, /* its C function lies outside the interpreter */
};

/* The pieces and the numbers of a description. A literal stands in for the piece of the same index. */
enum {
        RUBY_PIECE_LABEL,
        RUBY_PIECE_OWNER,
        RUBY_PIECE_PATH,
        RUBY_PIECE_LINES,
        RUBY_PIECE_LINE_INDEX
};
enum {
        RUBY_NUMBER_LABEL_LITERAL,
        RUBY_NUMBER_OWNER_LITERAL,
        RUBY_NUMBER_METHOD_BYTES,
        RUBY_NUMBER_IS_SINGLETON,
        RUBY_NUMBER_LINE_BYTES
};

/* The index of lines ranks the first positions one by one, and the others in blocks of bits. */
enum {
        RUBY_INDEX_DIRECT_POSITIONS = 54,
        RUBY_INDEX_RANKS_PER_WORD = 9,
        RUBY_INDEX_BLOCK_POSITIONS = 512,
        RUBY_INDEX_BLOCK_BYTES = 80,
};
