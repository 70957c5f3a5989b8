/* Captures the current thread's interpreter frames, and describes each function when it is first seen. */
#pragma once

#include "scope.h"
#include "scratch.h"
#include "walkers.h"

#define STEPS_AT_ONCE 32
#define BYTES_PER_EFFORT 512
#define MAX_COPIED_PIECE_BYTES 32768

/* By pid. Every object that includes this is given the same map. */
struct {
        __uint(type, BPF_MAP_TYPE_HASH);
        __type(key, __u32);
        __type(value, struct interpreter);
} interpreters SEC(".maps");

/* Each key has one slot. A function that loses it is only described again. */
struct {
        __uint(type, BPF_MAP_TYPE_ARRAY);
        __uint(max_entries, SEEN_FUNCTIONS);
        __type(key, __u32);
        __type(value, __u64);
} seen_functions SEC(".maps");

struct {
        __uint(type, BPF_MAP_TYPE_ARRAY);
        __uint(max_entries, THREAD_MEMOS);
        __type(key, __u32);
        __type(value, __u64);
} thread_memos SEC(".maps");

/* Part of every key in `seen_functions`. */
__u64 lost_descriptions = 0;

static __always_inline __u32 own_tid(struct task_struct *task) {
        struct pid *pid = BPF_CORE_READ(task, thread_pid);
        struct upid *number =
                (void *) pid->numbers + (__u64) BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);

        return BPF_CORE_READ(number, nr);
}

/* Needs the sample's ids and registers, and the walk's hints. Returns whether there is an interpreter. */
VERIFIED_ONCE int begin_interpreted(struct scratch *scratch) {
        if (!scratch)
                return 0;

        struct walk *walk = &scratch->walk;
        __u32 pid = scratch->sample.pid, slot = scratch->sample.tid % THREAD_MEMOS;
        __builtin_memset(&scratch->interpreted, 0, sizeof scratch->interpreted);
        struct interpreter *interpreter = bpf_map_lookup_elem(&interpreters, &pid);
        __u64 *memo = bpf_map_lookup_elem(&thread_memos, &slot);
        if (!interpreter || !memo)
                return 0;

        bpf_probe_read_kernel(&walk->interpreter, sizeof *interpreter, interpreter);
        bpf_probe_read_kernel(walk->registers, sizeof walk->registers, scratch->sample.registers);
        walk->tid = own_tid(bpf_get_current_task_btf());
        walk->thread_memo = *memo;
        walk_begin(walk);
        *memo = walk->thread_memo;
        /* The entry may have become another process's meanwhile. */
        if (interpreter->salt == walk->interpreter.salt)
                __builtin_memcpy(interpreter->learned, walk->interpreter.learned,
                                 sizeof interpreter->learned);
        return 1;
}

enum {
        COPY_DONE,
        COPY_LACKS_ROOM,
        COPY_UNREADABLE,
};

VERIFIED_ONCE int append_piece(struct scratch *scratch, __u64 address, __u64 size) {
        if (!scratch || size > MAX_COPIED_PIECE_BYTES)
                return COPY_UNREADABLE;

        __u64 used = scratch->used;
        barrier_var(used);
        if (used > DESCRIPTIONS_END || used + size > DESCRIPTIONS_END)
                return COPY_LACKS_ROOM;
        scratch->walk.progress.effort += size / BYTES_PER_EFFORT;
        if (size != 0 && bpf_probe_read_user(scratch->data + used, size, (void *) address) < 0) {
                scratch->walk.progress.effort += FAILED_READ_EFFORT;
                return COPY_UNREADABLE;
        }
        scratch->used = used + padded_piece_bytes(size);
        return COPY_DONE;
}

static __always_inline int append_description(struct scratch *scratch) {
        const struct description *description = &scratch->walk.description;
        __u64 used = scratch->used;

        barrier_var(used);
        if (used > DESCRIPTIONS_END - sizeof *description)
                return COPY_LACKS_ROOM;
        __builtin_memcpy(__builtin_assume_aligned(scratch->data + used, 8), description, sizeof *description);
        scratch->used = used + sizeof *description;
        for (int i = 0; i < DESCRIPTION_PIECES; i++) {
                int outcome =
                        append_piece(scratch, description->pieces[i].address, description->pieces[i].size);
                if (outcome != COPY_DONE) {
                        scratch->used = used;
                        return outcome;
                }
        }
        return COPY_DONE;
}

/* What can't be read here is left to the daemon, which is woken for it once. */
static __always_inline void describe_if_new(struct scratch *scratch) {
        struct walk *walk = &scratch->walk;
        __u64 key =
                mix(mix(walk->interpreter.salt, lost_descriptions), walk->frame.identity ?: walk->frame.code);
        __u32 slot = key % SEEN_FUNCTIONS;
        __u64 *seen = bpf_map_lookup_elem(&seen_functions, &slot);
        if (!seen || *seen == key)
                return;

        int outcome = walk->frame.identity != 0 && walk_describe(walk) ? append_description(scratch)
                                                                       : COPY_UNREADABLE;
        if (outcome != COPY_LACKS_ROOM)
                *seen = key;
        if (outcome == COPY_DONE)
                walk->frame.flags |= FRAME_IS_DESCRIBED;
        scratch->interpreted.news |= outcome == COPY_DONE ? NEWS_DESCRIPTIONS : NEWS_UNDESCRIBED;
}

/* Returns whether the walk goes on. */
VERIFIED_ONCE int append_frame(struct scratch *scratch) {
        if (!scratch || scratch->walk.progress.outcome != WALK_GOES_ON)
                return 0;
        if (!walk_step(&scratch->walk))
                return 1;

        struct interpreter_frame *frame = &scratch->walk.frame;
        __u64 used = scratch->used;
        scratch->used += sizeof *frame;
        if (!(frame->flags & FRAME_IS_HIDDEN) && !scratch->walk.progress.is_repeat)
                describe_if_new(scratch);
        barrier_var(used);
        if (used <= sizeof scratch->data - sizeof *frame)
                __builtin_memcpy(__builtin_assume_aligned(scratch->data + used, 8), frame, sizeof *frame);
        return 1;
}

/* With a loop in a loop, the verifier follows 64 turns and not 1,024. */
VERIFIED_ONCE int append_some_frames(struct scratch *scratch) {
        for (int i = 0; i < STEPS_AT_ONCE; i++)
                if (!append_frame(scratch))
                        return 0;
        return 1;
}

/* After begin_interpreted(): appends a struct interpreted, and what follows it, to the `used` bytes of the
 * data. Returns the bytes used then. */
VERIFIED_ONCE __u64 append_interpreted(struct scratch *scratch, __u64 used) {
        if (!scratch || used > NATIVE_END)
                return used;

        scratch->used = used + sizeof(struct interpreted);
        for (int i = 0; i < INTERPRETER_MAX_STEPS / STEPS_AT_ONCE; i++)
                if (!append_some_frames(scratch))
                        break;
        scratch->interpreted.registration = scratch->walk.interpreter.registration;
        scratch->interpreted.outcome = scratch->walk.progress.outcome;
        *(struct interpreted *) (scratch->data + used) = scratch->interpreted;
        return scratch->used;
}

/* To be called if what was appended could not be sent. */
static __always_inline void lose_interpreted(const struct scratch *scratch) {
        if (scratch->interpreted.news != 0)
                __sync_fetch_and_add(&lost_descriptions, 1);
}
