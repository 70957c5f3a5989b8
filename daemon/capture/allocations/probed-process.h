/* One process's probes: which it should have, and setting and removing them. For the prober's thread. */
#pragma once

#include "common/base/clock.h"
#include "daemon/base/procfs.h"
#include "daemon/capture/allocations/members.h"
#include "daemon/capture/allocations/probe-guard.h"
#include "daemon/capture/allocations/process-files.h"

/* A process takes a while to load its libraries. What it shows before then may not be what it is. */
#define SETTLE_NS (200 * NS_PER_MS)

/* Why a process does not give all that was asked for. */
typedef enum Shortfall {
        SHORTFALL_NONE,
        /* With these it has no probes. */
        SHORTFALL_FAILED,
        SHORTFALL_NO_ALLOCATOR,
        SHORTFALL_TOO_MANY,
        SHORTFALL_NO_MAIN_THREAD,
        /* With these it has some. */
        SHORTFALL_OTHER_MALLOC,
        SHORTFALL_UNSAFE_KERNEL,
        SHORTFALL_UNSAFE_PROCESS,
        SHORTFALL_UNSAFE_NEIGHBOUR,
        SHORTFALL_COUNT,
} Shortfall;

/* What the processes of one boost share. */
typedef struct ProbeKit {
        int attach_type;
        int entry_fd, return_fd, processes_fd;
        ProbeGuard *guard;
        KernelVersion kernel;
        AllocatorCache cache;
        uint64_t last_group;
        size_t admitted_count;
} ProbeKit;

typedef struct ProbedAllocator {
        MappedAllocator mapped;
        uint64_t entries, returns; /* the groups of its links, or 0 */
        int64_t missed_ns;         /* when it was first found not to be mapped, or 0 */
} ProbedAllocator;

typedef struct ProbedProcess {
        Member member; /* as it was when the process was last examined */
        Comm name;
        ARRAY(ProbedAllocator) allocators;
        int64_t examination_due_ns;
        FileTraits traits;
        bool is_unsafe; /* for return probes */
        bool is_admitted, has_returns;
        Shortfall shortfall;
        int error; /* of SHORTFALL_FAILED */
} ProbedProcess;

/* Links that these give up are closed later, by the caller. */

void probed_process_deinit(ProbedProcess *process, ProbeKit *kit);

/* Finds what it has mapped, if that may have changed. */
void probed_process_examine(ProbedProcess *process, const Member *member, ProbeKit *kit);

/* Whether the kernel would give each the return probes of the other. */
bool probed_processes_share_a_file(const ProbedProcess *a, const ProbedProcess *b);

bool probed_process_has_files_of(const ProbedProcess *process, const ProbedProcess *other);

void probed_process_give_up_returns(ProbedProcess *process, ProbeKit *kit);

/* Sets those that it lacks. `no_returns` is why it may have no return probes, or SHORTFALL_NONE. */
void probed_process_attach(ProbedProcess *process, Shortfall no_returns, ProbeKit *kit);

/* Takes its breakpoints out of those of its children that have no probes of their own. */
void probed_process_sweep(const ProbedProcess *process, const ProbeKit *kit);
