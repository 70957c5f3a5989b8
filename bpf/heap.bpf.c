// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Runs behind the probes on allocators: samples allocations by their bytes, and tells when those are freed.
 *
 * A sample is taken as the outermost call returns. Its result is known then, and the stack is the caller's,
 * with no trampoline in it. A free is told as it is entered, before another thread can get the address. */

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "allocator-calls.h"
#include "heap.h"
#include "sample-parts.h"

#include "heap-sampling.h"

/* Places in struct pt_regs. */
#ifdef __TARGET_ARCH_arm64
#define ARGUMENT(index) (index)
#define RESULT 0
#define LINK_REGISTER 30
#else
#define ARGUMENT(index) (14 - (index))
#define RESULT 10
#endif

#define MAX_THREADS 8192
/* A process keeps its entry after it has lost its probes. */
#define MAX_HEAPS (16 * MAX_PROBED_PROCESSES)
/* A call that has not returned by then was left by a jump. */
#define MAX_CALL_NS 1000000000UL
/* From its entry, an allocator's function calls another within this much code. */
#define MAX_FUNCTION_BYTES 2048
/* Where the result is not seen, a larger request counts as failed. */
#define MAX_BLIND_BYTES (1UL << 40)
/* More is time in which the thread was preempted. */
#define MAX_SAMPLE_NS 500000UL
#define STACK_BYTES_PER_UNIT 8192
#define INTERPRETED_UNITS 3

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile __u64 ring_bytes = 0, max_blocks = 0;
struct heap_counters counters = { 0 };

/* A thread's latest call of an allocator, but for those that an allocator made. */
struct call {
        __u64 time_ns;
        __u64 pc, sp, return_address; /* at its entry */
        __u64 first_pc; /* of the outermost, where no return is seen and an inner call takes its place */
        __u64 size;
        __u64 result_address; /* of posix_memalign */
        __u64 old_address;    /* of realloc */
        __u64 old_block;      /* taken out of the map until it is known to be freed */
        __u32 kind;
        __u32 awaits_return;
};

/* These programs can be preempted, so a scratch is lent to one at a time and belongs to no CPU. */
struct heap_scratch {
        __u64 uses;
        struct heap_allocation allocation;
        struct scratch scratch;
};

/* The daemon sizes the maps that have no size here. */
struct {
        __uint(type, BPF_MAP_TYPE_RINGBUF);
} news SEC(".maps");

struct {
        __uint(type, BPF_MAP_TYPE_HASH);
        __uint(max_entries, MAX_PROBED_PROCESSES);
        __type(key, __u32);
        __type(value, struct probed_process);
} processes SEC(".maps");

/* By pid. */
struct {
        __uint(type, BPF_MAP_TYPE_HASH);
        __uint(max_entries, MAX_HEAPS);
        __type(key, __u32);
        __type(value, __u64);
} heaps SEC(".maps");

/* By the kernel's own id of the thread. */
struct {
        __uint(type, BPF_MAP_TYPE_HASH);
        __uint(max_entries, MAX_THREADS);
        __type(key, __u32);
        __type(value, struct call);
} calls SEC(".maps");

struct {
        __uint(type, BPF_MAP_TYPE_HASH);
        __type(key, struct heap_block_key);
        __type(value, __u64);
} blocks SEC(".maps");

struct {
        __uint(type, BPF_MAP_TYPE_ARRAY);
        __type(key, __u32);
        __type(value, struct heap_scratch);
} scratches SEC(".maps");

struct {
        __uint(type, BPF_MAP_TYPE_STACK);
        __uint(max_entries, HEAP_MAX_SCRATCHES);
        __type(value, __u32);
} idle_scratches SEC(".maps");

static struct call no_call;

static __always_inline __u32 current_pid(void) {
        return visible_pid(bpf_get_current_task_btf());
}

static __always_inline __u64 find_heap(__u32 pid) {
        const __u64 *heap = bpf_map_lookup_elem(&heaps, &pid);
        return heap ? *heap : 0;
}

static __always_inline __u64 provide_heap(__u32 pid, __u64 now_ns) {
        __u64 heap = find_heap(pid);
        if (heap != 0)
                return heap;
        bpf_map_update_elem(&heaps, &pid, &now_ns, BPF_NOEXIST);
        return find_heap(pid);
}

static __noinline void tell(__u32 kind, __u32 pid, __u64 block) {
        struct heap_news record = { bpf_ktime_get_ns(), block, pid, kind };
        int wakes = bpf_ringbuf_query(&news, BPF_RB_AVAIL_DATA) >= settings.wake_bytes;

        if (bpf_ringbuf_output(&news, &record, sizeof record, wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
                __sync_fetch_and_add(&counters.lost_frees, 1);
}

static __noinline int watch_block(__u64 heap, __u64 address, __u64 block) {
        struct heap_block_key key = { heap, address };

        if (bpf_map_update_elem(&blocks, &key, &block, BPF_NOEXIST) < 0)
                return 0;
        __sync_fetch_and_add(&counters.blocks, 1);
        return 1;
}

/* Returns the number of the block that was there, or 0. */
static __noinline __u64 take_block(__u64 heap, __u64 address) {
        struct heap_block_key key = { heap, address };
        const __u64 *found = bpf_map_lookup_elem(&blocks, &key);
        __u64 block = found ? *found : 0;

        if (block == 0 || bpf_map_delete_elem(&blocks, &key) < 0)
                return 0;
        __sync_fetch_and_add(&counters.blocks, -1);
        return block;
}

static __always_inline void free_block(__u32 kind, __u32 pid, __u64 heap, __u64 address) {
        __u64 block = take_block(heap, address);

        if (block != 0)
                tell(kind, pid, block);
}

/* Samples grow rarer as the ring or the map fills, so that neither has to refuse one. */
VERIFIED_ONCE int measure_pressure(void) {
        __s64 of_ring = (__s64) (bpf_ringbuf_query(&news, BPF_RB_AVAIL_DATA) * 32 / ring_bytes) - 4;
        __s64 of_blocks = counters.blocks > 0 ? (__s64) ((__u64) counters.blocks * 32 / max_blocks) - 15 : 0;

        return (of_ring > 0 ? of_ring : 0) + (of_blocks > 0 ? of_blocks : 0);
}

/* Returns the size of the record. The leaf is the caller, at its call. */
static __always_inline __u64 take_sample(void *context, struct heap_scratch *out, __u64 pc, __u64 sp) {
        struct sample *sample = &out->scratch.sample;

        describe_thread(bpf_get_current_task_btf(), out->allocation.news.time_ns, sample);
        sample->cgroup_id = bpf_get_current_cgroup_id();
        sample->registers[SAMPLE_REGISTER_PC] = pc - 1;
        sample->registers[SAMPLE_REGISTER_SP] = sp;

        __u64 size = copy_user_side(context, &out->scratch, 0);
        int is_interpreted = bpf_map_lookup_elem(&interpreters, &sample->pid) != NULL;
        charge_sample(sample->time_ns,
                      1 + size / STACK_BYTES_PER_UNIT + (is_interpreted ? INTERPRETED_UNITS : 0));
        return sizeof out->allocation + sizeof *sample + size;
}

static __always_inline int send_sample(struct heap_scratch *out, __u64 size) {
        if (bpf_ringbuf_query(&news, BPF_RB_AVAIL_DATA) + size <= ring_bytes / 2)
                return send(&news, &out->scratch, &out->allocation, size,
                            sizeof out->allocation + sizeof out->scratch);
        lose_interpreted(&out->scratch);
        return 0;
}

/* `address` is 0 if it is not known. `pc` and `sp` are the caller's. */
static __always_inline void allocate(void *context, __u32 pid, __u64 address, __u64 size, __u64 pc,
                                     __u64 sp) {
        __u64 now_ns = bpf_ktime_get_ns(), heap = provide_heap(pid, now_ns);
        if (address != 0)
                free_block(HEAP_UNSEEN_FREE, pid, heap, address);

        __u64 weight =
                size != 0 ? weigh_allocation(find_site(pc, sp, size), size, now_ns, measure_pressure()) : 0;
        if (weight == 0 || !current_in_scope(pid))
                return;

        __u32 slot = 0;
        struct heap_scratch *out = heap != 0 && bpf_map_pop_elem(&idle_scratches, &slot) == 0
                                           ? bpf_map_lookup_elem(&scratches, &slot)
                                           : NULL;
        if (!out) {
                __sync_fetch_and_add(&counters.no_room, 1);
                return;
        }

        __u64 block = ++out->uses * HEAP_MAX_SCRATCHES + slot;
        out->allocation = (struct heap_allocation){ { now_ns, 0, pid, HEAP_ALLOCATION }, heap, weight };
        if (address != 0 && watch_block(heap, address, block))
                out->allocation.news.block = block;
        if (!send_sample(out, take_sample(context, out, pc, sp))) {
                take_block(heap, address);
                __sync_fetch_and_add(&counters.ring_full, 1);
        }
        bpf_map_push_elem(&idle_scratches, &slot, 0);

        __u64 spent_ns = bpf_ktime_get_ns() - now_ns;
        __sync_fetch_and_add(&counters.sampling_ns, spent_ns < MAX_SAMPLE_NS ? spent_ns : MAX_SAMPLE_NS);
}

static __always_inline struct call *find_call(void) {
        __u32 tid = (__u32) bpf_get_current_pid_tgid();
        return bpf_map_lookup_elem(&calls, &tid);
}

static __always_inline struct call *provide_call(void) {
        __u32 tid = (__u32) bpf_get_current_pid_tgid();
        struct call *call = find_call();
        if (call)
                return call;
        bpf_map_update_elem(&calls, &tid, &no_call, BPF_NOEXIST);
        return find_call();
}

/* One that overflows becomes a size that no allocator grants. */
static __always_inline __u64 product(__u64 count, __u64 size) {
        __u64 most = ~0UL / (size ?: 1);

        barrier_var(most); /* or clang makes a multiplication of 128 bits of it */
        return count <= most ? count * size : ~0UL;
}

VERIFIED_ONCE __u64 requested_bytes(__u32 kind, __u64 first, __u64 second, __u64 third) {
        switch (kind) {
        case CALL_MALLOC:
                return first;
        case CALL_CALLOC:
                return product(first, second);
        case CALL_REALLOCARRAY:
                return product(second, third);
        case CALL_POSIX_MEMALIGN:
                return third;
        default:
                return second;
        }
}

static __always_inline __u64 return_address_at_entry(const __u64 *registers) {
#ifdef LINK_REGISTER
        return registers[LINK_REGISTER];
#else
        __u64 address;
        bpf_probe_read_user(&address, sizeof address, (void *) registers[SAMPLE_REGISTER_SP]);
        return address;
#endif
}

/* Whether the thread's last call has made this one, or has jumped to it. Nothing tells when a call without a
 * return probe is over, so there the request and the way back must fit too. */
static __always_inline int is_inner(const struct call *outer, const struct call *call) {
        if (call->sp > outer->sp || call->time_ns - outer->time_ns > MAX_CALL_NS ||
            (call->sp == outer->sp && call->pc == outer->pc))
                return 0;
        if (outer->awaits_return)
                return 1;
        return call->size == outer->size && call->pc != outer->pc && call->pc != outer->first_pc &&
               (call->sp == outer->sp ? call->return_address == outer->return_address
                                      : call->return_address - outer->pc < MAX_FUNCTION_BYTES);
}

/* The outcome of a call is not known, so the block that it was given counts as freed. */
static __always_inline void abandon(struct call *call, __u32 pid) {
        if (call->old_block != 0)
                tell(HEAP_UNSEEN_FREE, pid, call->old_block);
        __sync_fetch_and_add(&counters.no_room, 1);
        call->awaits_return = 0;
        call->sp = 0;
}

/* Returns whether the call is to be sampled now, since its return will not be seen. */
static __noinline int begin_call(const __u64 *registers, struct call *latest, __u32 pid, __u64 cookie) {
        __u64 first = registers[ARGUMENT(0)];
        __u32 kind = cookie & CALL_KIND_MASK;
        struct call call = {
                .time_ns = bpf_ktime_get_ns(),
                .pc = registers[SAMPLE_REGISTER_PC],
                .first_pc = registers[SAMPLE_REGISTER_PC],
                .sp = registers[SAMPLE_REGISTER_SP],
                .return_address = return_address_at_entry(registers),
                .size = requested_bytes(kind, first, registers[ARGUMENT(1)], registers[ARGUMENT(2)]),
                .result_address = first,
                .old_address = first,
                .kind = kind,
        };

        if (is_inner(latest, &call)) {
                call.first_pc = latest->first_pc;
                if (!latest->awaits_return)
                        *latest = call;
                return 0;
        }
        if (latest->awaits_return)
                abandon(latest, pid);

        call.awaits_return = (cookie & CALL_RETURN_IS_PROBED) != 0;
        if (kind == CALL_REALLOC || kind == CALL_REALLOCARRAY)
                call.old_block = take_block(find_heap(pid), first);
        if (!call.awaits_return && call.old_block != 0)
                tell(HEAP_FREE, pid, call.old_block);
        *latest = call;
        return !call.awaits_return && call.size <= MAX_BLIND_BYTES;
}

SEC("uprobe")
int on_entry(void *context) {
        const __u64 *registers = context;
        __u32 pid = current_pid();
        struct probed_process *process = bpf_map_lookup_elem(&processes, &pid);
        if (!process)
                return 0;

        __u64 cookie = bpf_get_attach_cookie(context);
        if (!process->has_return_probes)
                cookie &= ~CALL_RETURN_IS_PROBED;
        __sync_fetch_and_add(&process->entries, 1);
        if (cookie & CALL_RETURN_IS_PROBED)
                __sync_fetch_and_add(&process->returns, 1);
        if (cookie & CALL_IS_EMULATED)
                __sync_fetch_and_add(&process->emulated, 1);

        if ((cookie & CALL_KIND_MASK) == CALL_FREE) {
                free_block(HEAP_FREE, pid, find_heap(pid), registers[ARGUMENT(0)]);
                return 0;
        }

        struct call *call = provide_call();
        if (!call)
                __sync_fetch_and_add(&counters.no_room, 1);
        else if (begin_call(registers, call, pid, cookie))
                allocate(context, pid, 0, call->size, call->return_address,
                         call->sp + SAMPLE_CALL_PUSHED_BYTES);
        return 0;
}

/* Returns the address that the call has given, or 0. */
static __noinline __u64 end_call(struct call *call, __u32 pid, __u64 result) {
        __u64 address = result;

        call->awaits_return = 0;
        call->sp = 0; /* so no call counts as made by it */
        if (call->kind == CALL_POSIX_MEMALIGN &&
            ((__u32) result != 0 ||
             bpf_probe_read_user(&address, sizeof address, (void *) call->result_address)))
                return 0;
        if (call->old_block == 0)
                return address;

        /* A realloc that fails leaves the old block. One to no bytes has freed it. */
        if (address != 0 || call->size == 0)
                tell(HEAP_FREE, pid, call->old_block);
        else if (!watch_block(find_heap(pid), call->old_address, call->old_block))
                tell(HEAP_UNSEEN_FREE, pid, call->old_block);
        return address;
}

SEC("uretprobe")
int on_return(void *context) {
        const __u64 *registers = context;
        __u64 sp = registers[SAMPLE_REGISTER_SP];
        struct call *call = find_call();
        if (!call || !call->awaits_return || sp < call->sp + SAMPLE_CALL_PUSHED_BYTES)
                return 0;

        __u32 pid = current_pid();
        if (sp > call->sp + SAMPLE_CALL_PUSHED_BYTES) {
                abandon(call, pid);
                return 0;
        }

        __u64 address = end_call(call, pid, registers[RESULT]);
        if (address != 0)
                allocate(context, pid, address, call->size, registers[SAMPLE_REGISTER_PC], sp);
        return 0;
}

/* Looking takes no lock. */
static __always_inline void forget_call(__u32 tid) {
        if (bpf_map_lookup_elem(&calls, &tid))
                bpf_map_delete_elem(&calls, &tid);
}

/* Its blocks stay in the map, where nothing finds them, until the daemon clears them away. */
static __always_inline void end_heap(void) {
        __u32 pid = current_pid();

        if (find_heap(pid) != 0 && bpf_map_delete_elem(&heaps, &pid) == 0)
                tell(HEAP_END, pid, 0);
}

SEC("raw_tp/sched_process_exec")
int end_at_exec(struct bpf_raw_tracepoint_args *context) {
        forget_call((__u32) context->args[1]); /* the id that the thread had */
        end_heap();
        return 0;
}

SEC("raw_tp/sched_process_exit")
int end_at_exit(void *context) {
        struct task_struct *task = bpf_get_current_task_btf();

        forget_call((__u32) bpf_get_current_pid_tgid());
        if (BPF_CORE_READ(task, signal, live.counter) == 0)
                end_heap();
        return 0;
}
