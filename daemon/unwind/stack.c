#include "daemon/unwind/stack.h"

#include "common/nettrace/universal.h"

int stack_build(const Sample *sample, const AddressSpace *space, bool hurry, Stack *stack) {
        stack->count = 0;
        for (size_t i = 0; i < sample->kernel_frame_count && stack->count < STACK_MAX_FRAMES; i++)
                stack->frames[stack->count++] = sample->kernel_frames[i] - (i > 0);
        stack->kernel_count = stack->count;

        stack->truncated = sample->user.chain_cut;
        for (size_t i = 0; i < sample->user.chain_count && stack->count < STACK_MAX_FRAMES; i++) {
                uint64_t address = sample->user.chain[i] - (i > 0);
                const Mapping *mapping = address_space_find(space, address);
                const Binary *binary;

                /* Code without frame pointers sends the kernel's walk into data. */
                if (!mapping && i > 0) {
                        stack->truncated = sample->user.chain[i] != 0;
                        break;
                }
                if (mapping && mapping->source->file &&
                    mapped_file_get_binary(mapping->source->file, &binary) == -EAGAIN && !hurry)
                        return -EAGAIN;
                stack->frames[stack->count++] = address;
        }

        if (stack->truncated)
                stack->frames[stack->count++] = TRUNCATED_FRAME_ADDRESS;
        return 0;
}
