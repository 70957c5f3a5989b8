/* Turns the frame lines of `perf script` into the catalog's stacks, spelled as the daemon spells them. A line
 * that was seen before costs one look-up. Zero it, then set the first two members. */
#pragma once

#include "common/base/id-map.h"
#include "convert/read/perf/perf-script.h"

/* perf's own limit is 127 unless it is raised. */
#define MAX_PERF_STACK_DEPTH 16384
#define ANONYMOUS_MODULE "[anon]"

typedef struct KnownFrame {
        uint64_t address;
        uint32_t location;
        bool inlined, unnamed;
} KnownFrame;

typedef struct PerfStacks {
        Catalog *catalog;
        FrameNamer namer; /* `name` may be NULL */

        Interner lines;
        ARRAY(KnownFrame) known; /* by line */
        IdMap inlined;           /* a module's text and a location without one → location + 1 */
        bool has_dsos;

        ARRAY(KnownFrame) frames; /* of the stack in hand, leaf first */
        ARRAY(uint32_t) locations;
        Buffer key, module, function, demangled;
} PerfStacks;

void perf_stacks_deinit(PerfStacks *stacks);

/* Of what perf calls a DSO. It is valid until the next call. */
Bytes perf_stacks_spell_module(PerfStacks *stacks, Bytes dso, uint64_t address);

/* The same of a symbol. If memory ran out, `function` has failed. */
Bytes perf_stacks_spell_function(PerfStacks *stacks, Bytes symbol, bool compiled_at_run_time);

static inline void perf_stacks_begin(PerfStacks *stacks) {
        stacks->frames.count = 0;
}

/* Returns 1, or 0 if the line is no frame. */
int perf_stacks_add(PerfStacks *stacks, Bytes line, uint32_t pid);
/* The same, but it gives 0 for a line that is new or needs the namer. */
int perf_stacks_add_known(PerfStacks *stacks, Bytes line);
int perf_stacks_end(PerfStacks *stacks, uint32_t *ret_stack);
