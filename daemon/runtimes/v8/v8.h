/* The parts of the daemon's half of V8, whose frames bpf/v8.h captures. */
#pragma once

#include "daemon/runtimes/interpreters/interpreted-private.h"

#define V8_MAX_INLINING_DEPTH 64

bool v8_binary_detect(ElfFile *file, Buffer *facts);
void v8_binary_add_rules(ElfFile *file, TableBuilder *builder);
void v8_frame_rule(FrameRule *ret);

bool v8_name(const Description *description, Buffer *function, Buffer *file);
/* Such as the builtin that resumes after an `await`, or what stands for a function of WebAssembly. */
bool v8_is_glue(const Description *description);

bool v8_weave(Weave *weave);

/* A place in a script, in the outermost function of some optimised code or in one that is inlined there. */
typedef struct V8Place {
        int32_t function; /* its index among the inlined ones, or -1 */
        int32_t position; /* -1 if it is not known */
} V8Place;

/* Of an instruction, as V8 packs it; 0 if it has none. */
uint64_t v8_find_position(const struct v8_layout *layout, Bytes positions, uint32_t offset);
/* `row` is that of the inlinings. Either may be -1. */
uint64_t v8_pack_position(int32_t place, int32_t row);
/* What holds for any instruction between two with these positions. */
uint64_t v8_common_position(Bytes inlinings, uint64_t one, uint64_t other);
/* Innermost first. Returns how many, or 0 if the table makes no sense. */
size_t v8_unfold_position(Bytes inlinings, uint64_t position, V8Place places[V8_MAX_INLINING_DEPTH]);

/* For V8_FRAME_USES_EXITS: makes the table of those instructions whose positions are known. */
void v8_make_landmarks(const struct v8_layout *layout, const Description *description, Buffer *table);
/* Returns whether the instruction is one of them. If not, its position holds only what is sure. */
bool v8_find_landmark(Bytes table, Bytes inlinings, uint32_t offset, uint64_t *ret_position);

/* Where the lines of a process's scripts end. V8 seldom knows, so their text is read, and never kept. */
typedef struct V8Lines {
        IdMap scripts;
        size_t held_bytes;
        int64_t since_ns;
        size_t read_bytes; /* since then */
} V8Lines;

void v8_lines_deinit(V8Lines *lines, SourceHost *host);
/* `position` is -1 for the function's start. Returns 0 if it is not known. */
uint32_t v8_lines_find(V8Lines *lines, InterpretedProcess *process, const struct interpreter_frame *frame,
                       const Description *description, int32_t position);
