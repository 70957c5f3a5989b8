/* One frame's registers, and the copied memory that they point into. */
#pragma once

#include "common/unwind/user-context.h"

typedef struct Frame {
        uint64_t registers[MAX_REGISTERS];
        uint64_t known; /* a mask */
} Frame;

static inline bool frame_get(const Frame *frame, uint64_t number, uint64_t *ret) {
        if (number >= MAX_REGISTERS || !(frame->known >> number & 1))
                return false;
        *ret = frame->registers[number];
        return true;
}

static inline void frame_set(Frame *frame, unsigned number, uint64_t value) {
        frame->registers[number] = value;
        frame->known |= UINT64_C(1) << number;
}

static inline bool stack_copy_read(const StackCopy *copy, uint64_t address, uint64_t *ret) {
        uint64_t offset = address - copy->address;
        if (offset >= copy->size || copy->size - offset < sizeof *ret)
                return false;

        if (copy->missing_pages != 0) {
                uint64_t place = copy->address % STACK_PAGE_BYTES + offset;
                uint64_t first = place / STACK_PAGE_BYTES,
                         last = (place + sizeof *ret - 1) / STACK_PAGE_BYTES;
                if (last >= 32 || (copy->missing_pages >> first | copy->missing_pages >> last) & 1)
                        return false;
        }
        memcpy(ret, copy->data + offset, sizeof *ret);
        return true;
}

static inline bool user_context_read(const UserContext *context, uint64_t address, uint64_t *ret) {
        return stack_copy_read(&context->stacks[0], address, ret) ||
               stack_copy_read(&context->stacks[1], address, ret) ||
               stack_copy_read(&context->stacks[2], address, ret);
}
