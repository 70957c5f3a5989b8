/* Supplies the frames of a sample, and judges whether its stack is whole. */

#include <assert.h>

#include "daemon/runtimes/interpreters/interpreted-private.h"

static_assert(INTERPRETER_MAX_STEPS <= MAX_SUPPLIED_DEPTH, "each frame has room");

static void cut(FrameSupply *supply, TruncationCause cause) {
        supply->is_whole = false;
        supply->cause = cause;
        if (supply->count > 0)
                supply->native_count = MIN(supply->native_count, supply->places[supply->count - 1]);
}

/* The native frames that may be running interpreted code. */
static size_t count_runners(const InterpreterFacts *facts, const FrameSupply *supply) {
        size_t count = 0;

        FOREACH_ARRAY(native, supply->natives, supply->native_count)
                count += facts->loop[0].size > 0 ? is_in_loop(facts, native)
                                                 : native->link_address != 0 || native->is_generated;
        return count;
}

/* Generated code for which the interpreter has no rules is a perf map's trampolines, one for each frame. */
static bool has_trampolines(const InterpretedProcess *process, const FrameSupply *supply) {
        FOREACH_ARRAY(native, supply->natives, interpreter_of(process)->find_rule ? 0 : supply->native_count)
                if (native->is_generated)
                        return true;
        return false;
}

/* Returns how many frames it got through: it stops at the first that has no function. */
static size_t name_frames(const InterpretedProcess *process, const FrameList *frames, const uint16_t *places,
                          FrameSupply *supply) {
        supply->count = 0;
        for (size_t i = 0; i < frames->count; i++) {
                const struct interpreter_frame *frame = &frames->items[i];
                if (frame->flags & FRAME_IS_HIDDEN)
                        continue;

                const InterpretedFunction *function =
                        interpreted_function_of(process, frame, supply->time_ns);
                if (!function || function->id == 0)
                        return i;
                supply->frames[supply->count] =
                        (CapturedFrame){ .id = function->id, .offset = frame->offset };
                supply->places[supply->count++] = places[i];
        }
        return frames->count;
}

/* Returns false if the two stacks do not fit together. */
static bool weave_frames(InterpretedProcess *process, FrameList *frames, bool are_all, FrameSupply *supply) {
        if (interpreter_of(process)->expand &&
            !interpreter_of(process)->expand(process, frames, supply->time_ns))
                are_all = false;

        uint16_t places[INTERPRETER_MAX_STEPS];
        Weave weave = { .facts = facts_of(process),
                        .context = &supply->sample->user,
                        .natives = supply->natives,
                        .native_count = supply->native_count,
                        .natives_are_whole = supply->is_whole && are_all,
                        .frames = frames->items,
                        .frame_count = frames->count,
                        .places = places };
        if (!interpreter_of(process)->weave(&weave))
                return false;

        supply->native_count = weave.native_count;
        supply->is_whole = weave.natives_are_whole;
        size_t named = name_frames(process, frames, places, supply);
        if (named < frames->count) {
                interpreted_frames_learn_missing(process, frames, supply->time_ns);
                named = name_frames(process, frames, places, supply);
        }
        if (named < frames->count || !are_all)
                cut(supply, named < frames->count ? TRUNCATED_NO_INTERPRETER_FRAMES : TRUNCATED_TOO_DEEP);
        return true;
}

void interpreted_process_supply_frames(RuntimeSource *source, FrameSupply *supply) {
        InterpretedProcess *process = (InterpretedProcess *) source;
        const InterpreterFacts *facts = facts_of(process);
        Cursor rest;
        struct interpreted head = interpreted_head_read(process, supply->sample, &rest);
        FrameList frames;

        if (supply->native_count == 0) /* in an exec or an exit */
                return;
        if (head.outcome != WALK_ENDED && head.outcome != WALK_TOO_DEEP) {
                if (count_runners(facts, supply) > 0 && !has_trampolines(process, supply))
                        cut(supply, TRUNCATED_NO_INTERPRETER_FRAMES);
                return;
        }

        interpreted_frames_read(process, rest, supply->time_ns, false, &frames);
        if (frames.count > 0 ? !weave_frames(process, &frames, head.outcome == WALK_ENDED, supply)
                             : head.outcome == WALK_TOO_DEEP ||
                                       (facts->loop[0].size > 0 && count_runners(facts, supply) > 0))
                cut(supply, TRUNCATED_NO_INTERPRETER_FRAMES);
}
