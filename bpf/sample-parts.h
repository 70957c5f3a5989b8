/* Builds a sample of a thread, and sends it. */
#pragma once

#include "frame-chain.h"
#include "interpreter-capture.h"
#include "return-probes.h"
#include "stack-copy.h"

/* Turns the result of a helper that writes frames into their size. */
static __always_inline __u64 frames_bytes(long result) {
        __u64 count = result > 0 ? (__u64) result / sizeof(__u64) : 0;

        /* The mask changes nothing, but gives the verifier its bound. */
        barrier_var(count);
        return (count & SAMPLE_MAX_FRAMES) * sizeof(__u64);
}

/* Such as the workers of io_uring and vhost, which belong to a process. Before Linux 6.4 made vhost's so,
 * PF_USER_WORKER's bit had other meanings. */
static __always_inline int stays_in_kernel(struct task_struct *task) {
        const struct kernel_clone_args *arguments = NULL;
        __u32 user_worker = bpf_core_field_exists(arguments->user_worker) ? PF_USER_WORKER : 0;

        return (task->flags & (PF_KTHREAD | PF_IO_WORKER | user_worker)) != 0;
}

/* Fills in all but the frames and the stacks. */
static __always_inline void describe_thread(struct task_struct *task, __u64 time_ns, struct sample *sample) {
        __builtin_memset(sample, 0, __builtin_offsetof(struct sample, registers));
        sample->time_ns = time_ns;
        sample->pid = visible_pid(task);
        sample->tid = visible_id(task);
        sample->cpu = bpf_get_smp_processor_id();
        bpf_core_read_str(sample->comm, sizeof sample->comm, &task->comm);

        sample->has_registers = task->mm && !stays_in_kernel(task);
        if (sample->has_registers)
                bpf_probe_read_kernel(sample->registers, sizeof sample->registers,
                                      (void *) bpf_task_pt_regs(task));
}

/* Returns whether the process has an interpreter. */
VERIFIED_ONCE int find_stacks(struct scratch *scratch) {
        if (!scratch)
                return 0;

        scratch->walk.hints = stack_hints_of(bpf_get_current_task_btf());
        place_stacks(&scratch->walk.hints, &scratch->sample);
        if (!begin_interpreted(scratch))
                return 0;
        adjust_stacks(&scratch->walk, &scratch->sample);
        return 1;
}

static __always_inline __u64 copy_native_side(void *context, struct scratch *scratch, __u64 used) {
        struct sample *sample = &scratch->sample;
        __u64 end = copy_stacks(scratch, used);

        barrier_var(end);
        if (end > FRAMES_BYTES + MAX_COPY_BYTES)
                return used;
        restore_return_addresses(scratch, used);
        if (SAMPLE_IS_32_BIT(sample->registers))
                sample->user_frame_count = frames_bytes(bpf_get_stack(context, scratch->data + end,
                                                                      FRAMES_BYTES, BPF_F_USER_STACK)) /
                                           sizeof(__u64);
        else
                follow_frame_pointers(scratch, used, end);
        return end + frames_bytes(sample->user_frame_count * sizeof(__u64));
}

/* Puts the stacks, the frame-pointer chain and the interpreter frames of the current thread after the `used`
 * bytes of the data. Returns the bytes used then. */
static __always_inline __u64 copy_user_side(void *context, struct scratch *scratch, __u64 used) {
        int is_interpreted = find_stacks(scratch);

        used = copy_native_side(context, scratch, used);
        return is_interpreted ? append_interpreted(scratch, used) : used;
}

/* `data` ends with the scratch. Returns whether there was room. Below the mark, the daemon's timer collects
 * the ring. */
static __always_inline int send(void *ring, struct scratch *scratch, void *data, __u64 size, __u64 max_size) {
        barrier_var(size);
        if (size > max_size)
                return 0;

        __u64 waiting = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
        int wakes = waiting + size >= settings.wake_bytes || scratch->interpreted.news & NEWS_UNDESCRIBED;
        int is_sent =
                bpf_ringbuf_output(ring, data, size, wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) >= 0;
        if (!is_sent)
                lose_interpreted(scratch);
        scratch->interpreted.news = 0;
        return is_sent;
}
