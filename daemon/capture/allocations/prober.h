/* Keeps the probes in step with the processes in scope. It does so on a thread of its own, since a process or
 * its files may hang and the kernel is slow to set and remove probes. No call here waits for that thread. */
#pragma once

#include "daemon/capture/allocations/probed-process.h"

typedef struct Prober Prober;

/* Of one kind, since the boost began. The rest is of the first such process; its pid is 0 if the failure is
 * the whole host's. */
typedef struct ShortfallCount {
        uint64_t count;
        uint32_t pid;
        Comm name;
        int error;
} ShortfallCount;

typedef struct ProberStatus {
        bool has_started; /* the processes that it was first given have their probes */
        HitCosts costs;
        ShortfallCount shortfalls[SHORTFALL_COUNT];
} ProberStatus;

/* Of the kit it uses the type, the descriptors and the guard, which are only lent. */
int prober_new(const ProbeKit *lent, Prober **ret);
/* The guard must have been stopped. */
void prober_free(Prober *prober);

/* Takes the list. */
void prober_set_members(Prober *prober, MemberList members);

ProberStatus prober_status(Prober *prober);
