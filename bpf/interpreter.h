/* What BPF and the daemon share of interpreters: how one is found in a process, and what a walk gives. */
#pragma once

#include "php-layout.h"
#include "python-layout.h"
#include "ruby-layout.h"
#include "v8-layout.h"

/* A deeper stack keeps its leaf end. Steps that give no frame count too. */
#define INTERPRETER_MAX_STEPS 1024
#define SEEN_FUNCTIONS 65536
#define THREAD_MEMOS 4096
#define DESCRIPTION_PIECES 7
#define DESCRIPTION_NUMBERS 7

enum interpreter_kind {
        INTERPRETER_NONE,
        INTERPRETER_PYTHON,
        INTERPRETER_RUBY,
        INTERPRETER_PHP,
        INTERPRETER_V8,
};

/* What a binary tells. Its addresses are those of the file. */
union interpreter_layout {
        struct python_layout python;
        struct ruby_layout ruby;
        struct php_layout php;
        struct v8_layout v8;
};

/* One process's. A forked child gets a copy. */
struct interpreter {
        __u32 kind;
        __u32 registration; /* the daemon's number for it */
        __u64 salt;         /* with another, each function is described anew */
        __u64 bias;         /* an address in the process, less the same in the file */
        __u64 learned[2]; /* what `begin` keeps for later walks of any thread; 0 at first, and at any time */
        union interpreter_layout layout;
};

enum {
        FRAME_IS_ENTRY = 1, /* native code called it, so it is the outermost that one call of the loop runs */
        FRAME_IS_HIDDEN = 2,    /* it only tells where others go, and has no code */
        FRAME_CODE_LASTS = 4,   /* it is never freed, so it may be named later even if it has no identity */
        FRAME_IS_DESCRIBED = 8, /* its description is sent after it; not for walkers */
        FRAME_FIRST_OWN_FLAG = 256,
};

struct interpreter_frame {
        __u64 code;
        __u64 owner;    /* whatever else its name depends on, such as a class; or 0 */
        __u64 identity; /* 0 if that could not be read */
        __u64 anchor;   /* an address in the native frame that runs it; or 0 */
        __u32 offset;   /* from which its line follows */
        __u32 flags;
};

struct description_piece {
        __u64 address;
        __u64 size;
};

/* What a function's name, file and lines are made from. When it is sent, the bytes of each piece follow, each
 * padded to a multiple of 8. Equal numbers and bytes make one function, so neither should hold addresses. */
struct description {
        __u64 identity;
        __u64 numbers[DESCRIPTION_NUMBERS];
        struct description_piece pieces[DESCRIPTION_PIECES];
};

enum walk_outcome {
        WALK_NOT_TRIED,
        WALK_GOES_ON,
        WALK_SKIPS, /* this step has no frame */
        WALK_ENDED,
        WALK_FAILED,
        WALK_TOO_DEEP,
};

enum {
        NEWS_DESCRIPTIONS = 1,
        NEWS_UNDESCRIBED = 2, /* the daemon has to read some function itself */
};

/* Followed by the frames, leaf first. */
struct interpreted {
        __u32 registration;
        __u16 outcome;
        __u16 news;
};

static inline __u64 padded_piece_bytes(__u64 size) {
        return (size + 7) & ~7ULL;
}
