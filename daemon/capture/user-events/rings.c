#include "daemon/capture/user-events/rings.h"

/* The writer pays only for what is mapped, but each record takes this much of the ring. */
#define FULL_STACK_BYTES (32 * KIB)
/* Enough to get from write() to the function that emits, and little enough for 15,000 events in 8 MiB. */
#define BRIEF_STACK_BYTES 256
/* The largest event, the frame-pointer chain and the registers. */
#define MAX_OTHER_BYTES (12 * KIB)

typedef struct Drain {
        EventRings *rings;
        EventTaker *take;
        void *userdata;
} Drain;

int event_rings_init(EventRings *rings, const CpuList *cpus, size_t cpu_bytes) {
        const PerfStreamOptions brief = { .ring_bytes = cpu_bytes / 2,
                                          .max_record_bytes = BRIEF_STACK_BYTES + MAX_OTHER_BYTES },
                                full = { .ring_bytes = cpu_bytes / 2,
                                         .max_record_bytes = FULL_STACK_BYTES + MAX_OTHER_BYTES };

        *rings = (EventRings){ .brief_layout = perf_sample_layout(BRIEF_STACK_BYTES, true),
                               .full_layout = perf_sample_layout(FULL_STACK_BYTES, true) };
        int r = perf_stream_new(cpus, &brief, &rings->brief);
        return r < 0 ? r : perf_stream_new(cpus, &full, &rings->full);
}

void event_rings_deinit(EventRings *rings) {
        perf_stream_free(TAKE_PTR(rings->brief));
        perf_stream_free(TAKE_PTR(rings->full));
}

int event_rings_attach(EventRings *rings, uint64_t tracepoint_id, const PerfTarget *target) {
        /* The kernel's frames would be those of write() each time, and cost the writer most of all. */
        const struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT,
                                                    .config = tracepoint_id,
                                                    .sample_period = 1,
                                                    .exclude_callchain_kernel = true };

        /* The kernel serves the newer perf event first, so a full record is there before its brief one. */
        int r = perf_sample_attach(&rings->brief_layout, rings->brief, &attributes, target);
        return r < 0 ? r : perf_sample_attach(&rings->full_layout, rings->full, &attributes, target);
}

void event_rings_detach_cgroup(EventRings *rings, uint64_t cgroup_id) {
        perf_stream_detach_cgroup(rings->full, cgroup_id);
        perf_stream_detach_cgroup(rings->brief, cgroup_id);
}

void event_rings_detach_tag(EventRings *rings, uint64_t tag) {
        perf_stream_detach_tag(rings->full, tag);
        perf_stream_detach_tag(rings->brief, tag);
}

/* The bytes open with the tracepoint's id. */
static bool says_the_same(PerfSample a, PerfSample b) {
        Bytes x = cursor_bytes(&a.raw, cursor_remaining(&a.raw)),
              y = cursor_bytes(&b.raw, cursor_remaining(&b.raw));
        return a.tid == b.tid && x.size == y.size && x.size > 0 && memcmp(x.data, y.data, x.size) == 0 &&
               memcmp(a.sample.user.registers, b.sample.user.registers, sizeof a.sample.user.registers) == 0;
}

/* It is the last before the brief one, or has the same time if the clock is coarse. */
static bool find_full(EventRings *rings, const PerfSample *brief, PerfSample *full) {
        PerfRecord record;

        if (perf_stream_take_last(rings->full, brief->cpu, brief->time_ns, &record) &&
            perf_sample_read(&rings->full_layout, &record, full) && says_the_same(*brief, *full))
                return true;
        if (!perf_stream_peek(rings->full, brief->cpu, &record) ||
            !perf_sample_read(&rings->full_layout, &record, full) || full->time_ns != brief->time_ns ||
            !says_the_same(*brief, *full))
                return false;
        perf_stream_take_peeked(rings->full, &record);
        return true;
}

/* An event's time, values and stack all come from one record. No stack is pieced together from an earlier
 * one: two that agree in their registers and top bytes can still have different callers. */
static void take_brief(PerfRecord *record, void *userdata) {
        const Drain *drain = userdata;
        EventRings *rings = drain->rings;
        PerfSample brief, full;
        if (!perf_sample_read(&rings->brief_layout, record, &brief))
                return;

        bool has_full = find_full(rings, &brief, &full);
        full.event_id = brief.event_id;
        drain->take(has_full ? &full : &brief, perf_stream_tag_of(rings->brief, brief.event_id),
                    drain->userdata);
}

uint64_t event_rings_drain(EventRings *rings, int64_t now_ns, EventTaker *take, void *userdata) {
        PerfLosses lost = perf_stream_drain(rings->brief, take_brief,
                                            &(Drain){ .rings = rings, .take = take, .userdata = userdata });

        /* A full record that is older than the drain before this one has lost its brief one. */
        perf_stream_discard(rings->full, rings->drained_ns);
        rings->drained_ns = now_ns;
        return lost.records;
}

bool event_rings_pause_busy(EventRings *rings) {
        bool paused = perf_stream_pause_busy_rings(rings->brief);

        perf_stream_pause_like(rings->full, rings->brief);
        return paused;
}

void event_rings_resume(EventRings *rings) {
        perf_stream_resume(rings->full);
        perf_stream_resume(rings->brief);
}

size_t event_rings_event_count(const EventRings *rings) {
        return perf_stream_event_count(rings->brief) + perf_stream_event_count(rings->full);
}

size_t event_rings_buffer_bytes(const EventRings *rings) {
        return perf_stream_buffer_bytes(rings->brief) + perf_stream_buffer_bytes(rings->full);
}
