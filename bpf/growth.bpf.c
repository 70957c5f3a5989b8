// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Samples the stacks that make processes gain resident memory, by bytes. Pages are picked in two steps: the
 * first is cheap and passes one in 256 KiB, and the second knows the process and its period. Each gives what
 * it passes the weight of what it does not, so on average a stack's bytes are right. */

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "growth-period.h"
#include "sample-parts.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct growth_counters counters = { 0 };
/* The daemon's factor for every period. */
__u64 thinning = 1;

struct mm_struct___with_code {
        unsigned long start_code;
} RELOCATED;

struct growth_scratch {
        struct growth growth;
        struct scratch scratch;
};

/* The daemon sizes both. A tick can interrupt this program, so the sampler's scratch will not do. */
struct {
        __uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

struct {
        __uint(type, BPF_MAP_TYPE_ARRAY);
        __type(key, __u32);
        __type(value, struct growth_scratch);
} scratches SEC(".maps");

/* Fewer samples are better than lost ones: periods double with each eighth of the ring from half of it on. */
static __always_inline __u64 ring_doublings(void) {
        __u64 eighths = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) * 8 / growth_settings.ring_bytes;
        return eighths > 3 ? eighths - 3 : 0;
}

/* While an exec sets up the new program, the registers are still those of the old one. */
static __always_inline int runs_a_program(struct task_struct *task) {
        const struct mm_struct___with_code *memory = (const void *) task->mm;
        return memory && memory->start_code != 0;
}

static __always_inline __u64 pick_finely(struct watch *watch, __u64 bytes) {
        if (bytes >= SHORTEST_PERIOD_BYTES)
                return bytes;
        return stratum_advance(&watch->fine, bytes / (SHORTEST_PERIOD_BYTES / STRATUM_PARTS)) *
               SHORTEST_PERIOD_BYTES;
}

static __always_inline __u64 pick_coarsely(struct watch *watch, __u64 bytes) {
        struct task_struct *task = bpf_get_current_task_btf();
        if (!current_in_scope(visible_pid(task)) || !runs_a_program(task))
                return 0;

        __u64 period = next_period(task, bytes) * thinning << ring_doublings();
        if (bytes >= period)
                return bytes;

        __u64 parts = bytes * STRATUM_PARTS / period ?: 1;
        return stratum_advance(&watch->coarse, parts) * (bytes * STRATUM_PARTS / parts);
}

/* Takes the tracepoint's arguments. Returns the weight of the sample that is to be taken, or 0. */
VERIFIED_ONCE __u64 weigh_growth(__u64 first, __u64 second, __u64 third) {
        struct watch *watch = NULL;
        __s64 pages = kernel_counts_by_thread() ? allocated_pages(first, second, third, &watch)
                                                : counted_pages(first, second, &watch);
        if (pages <= 0 || !watch)
                return 0;

        __u64 bytes = pick_finely(watch, pages * growth_settings.page_bytes);
        return bytes != 0 ? pick_coarsely(watch, bytes) : 0;
}

/* The daemon runs it once, to learn which tracepoint is the one. */
SEC("raw_tp")
int needs_allocations(void *context) {
        return kernel_counts_by_thread();
}

SEC("raw_tp")
int on_change(struct bpf_raw_tracepoint_args *context) {
        __u64 third = 0;
        if (kernel_counts_by_thread()) {
                third = context->args[2];
                barrier_var(third);
        }

        __u64 bytes = weigh_growth(context->args[0], context->args[1], third);
        if (bytes == 0)
                return 0;

        __u32 cpu = bpf_get_smp_processor_id();
        struct growth_scratch *out = bpf_map_lookup_elem(&scratches, &cpu);
        if (!out)
                return 0;

        struct sample *sample = &out->scratch.sample;
        out->growth.bytes = bytes;
        describe_thread(bpf_get_current_task_btf(), bpf_ktime_get_ns(), sample);
        sample->cgroup_id = bpf_get_current_cgroup_id();

        __u64 size = sample->has_registers ? copy_user_side(context, &out->scratch, 0) : 0;
        if (!send(&samples, &out->scratch, out, sizeof out->growth + sizeof *sample + size, sizeof *out))
                __sync_fetch_and_add(&counters.ring_full, 1);
        __sync_fetch_and_add(&recent_samples.amount, 1);
        __sync_fetch_and_add(&counters.sampling_ns, bpf_ktime_get_ns() - sample->time_ns);
        return 0;
}
