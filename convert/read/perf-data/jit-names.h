/* Names for generated code, from /tmp/perf-PID.map. The maps are read at the end, since they grow for as long
 * as a recording that is piped in goes on. Zero it, then set the first three members. */
#pragma once

#include "convert/read/perf-data/tasks.h"
#include "convert/read/perf/perf-stacks.h"

typedef struct JitFrame {
        uint32_t location;
        uint32_t lives[2]; /* of its process, and of the one that mapped the code; index + 1, or 0 */
} JitFrame;

/* One program under one pid. Its times are 0 where the recording does not have them. */
typedef struct JitLife {
        uint32_t pid, scope;
        int64_t started_ns, ended_ns;
        bool is_superseded; /* by a later one with generated code, which would have written over its map */
        bool is_judged, has_map;
} JitLife;

typedef struct JitNames {
        ReadContext *context;
        const Evidence *evidence;
        PerfStacks *speller;

        ARRAY(JitLife) lives;
        IdMap life_by_pid; /* the latest: index + 1 */
        ARRAY(JitFrame) frames;
        uint32_t module, advice; /* texts */
} JitNames;

void jit_names_deinit(JitNames *names);

/* Call when it maps memory for generated code, and when it exits. */
int jit_names_note_process(JitNames *names, const TaskProcess *process);
void jit_names_note_exit(JitNames *names, const TaskProcess *process, int64_t time_ns);

int jit_names_locate(JitNames *names, const TaskProcess *process, const CodeMapping *mapping,
                     uint64_t address, uint32_t *ret_location);

int jit_names_finish(JitNames *names, Error *error);
