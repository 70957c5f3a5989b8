/* A host whose processes do what a test says; tests/harness/script.py is the other side. Commands come as
 * datagrams on the socket $SCRIPT_SOCKET, and each is answered with the wall time once it is done. */
#pragma once

#include <systemd/sd-event.h>

#include "common/base/clock.h"

#define MAX_ACTORS 8

/* A process of one thread, with a CPU of its own. */
typedef struct Actor {
        uint32_t pid;
        bool is_running;
        int64_t since_ns, woken_ns; /* of the wait that it is in, as in bpf/waits.h */
} Actor;

typedef struct Script {
        Actor actors[MAX_ACTORS];
        size_t actor_count;
        int64_t tick_cost_ns;
        size_t ring_ticks; /* how many fit between two drains */
} Script;

extern Script script;

/* Only the first call does anything. */
void script_listen(sd_event *event);

/* Brings every sampler up to this moment, before the script changes. */
void scripted_samplers_catch_up(void);

void scripted_waits_end(const Actor *actor);
