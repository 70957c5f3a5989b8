/* Follows the frame pointers. The kernel's own walk takes longer than all the rest of a sample: it reads each
 * frame from user memory, and takes a page fault on the junk that ends most chains. */
#pragma once

#include "scratch.h"

struct frame_record {
        __u64 caller;
        __u64 return_address;
};

/* Returns the frame pointer at which the chain leaves the copy, or 0 if it ends there. */
static __always_inline __u64 follow_in_copy(struct sample *sample, const __u8 *copy, __u64 *chain) {
        __u64 fp = sample->registers[SAMPLE_REGISTER_FP];

        for (__u32 count = 1; count < SAMPLE_MAX_FRAMES; count++) {
                __u64 offset = fp - sample->stacks[0].address;
                barrier_var(offset);
                if (offset > MAX_COPY_BYTES - sizeof(struct frame_record) ||
                    offset + sizeof(struct frame_record) > sample->stacks[0].size)
                        return fp;

                const struct frame_record *record = (const void *) (copy + offset);
                if (record->return_address == 0)
                        return 0;
                chain[count] = record->return_address;
                sample->user_frame_count = count + 1;
                fp = record->caller;
        }
        return 0;
}

static __always_inline void follow_in_memory(struct sample *sample, __u64 fp, __u64 *chain) {
        for (__u32 step = 1; step < SAMPLE_MAX_FRAMES; step++) {
                /* Read back, so that the verifier sees one range and not each way out of the copy. */
                __u64 count = *(volatile __u8 *) &sample->user_frame_count;
                struct frame_record record;

                barrier_var(count);
                if (count >= SAMPLE_MAX_FRAMES || fp < LOWEST_USER_ADDRESS || fp >> USER_ADDRESS_BITS ||
                    fp % sizeof fp != 0 || bpf_probe_read_user(&record, sizeof record, (void *) fp) < 0)
                        return;
                chain[count] = record.return_address;
                sample->user_frame_count = count + 1;
                fp = record.caller;
        }
}

/* The offsets are into the data. It is global, so that it is verified once and not for each size of copy. */
__noinline int follow_frame_pointers(struct scratch *scratch, __u64 copy_offset, __u64 chain_offset) {
        if (!scratch || copy_offset > FRAMES_BYTES || chain_offset > FRAMES_BYTES + MAX_COPY_BYTES)
                return 0;

        struct sample *sample = &scratch->sample;
        __u64 *chain = (void *) (scratch->data + chain_offset);
        chain[0] = sample->registers[SAMPLE_REGISTER_PC];
        sample->user_frame_count = 1;
        follow_in_memory(sample, follow_in_copy(sample, scratch->data + copy_offset, chain), chain);
        return 0;
}
