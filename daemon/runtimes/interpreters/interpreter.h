/* The daemon's half of an interpreter whose frames a walker in bpf/ captures. Its functions keep no state and
 * read no process, and all that they are given is untrusted. */
#pragma once

#include "daemon/capture/sampler/memory-walk.h"
#include "daemon/runtimes/interpreters/interpreted-process.h"
#include "daemon/runtimes/interpreters/weave.h"

typedef struct FrameList FrameList;

struct Interpreter {
        enum interpreter_kind kind;
        /* Its `detect` appends one InterpreterFacts, zeroed at first. It sees every binary of the host. */
        BinaryRuntime binary;

        /* Appends a function's name and its source file's path, if it has one, as UTF-8. What is not valid is
         * replaced afterwards, and what is too long is cut. Returns false if the description makes no sense.
         */
        bool (*name)(const Description *description, Buffer *function, Buffer *file);
        /* 0 if it is not known. */
        uint32_t (*line)(const Description *description, uint32_t offset);
        /* Fills in the places. Returns false if the two stacks do not fit together. */
        bool (*weave)(Weave *weave);

        /* May be NULL. A rule for the code that it generates, on x86-64. */
        bool (*find_rule)(const InterpreterFacts *facts, const RuleQuery *query, FrameRule *ret);
        /* May be NULL. Replaces pieces by what is worth keeping of them, which it puts in `room`. */
        void (*condense)(const InterpreterFacts *facts, const struct interpreter_frame *frame,
                         Description *description, Buffer *room);
        /* May be NULL, and may read the process. Before weaving, it adds the functions that are inlined in
         * the frames. Returns whether all had room. */
        bool (*expand)(InterpretedProcess *process, FrameList *frames, int64_t time_ns);
};

/* The members of a Runtime that all interpreters have in common. */
#define INTERPRETER_MEMBERS(own)                                                                        \
        .binary = &(own).binary, .interpreter = &(own), .appearance = &own##_appearance,                \
        .size_bytes = sizeof(InterpretedProcess), .open = interpreted_process_open,                     \
        .detach = interpreted_process_detach, .deinit = interpreted_process_deinit,                     \
        .sampled = interpreted_process_sampled, .observe = interpreted_process_observe,                 \
        .find_rule = interpreted_process_find_rule, .supply_frames = interpreted_process_supply_frames, \
        .locate = interpreted_process_locate
