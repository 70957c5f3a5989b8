#include "daemon/records/flood-gate.h"

#include "common/base/clock.h"
#include "common/base/hash.h"

/* An event with its stack costs about as much as a sample, so a flood takes a few percent of one CPU. */
#define SOURCE_EVENTS_PER_SEC 2000
#define SOURCE_BURST_EVENTS 30000
/* A source gets this part of what all together get, which leaves room for others while it floods. */
#define SOURCE_SHARE 0.4
/* Several floods could take all. This last part of it is for sources with over half of their own left. */
#define RESERVED_SHARE 0.1
/* Past this, all are forgotten; the cap on their sum still holds. */
#define MAX_SOURCES 4096

static void forget_sources(FloodGate *gate) {
        ID_MAP_FOREACH(entry, &gate->sources)
                free(entry->pointer);
        id_map_clear(&gate->sources);
}

void flood_gate_deinit(FloodGate *gate) {
        forget_sources(gate);
        id_map_deinit(&gate->sources);
}

/* Returns whether anything is left. A new allowance starts full. */
static bool refill(Allowance *allowance, double share, uint64_t daily_bytes, int64_t time_ns) {
        double elapsed_ns = allowance->refilled_ns == 0 ? (double) NS_PER_DAY
                                                        : (double) MAX(time_ns - allowance->refilled_ns, 0);
        double sources = share / SOURCE_SHARE, bytes = share * (double) daily_bytes;

        allowance->refilled_ns = MAX(allowance->refilled_ns, time_ns);
        allowance->events = MIN(allowance->events + sources * SOURCE_EVENTS_PER_SEC * elapsed_ns / NS_PER_SEC,
                                sources * SOURCE_BURST_EVENTS);
        allowance->stored_bytes = MIN(allowance->stored_bytes + bytes * elapsed_ns / NS_PER_DAY, bytes);
        return allowance->events >= 1 && allowance->stored_bytes > 0;
}

static Allowance *provide_source(FloodGate *gate, uint64_t key) {
        Allowance *source = id_map_get(&gate->sources, key);
        if (source)
                return source;

        if (gate->sources.count >= MAX_SOURCES)
                forget_sources(gate);
        source = calloc(1, sizeof *source);
        if (source && id_map_put(&gate->sources, key, source) < 0)
                free(TAKE_PTR(source));
        return source;
}

static bool would_take_reserve(double own_left, double all_left, double own_limit) {
        return own_left < own_limit / 2 && all_left < RESERVED_SHARE * own_limit / SOURCE_SHARE;
}

bool flood_gate_admits(FloodGate *gate, uint32_t pid, const EventType *type, int64_t time_ns) {
        Allowance *source = provide_source(gate, hash_u64(pid, type->digest));
        if (!source || !refill(source, SOURCE_SHARE, gate->daily_bytes, time_ns))
                return false;

        /* A source pays for what the common limit refuses too, or a flood would come to look quiet. */
        source->events--;
        if (!refill(&gate->all, 1, gate->daily_bytes, time_ns) ||
            would_take_reserve(source->events, gate->all.events, SOURCE_BURST_EVENTS) ||
            would_take_reserve(source->stored_bytes, gate->all.stored_bytes,
                               SOURCE_SHARE * (double) gate->daily_bytes)) {
                source->stored_bytes -= source->event_bytes;
                return false;
        }
        gate->all.events--;
        return true;
}

void flood_gate_charge(FloodGate *gate, uint32_t pid, const EventType *type, double stored_bytes) {
        Allowance *source = id_map_get(&gate->sources, hash_u64(pid, type->digest));
        if (source) {
                source->stored_bytes -= stored_bytes;
                source->event_bytes = stored_bytes;
        }
        gate->all.stored_bytes -= stored_bytes;
}
