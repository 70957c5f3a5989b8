/* What the files that implement interpreted-process.h share. */
#pragma once

#include "daemon/runtimes/interpreters/interpreter.h"

struct FrameList {
        struct interpreter_frame items[INTERPRETER_MAX_STEPS];
        size_t count;
};

static inline const InterpreterFacts *facts_of(const InterpretedProcess *process) {
        return (const void *) process->source.facts.data;
}

static inline const Interpreter *interpreter_of(const InterpretedProcess *process) {
        return process->source.kind->interpreter;
}

bool interpreted_process_may_be_read(const InterpretedProcess *process);

/* With a new salt, so BPF describes each function anew. */
void interpreted_process_enter(InterpretedProcess *process, uint64_t flags);

/* With `are_final`, one that comes with no description has none to be had. */
void interpreted_frames_read(InterpretedProcess *process, Cursor cursor, int64_t time_ns, bool are_final,
                             FrameList *frames);

/* Gives WALK_NOT_TRIED for frames that were captured for another program with this pid. */
struct interpreted interpreted_head_read(const InterpretedProcess *process, const CapturedSample *sample,
                                         Cursor *ret_rest);

const InterpretedFunction *interpreted_function_of(const InterpretedProcess *process,
                                                   const struct interpreter_frame *frame, int64_t time_ns);

void interpreted_frames_learn_missing(InterpretedProcess *process, const FrameList *frames, int64_t time_ns);
