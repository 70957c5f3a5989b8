/* Holds every probe of a boost, and takes them all off once they slow a process too much. It has a thread of
 * its own that waits for nothing else, so it acts even while the event loop or a file system hangs. Any
 * thread may call it. */
#pragma once

#include "daemon/capture/allocations/hit-cost.h"
#include "daemon/capture/allocations/probe-links.h"

/* Each is a descriptor, and takes the kernel a while to close. */
#define MAX_PROBE_LINKS 256

typedef struct ProbeGuard ProbeGuard;

typedef struct GuardFinding {
        uint32_t pid;   /* 0 for all processes together */
        double percent; /* of its time; for all, of all CPUs' */
        int64_t wall_ns;
} GuardFinding;

/* `processes_fd` is the map of bpf/allocator-calls.h, or -1; it is only lent. At 100 it never acts. */
int probe_guard_new(int processes_fd, double max_percent, ProbeGuard **ret);
ProbeGuard *probe_guard_ref(ProbeGuard *guard);
void probe_guard_unref(ProbeGuard *guard);

/* Has the probes taken off, and returns at once. It must be called before the last unref. */
void probe_guard_stop(ProbeGuard *guard);
/* Also after it has acted. */
bool probe_guard_has_stopped(ProbeGuard *guard);
bool probe_guard_has_acted(ProbeGuard *guard, GuardFinding *ret);

void probe_guard_set_costs(ProbeGuard *guard, HitCosts costs);
/* For time that a process spent on the boost in another way than by probes. */
void probe_guard_charge(ProbeGuard *guard, uint32_t pid, int64_t cost_ns);

size_t probe_guard_count_room(ProbeGuard *guard);
/* Takes the link, even on failure. -ECANCELED once it has stopped. */
int probe_guard_hold(ProbeGuard *guard, ProbeLink link);
/* The links of that group stay guarded until the next call of the second, which waits for them to close. */
void probe_guard_give_up(ProbeGuard *guard, uint64_t group);
void probe_guard_close_given_up(ProbeGuard *guard);
