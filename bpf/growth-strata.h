/* Picks pages at random, and yet evenly: they are laid end to end and cut into strata, and a random point in
 * each picks the page that it hits. So no loop falls in step with it, and a total is off by less than one. */
#pragma once

#include <linux/types.h>

#define STRATUM_PARTS 65536

struct stratum {
        __u16 position, point;
};

static __always_inline struct stratum stratum_make(void) {
        return (struct stratum){ .point = bpf_get_prandom_u32() };
}

/* Moves on by fewer than STRATUM_PARTS. Returns how many points that passes. */
static __always_inline __u32 stratum_advance(struct stratum *stratum, __u32 parts) {
        __u32 end = stratum->position + parts;
        __u32 hits = stratum->position <= stratum->point && stratum->point < end;

        if (end >= STRATUM_PARTS) {
                stratum->point = bpf_get_prandom_u32();
                hits += stratum->point < end - STRATUM_PARTS;
        }
        stratum->position = end;
        return hits;
}
