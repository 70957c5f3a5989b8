/* Where a sample is put together before it is sent. */
#pragma once

#include "walk.h"

#define FRAMES_BYTES (SAMPLE_MAX_FRAMES * sizeof(__u64))
#define MAX_COPY_BYTES ((SAMPLE_MAX_STACK_PAGES + 1UL) * SAMPLE_PAGE_BYTES)
#define NATIVE_END (2 * FRAMES_BYTES + MAX_COPY_BYTES)
/* Descriptions take the room that the stacks leave. An interpreter's frames always fit. */
#define DESCRIPTIONS_END NATIVE_END
#define INTERPRETED_BYTES \
        (sizeof(struct interpreted) + INTERPRETER_MAX_STEPS * sizeof(struct interpreter_frame))

struct scratch {
        struct sample sample;
        __u8 data[NATIVE_END + INTERPRETED_BYTES];

        /* These are not sent. */
        struct interpreted interpreted;
        __u64 used;
        struct walk walk;
};
