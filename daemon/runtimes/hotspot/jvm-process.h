/* A process that has a JVM, and the errands that read it, within their share of time and memory. */
#pragma once

#include <limits.h>

#include "daemon/runtimes/hotspot/frames.h"
#include "daemon/runtimes/source.h"

/* Owns all that an errand touches. It is lost if one hangs. */
typedef struct Reading {
        Errand errand;
        Jvm *jvm;
        bool walks, interrupted;
        Frame frame;
        StackCopy stack;
        Buffer stack_bytes;
        char label[NAME_MAX + 1];
        JvmSteps *steps; /* of the sample that is being unwound; or NULL */
} Reading;

typedef struct JvmProcess {
        RuntimeSource source;
        Reading *reading;    /* or NULL */
        uint32_t generation; /* of its locations */
        size_t charged_bytes;
        int64_t round_ns, allowance_ns, layout_tried_ns;
        int64_t waited_ns; /* outlasts a reading that is lost */
        int64_t rush_until_ns;
        bool has_ended;

        /* The walk under way. */
        int64_t walk_ns;
        size_t next_step;
        bool met_unknown_code;

        Buffer advice;
        ARRAY(SourceLine) lines;
} JvmProcess;

/* For a sample of that time. NULL until its layout is known. */
Jvm *jvm_process_get(JvmProcess *process, int64_t time_ns);
void jvm_process_drop(JvmProcess *process);

/* Appends to the reading's steps. Returns false if the reading may be lost. */
bool jvm_process_walk(JvmProcess *process, const RuleQuery *query);
/* Between two walks only, as it may void all locations. */
void jvm_process_make_room(JvmProcess *process);

void jvm_process_make_haste(JvmProcess *process);
void jvm_process_dispatch(RuntimeSource *source);
