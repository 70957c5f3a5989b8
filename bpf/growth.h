/* What the program that samples the growth of memory shares with the daemon. */
#pragma once

#include "sampler.h"

/* Followed by a sample, which has no kernel frames. */
struct growth {
        __u64 bytes; /* that it stands for */
};

struct growth_settings {
        __u64 ring_bytes;
        __u32 page_bytes;
        __u32 fold_pages;   /* a CPU's part of a count of resident pages stays below this */
        __u32 free_samples; /* with more than these of late, every period grows */
};

/* A sum that fades, as of that time. */
struct recent {
        __u64 amount, time_ns;
};

struct growth_counters {
        __u64 ring_full;
        __u64 sampling_ns;
};
