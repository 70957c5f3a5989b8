/* Where a sample is put together before it is sent. */
#pragma once

#include "sampler.h"

#define FRAMES_BYTES (SAMPLE_MAX_FRAMES * sizeof(__u64))
#define MAX_COPY_BYTES ((SAMPLE_MAX_STACK_PAGES + 1UL) * SAMPLE_PAGE_BYTES)

struct scratch {
        struct sample sample;
        __u8 data[2 * FRAMES_BYTES + MAX_COPY_BYTES];
};
