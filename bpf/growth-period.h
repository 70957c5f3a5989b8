/* How many bytes of a process's growth one sample is to stand for. It follows that process's own pace, so one
 * that grows slowly gets as many samples as one that grows fast. */
#pragma once

#include "growth-pages.h"

#define SHORTEST_PERIOD_BYTES (256 * 1024UL)
/* A process's period is this part of its recent growth. At a steady pace that gives 2.6 samples a second. */
#define PERIODS_IN_RECENT 64
/* What is recent is halved every 17 s. */
#define FADING_BITS 34

/* A new process has no pace yet, and a build starts them all the time. So the new ones of a cgroup also have
 * a pace together, whose hold on each is halved for every 2 s of its age. */
#define YOUTH_FADING_BITS 31
#define YOUTH_NS (8UL << YOUTH_FADING_BITS)
#define MAX_YOUNG_BYTES (256 * 1024UL * 1024)

/* Past its free samples, the host's periods double with each such part of them. */
#define STEPS_IN_FREE_SAMPLES 16
#define MAX_HOST_DOUBLINGS 12

#define PROCESS_PACES 4096
#define CGROUP_PACES 1024

struct task_struct___with_start {
        __u64 start_time;
} RELOCATED;

/* A race or a shared place only changes a period, which each sample is weighed by. */
struct {
        __uint(type, BPF_MAP_TYPE_ARRAY);
        __uint(max_entries, PROCESS_PACES + CGROUP_PACES);
        __type(key, __u32);
        __type(value, struct recent);
} paces SEC(".maps");

struct recent recent_samples = { 0 };

static __always_inline __u64 halve(__u64 amount, __u64 times) {
        return times < 64 ? amount >> times : 0;
}

static __always_inline __u64 fade(struct recent *recent, __u64 now_ns) {
        __u64 then_ns = recent->time_ns;

        if (now_ns >> FADING_BITS > then_ns >> FADING_BITS) {
                recent->amount = halve(recent->amount, (now_ns >> FADING_BITS) - (then_ns >> FADING_BITS));
                recent->time_ns = now_ns;
        }
        return recent->amount;
}

static __always_inline __u64 host_doublings(__u64 now_ns) {
        __u64 steps = fade(&recent_samples, now_ns) * STEPS_IN_FREE_SAMPLES / growth_settings.free_samples;

        steps = steps > STEPS_IN_FREE_SAMPLES ? steps - STEPS_IN_FREE_SAMPLES : 0;
        return steps < MAX_HOST_DOUBLINGS ? steps : MAX_HOST_DOUBLINGS;
}

/* Gives the period for these bytes, and then counts them. */
static __always_inline __u64 next_period(struct task_struct *task, __u64 bytes) {
        __u32 own_index = (__u32) task->tgid % PROCESS_PACES,
              young_index = PROCESS_PACES + bpf_get_current_cgroup_id() % CGROUP_PACES;
        struct recent *own = bpf_map_lookup_elem(&paces, &own_index),
                      *young = bpf_map_lookup_elem(&paces, &young_index);
        if (!own || !young)
                return SHORTEST_PERIOD_BYTES;

        __u64 now_ns = bpf_ktime_get_ns(),
              start_ns = ((struct task_struct___with_start *) task->group_leader)->start_time;
        if (own->time_ns < start_ns)
                *own = (struct recent){ .time_ns = now_ns };

        /* The others count twice: a sample of a new process costs more, as all its names are new too. */
        __u64 own_bytes = fade(own, now_ns), young_bytes = fade(young, now_ns);
        young_bytes += young_bytes > own_bytes ? young_bytes - own_bytes : 0;
        young_bytes = halve(young_bytes, (now_ns - start_ns) >> YOUTH_FADING_BITS);
        own->amount += bytes;
        if (now_ns - start_ns < YOUTH_NS && own_bytes < MAX_YOUNG_BYTES)
                young->amount += bytes;

        __u64 period = (own_bytes > young_bytes ? own_bytes : young_bytes) / PERIODS_IN_RECENT;
        return (period > SHORTEST_PERIOD_BYTES ? period : SHORTEST_PERIOD_BYTES) << host_doublings(now_ns);
}
