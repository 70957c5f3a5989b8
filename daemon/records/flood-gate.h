/* Caps the events that programs emit, so that a flood takes neither the daemon's time nor the store's
 * history. A source is one type of event from one process. Times are monotonic. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/records/event-type.h"

/* What a source, or all of them together, may still use. */
typedef struct Allowance {
        int64_t refilled_ns;
        double events, stored_bytes;
        double event_bytes; /* what a source's latest event took */
} Allowance;

/* Zeroed, with `daily_bytes` set, it is open. */
typedef struct FloodGate {
        uint64_t daily_bytes; /* what all events may add to the store in a day */
        bool is_shut;         /* for the sake of MaxCPU */
        Allowance all;
        IdMap sources;
} FloodGate;

void flood_gate_deinit(FloodGate *gate);

/* Whether one more event may pass. The caller counts one that may not. */
bool flood_gate_admits(FloodGate *gate, uint32_t pid, const EventType *type, int64_t time_ns);

/* Tells it what an event that passed took of the store. */
void flood_gate_charge(FloodGate *gate, uint32_t pid, const EventType *type, double stored_bytes);
