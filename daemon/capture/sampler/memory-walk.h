/* Runs the walkers of bpf/ in the daemon, over whatever `read` gives. For any thread. */
#pragma once

#include "bpf/walk.h"
#include "common/base/buffer.h"

/* A larger piece of a description is left empty. */
#define MAX_PIECE_BYTES (256 * KIB)

typedef struct MemoryWalk {
        struct walk walk;
        /* `hints` is the address of this struct. Returns whether all could be read. */
        int (*read)(const struct stack_hints *hints, void *to, __u32 size, __u64 address);
} MemoryWalk;

/* Appends what BPF would send, but for descriptions. The caller has filled in `walk` up to `interpreter`. */
void memory_walk_frames(MemoryWalk *memory, Buffer *out);

/* Appends the description of a frame's function, unless another has taken its place. Only the walk's
 * `interpreter` is needed. Returns whether it could. */
bool memory_walk_describe(MemoryWalk *memory, const struct interpreter_frame *frame, Buffer *out);
