/* The feed of `start --allocations`: probes on the allocators of the processes in the boost's scope. For the
 * main thread. */
#pragma once

#include "daemon/capture/sampler/feed.h"

typedef struct AllocationBoost AllocationBoost;

/* A host without uprobes or BPF gives a note and no error, since .NET needs neither. */
int allocations_feed_new(const FeedOptions *options, Error *error, Feed **ret);

bool allocation_boost_takes(AllocationBoost *boost, uint32_t pid);
/* Tells the guard of time that a runtime has spent on reporting its allocations. */
void allocation_boost_charge(AllocationBoost *boost, uint32_t pid, int64_t cost_ns);

/* These take NULL too. The notes are as of the last drain. */

/* Whether the processes that the first drain found have yet to get their probes. */
bool allocation_boost_is_starting(const AllocationBoost *boost);
/* Why the guard has taken the probes off, or NULL. The boost should then be ended. */
const char *allocation_boost_end_note(const AllocationBoost *boost);
/* That; or else which processes give less than was asked for, and why; or NULL. */
const char *allocation_boost_note(const AllocationBoost *boost);
