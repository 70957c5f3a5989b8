/* What the programs that notice OOM kills share with the daemon. */
#pragma once

#include "sampler.h"

/* Enough to reach the caller of out_of_memory(). */
#define OOM_FRAMES 16
#define OOM_NAMES_BYTES 1024
#define OOM_NAME_BYTES 256

/* It ends with the last name. */
struct oom_victim {
        __u64 time_ns;
        __u64 limit_pages;   /* of the cgroup that is nearest to its limit; 0 if none has one */
        __u32 limited_level; /* how far that is above the victim's own */
        __u32 pid;
        __u32 frame_count;
        __u32 has_cgroup;
        char comm[SAMPLE_COMM_BYTES];
        __u64 killer_frames[OOM_FRAMES];
        /* Of its cgroup and those above it but the root, innermost first, each with its NUL. */
        char names[OOM_NAMES_BYTES + OOM_NAME_BYTES];
};
