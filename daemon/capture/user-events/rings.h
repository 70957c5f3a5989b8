/* The perf rings that user events come through. A record takes room for all the stack that it might hold, so
 * a ring of whole stacks is full after a few hundred. Each write therefore goes to two: a brief record is the
 * event, and a full one stands in for it if that found room too. Zeroed, it can be deinited. */
#pragma once

#include "daemon/capture/sampler/perf-sample.h"

#define MIN_EVENT_RINGS_BYTES (1 * MIB)
#define MAX_EVENT_RINGS_BYTES (16 * MIB)

typedef struct EventRings {
        PerfStream *brief, *full;
        PerfSampleLayout brief_layout, full_layout;
        int64_t drained_ns;
} EventRings;

/* `tag` is the target's. The sample is only lent. */
typedef void EventTaker(PerfSample *sample, uint64_t tag, void *userdata);

/* `cpu_bytes` is a power of two, for both rings of one CPU. */
int event_rings_init(EventRings *rings, const CpuList *cpus, size_t cpu_bytes);
void event_rings_deinit(EventRings *rings);

int event_rings_attach(EventRings *rings, uint64_t tracepoint_id, const PerfTarget *target);
void event_rings_detach_cgroup(EventRings *rings, uint64_t cgroup_id);
void event_rings_detach_tag(EventRings *rings, uint64_t tag);

/* Returns how many events were lost since the last call. */
uint64_t event_rings_drain(EventRings *rings, int64_t now_ns, EventTaker *take, void *userdata);

/* As for one stream. */
bool event_rings_pause_busy(EventRings *rings);
void event_rings_resume(EventRings *rings);
size_t event_rings_event_count(const EventRings *rings);
size_t event_rings_buffer_bytes(const EventRings *rings);
