/* Tells how many pages the current process has just gained. This runs at every page fault of the host.
 *
 * The tracepoint rss_stat follows each change of a process's counts of resident pages, but does not give the
 * change. A count is a total, and a small part on each CPU that is folded into the total when it gets too
 * big. So the change is that of this CPU's part, and that of the total too if the part has become 0.
 *
 * Before Linux 6.2 each thread kept its part to itself for 64 faults, so the tracepoint came at another
 * stack. There mm_page_alloc serves, whose flags tell the pages that are for anonymous memory. */
#pragma once

#include "growth-strata.h"
#include "growth.h"
#include "kernel-types.h"

#define MM_ANONPAGES 1
#define MM_SHMEMPAGES 3

/* As they were from Linux 5.15 to 6.1. */
#define GFP_MOVABLE 0x8
#define GFP_ZERO 0x100
#define GFP_NORETRY 0x10000
#define GFP_NOMEMALLOC 0x80000
#define GFP_THISNODE 0x200000

/* Its place in struct pt_regs. It is negative outside a system call. */
#ifdef __TARGET_ARCH_arm64
#define SYSTEM_CALL_NUMBER 35
#else
#define SYSTEM_CALL_NUMBER 15
#endif

#define WATCH_BITS 9
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

const volatile struct growth_settings growth_settings = { 0 };

struct mm_struct___before_6_2 {
        struct {
                atomic_t count[4];
        } RELOCATED rss_stat;
} RELOCATED;

struct percpu_counter {
        __s64 count;
        __s32 *counters; /* only with CONFIG_SMP */
} RELOCATED;

struct mm_struct___with_counts {
        struct percpu_counter rss_stat[4];
} RELOCATED;

struct task_struct___with_execs {
        __u64 self_exec_id;
} RELOCATED;

struct bpf_array {
        void *pptrs[1];
} RELOCATED;

/* What one CPU knows of one count. */
struct watch {
        __u64 key;          /* the address space's own address, plus the count's number */
        __u64 part_address; /* of this CPU's part */
        __u32 owner;        /* tells it from an earlier address space at that address */
        __s32 part;
        struct stratum fine, coarse;
};

/* Each key has one place. To lose it costs the exact size of one change. */
struct watches {
        struct watch by_hash[1 << WATCH_BITS];
};

struct {
        __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
        __uint(max_entries, 1);
        __type(key, __u32);
        __type(value, struct watches);
} watches SEC(".maps");

/* As last seen, by the same keys. The daemon sizes it. */
struct {
        __uint(type, BPF_MAP_TYPE_LRU_HASH);
        __type(key, __u64);
        __type(value, __s64);
} totals SEC(".maps");

/* It asks for a field: libbpf looks for a missing type in the modules too, which takes CAP_SYS_ADMIN. */
static __always_inline int kernel_counts_by_thread(void) {
        return bpf_core_field_exists(((struct mm_struct___before_6_2 *) 0)->rss_stat.count);
}

static __always_inline struct watches *this_cpus_watches(void) {
        __u32 zero = 0;
        return bpf_map_lookup_elem(&watches, &zero);
}

static __always_inline struct watch *place_of(struct watches *all, __u64 key) {
        return &all->by_hash[key * GOLDEN_RATIO >> (64 - WATCH_BITS)];
}

static __always_inline void begin_watch(struct watch *watch, __u64 key) {
        watch->key = key;
        watch->fine = stratum_make();
        watch->coarse = stratum_make();
}

/* The verifier allows no arithmetic on these pointers themselves. */
static __always_inline __u64 number_of(const void *pointer) {
        __u64 number = 0;

        bpf_probe_read_kernel(&number, sizeof number, &pointer);
        return number;
}

/* What is added to any per-CPU pointer. No helper tells it, but it is what our own map's lookup added. */
static __always_inline __u64 this_cpus_offset(const struct watches *all) {
        const struct bpf_array *map = (const void *) number_of(&watches);
        return number_of(all) - (__u64) BPF_CORE_READ(map, pptrs[0]);
}

static __always_inline const struct percpu_counter *count_of(__u64 memory, __u32 member) {
        const struct mm_struct___with_counts *counted = (const void *) memory;
        return member == MM_ANONPAGES ? &counted->rss_stat[MM_ANONPAGES] : &counted->rss_stat[MM_SHMEMPAGES];
}

static __always_inline __s32 read_part(const struct watch *watch) {
        __s32 part = 0;

        if (bpf_core_field_exists(((struct percpu_counter *) 0)->counters))
                bpf_probe_read_kernel(&part, sizeof part, (void *) watch->part_address);
        return part;
}

/* Returns how much it has changed, or 0 if it is new. */
static __always_inline __s64 follow_total(__u64 key, const struct percpu_counter *count, int may_add) {
        __s64 *known = bpf_map_lookup_elem(&totals, &key);
        __s64 total = BPF_CORE_READ(count, count), change = known ? total - *known : 0;

        if (known)
                *known = total;
        else if (may_add)
                bpf_map_update_elem(&totals, &key, &total, BPF_ANY);
        return change;
}

static __always_inline int is_in_fault(struct task_struct *task) {
        __s32 call = 0;

        bpf_probe_read_kernel(&call, sizeof call, (__u64 *) bpf_task_pt_regs(task) + SYSTEM_CALL_NUMBER);
        return call < 0;
}

/* The part before is not known. So a fault counts as one page, unless the total shows a huge one. */
static __always_inline __s64 first_change(struct watches *all, struct watch *watch, __u64 memory,
                                          __u32 member, struct task_struct *task) {
        const struct percpu_counter *count = count_of(memory, member);

        begin_watch(watch, memory + member);
        if (bpf_core_field_exists(count->counters))
                watch->part_address = (__u64) BPF_CORE_READ(count, counters) + this_cpus_offset(all);
        watch->part = read_part(watch);

        __s64 folded = follow_total(watch->key, count, 1);
        return watch->part == 0 && folded > growth_settings.fold_pages ? folded : is_in_fault(task);
}

/* For rss_stat. The result may be negative. */
static __always_inline __s64 counted_pages(__u64 memory, __u32 member, struct watch **ret_watch) {
        if (member != MM_ANONPAGES && member != MM_SHMEMPAGES)
                return 0;

        struct watches *all = this_cpus_watches();
        if (!all)
                return 0;

        struct task_struct *task = bpf_get_current_task_btf();
        __u64 key = memory + member;
        struct watch *watch = *ret_watch = place_of(all, key);
        if ((__u64) task->mm != memory) { /* a fork, an exit, or reclaim */
                if (watch->key == key)
                        watch->key = 0;
                follow_total(key, count_of(memory, member), 0);
                return 0;
        }

        /* A pid has 22 bits. */
        __u32 owner = task->tgid ^ ((struct task_struct___with_execs *) task)->self_exec_id << 22;
        if (watch->key != key || watch->owner != owner) {
                watch->owner = owner;
                return first_change(all, watch, memory, member, task);
        }

        __s32 before = watch->part;
        watch->part = read_part(watch);
        return watch->part - before + (watch->part == 0 ? follow_total(key, count_of(memory, member), 1) : 0);
}

/* Only a huge page that is being moved to another node has THISNODE without NORETRY. */
static __always_inline int is_anonymous(__u32 order, __u32 flags) {
        if (!(flags & GFP_MOVABLE))
                return 0;
        return order == 0 ? (flags & GFP_ZERO) != 0
                          : flags & GFP_NOMEMALLOC && (flags & (GFP_THISNODE | GFP_NORETRY)) != GFP_THISNODE;
}

/* For mm_page_alloc. */
static __always_inline __s64 allocated_pages(__u64 page, __u32 order, __u32 flags, struct watch **ret_watch) {
        struct watches *all = page != 0 && is_anonymous(order, flags) ? this_cpus_watches() : NULL;
        if (!all)
                return 0;

        __u64 key = bpf_get_current_pid_tgid() >> 32;
        struct watch *watch = *ret_watch = place_of(all, key);
        if (watch->key != key)
                begin_watch(watch, key);
        return 1L << order;
}
