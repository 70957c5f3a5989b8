/* The recorded machine, as its side-band records have left it: tasks, mappings, cgroups and the kernel's
 * code. */
#pragma once

#include "convert/read/perf-data/fields.h"
#include "convert/read/perf-data/jit-names.h"
#include "convert/read/perf-data/kernel.h"

typedef struct Machine {
        Tasks tasks;
        Images images;
        PerfKernel kernel;
        JitNames jit;
        PerfStacks speller;
        IdMap cgroups; /* by id: a text */
} Machine;

/* The arguments must outlive it, and it must not move. */
int machine_init(Machine *machine, ReadContext *context, const Evidence *evidence);
void machine_deinit(Machine *machine);

/* Passes over a record of another kind. Errors are those of reader.h. */
int machine_apply(Machine *machine, const PerfDataRecord *record, int64_t time_ns, Error *error);

int machine_locate(Machine *machine, TaskProcess *process, uint64_t address, uint32_t *ret_location);
/* For code that nothing is known of. */
int machine_locate_unknown(Machine *machine, uint32_t *ret_location);
