/* Turns the thread ids that a process knows inside its pid namespace into ours. Zeroed, it is empty. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/runtimes/target.h"

typedef struct ThreadIds {
        IdMap by_own_id;
        int64_t listed_ns;
} ThreadIds;

void thread_ids_deinit(ThreadIds *ids);

/* For a new thread, which may be gone by the time its events come. */
void thread_ids_meet(ThreadIds *ids, const Target *target, uint32_t tid);

/* A thread that is not found is 0. */
uint32_t thread_ids_find(ThreadIds *ids, const Target *target, uint64_t own_id);
