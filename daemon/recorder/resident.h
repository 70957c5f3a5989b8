/* Follows the resident memory of the processes in scope, and of their units and containers.
 *
 * A reading is taken at the present moment, while the pipeline is in the past. So it waits here until the
 * pipeline gets to its time, and only then is it given a name and a cgroup. All functions take NULL. */
#pragma once

#include "daemon/chunks/chunker.h"

typedef struct Resident Resident;

/* What it points to must outlive it. */
typedef struct ResidentOptions {
        const Scope *scope;
        const ProcessTable *processes;
        Runtimes *runtimes;
        Chunker *chunker;
        Losses *losses;
} ResidentOptions;

int resident_new(const ResidentOptions *options, Resident **ret);
void resident_free(Resident *resident);

/* Before the first record. A runtime may tell its process's name only once that has run, and until then its
 * memory would seem to have moved to another program. */
int resident_inherit_names(Resident *resident, const Resident *predecessor, int64_t now_ns);

/* Reads what is due, if a second has passed. It takes no lock that a process can hold. */
void resident_read(Resident *resident, int64_t now_ns);

/* Stores the readings from before that time. */
void resident_advance(Resident *resident, int64_t until_ns);

/* For each record, once the process table has it. */
void resident_observe(Resident *resident, const CapturedRecord *record);

/* Just before the process table drops it. */
void resident_forget(Resident *resident, uint32_t pid, int64_t time_ns);

/* After records were missed, which may have told of exits. */
void resident_doubt_all(Resident *resident);
