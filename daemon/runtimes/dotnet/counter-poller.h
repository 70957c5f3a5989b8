/* Tells whether anybody has a .NET process's counters on, from the one thread that polls them. Zeroed, it has
 * not looked yet. */
#pragma once

#include "daemon/runtimes/target.h"

typedef struct CounterPoller {
        uint32_t tid; /* 0 until it is found; it never ends */
        bool was_idle;
} CounterPoller;

/* Whether it is sure that none is on. Once the thread is there, that takes two looks. */
bool counter_poller_is_idle(CounterPoller *poller, const Target *target);
