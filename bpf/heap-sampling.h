/* Picks the allocations that are sampled, and weighs them.
 *
 * The bytes of each call site are laid end to end and cut into strata. A random point in each picks the
 * allocation that it hits, which then stands for the stratum. A stratum's length is settled before its point
 * is drawn, so no choice of lengths biases the weights, and a site's total is off by less than one stratum.
 *
 * The length follows the geometric mean of the site's recent bytes and those of all sites. So a site with a
 * hundredth of the bytes gets a tenth of the samples, and a rare allocation is taken as it is. */
#pragma once

#include "walkers.h"

#define SITE_COUNT 16384
/* Recent bytes are halved about once a second. */
#define PERIOD_SHIFT 30
/* A huge allocation takes one sample like any other, and must not thin out the rest. */
#define MAX_RECENT_BYTES_EACH (1UL << 20)
/* A lone site has about 2 to this power strata in its recent bytes. */
#define STRATA_SHIFT 10
#define MAX_STRATUM_SHIFT 31
/* A stratum that was begun under pressure is given up once it is this much too long. */
#define STALE_SHIFT 3
/* Each sample is paid off with time, and each 8.6 s of debt halves the rate. */
#define SAMPLE_PRICE_NS 2000000UL
#define DEBT_SHIFT 33
#define SITE_STACK_WORDS 16

struct mm_struct___with_code {
        unsigned long start_code, end_code;
} RELOCATED;

struct recent_bytes {
        __u64 bytes;
        __u64 period;
};

/* Sites that share one are only sampled less evenly. Each thread has its own, so there is no lock. */
struct site {
        struct recent_bytes recent;
        __u32 position, point, shift;
};

struct {
        __uint(type, BPF_MAP_TYPE_ARRAY);
        __uint(max_entries, SITE_COUNT);
        __type(key, __u32);
        __type(value, struct site);
} sites SEC(".maps");

/* Threads race for these two, which changes only the rate. */
static struct recent_bytes all_sites __attribute__((used)); /* split up, it gets BTF that Linux 6.1 refuses */
static __u64 paid_off_ns;
/* The daemon's, while it is short of CPU time. */
__u64 slowdown = 1;

/* Rounds down. It has no branch, which keeps the verifier's work small. */
static __always_inline __s64 log2_of(__u64 value) {
        __u64 result = 0;

#pragma unroll
        for (int bits = 32; bits > 0; bits /= 2) {
                __u64 high = -(value >> bits);
                barrier_var(high);
                __u64 shift = (high >> 63) * bits;
                value >>= shift;
                result += shift;
        }
        return (__s64) result;
}

/* The caller may be a wrapper, such as operator new. So the depth of the stack counts too, and the nearest
 * address in it that belongs to the program's own code. */
VERIFIED_ONCE __u32 find_site(__u64 pc, __u64 sp, __u64 size) {
        const struct mm_struct___with_code *memory = (void *) bpf_get_current_task_btf()->mm;
        __u64 start = BPF_CORE_READ(memory, start_code), length = BPF_CORE_READ(memory, end_code) - start;
        __u64 words[SITE_STACK_WORDS], caller = 0;

        bpf_probe_read_user(words, sizeof words, (void *) sp);
        for (int i = 0; i < SITE_STACK_WORDS && caller == 0; i++)
                caller = words[i] - start < length ? words[i] : 0;
        return mix(mix(mix(mix(0, pc), sp), caller), log2_of(size)) % SITE_COUNT;
}

static __always_inline __s64 add_recent(struct recent_bytes *recent, __u64 size, __u64 now_ns) {
        __u64 period = now_ns >> PERIOD_SHIFT, bytes = recent->bytes;
        __s64 age = (__s64) (period - recent->period);

        if (age > 0) {
                bytes = age < 64 ? bytes >> age : 0;
                recent->period = period;
        }
        bytes += size < MAX_RECENT_BYTES_EACH ? size : MAX_RECENT_BYTES_EACH;
        recent->bytes = bytes;
        return log2_of(bytes);
}

static __always_inline __u64 draw_stratum(struct site *site, __u32 shift, __u64 taken) {
        __u32 point = bpf_get_prandom_u32() & ((1UL << shift) - 1);

        site->shift = shift;
        site->position = taken;
        site->point = point;
        return point < taken ? 1UL << shift : 0;
}

/* Returns the bytes that the allocation stands for, or 0. Each step of `pressure` halves the rate. */
VERIFIED_ONCE __u64 weigh_allocation(__u32 index, __u64 size, __u64 now_ns, __s64 pressure) {
        struct site *site = bpf_map_lookup_elem(&sites, &index);
        if (!site)
                return 0;

        __s64 debt_ns = (__s64) (paid_off_ns - now_ns);
        __s64 shift =
                (__u64) (add_recent(&site->recent, size, now_ns) + add_recent(&all_sites, size, now_ns) + 1) /
                2;
        shift += pressure + (debt_ns > 0 ? debt_ns >> DEBT_SHIFT : 0) - STRATA_SHIFT;
        shift = shift < MAX_STRATUM_SHIFT ? shift : MAX_STRATUM_SHIFT;
        if (shift <= 0 || size >> shift != 0)
                return size;
        if (site->shift == 0 || site->shift >= shift + STALE_SHIFT)
                return draw_stratum(site, shift, size);

        __u64 length = 1UL << (site->shift & MAX_STRATUM_SHIFT), position = site->position & (length - 1);
        __u64 weight = site->point - position < size ? length : 0;
        if (position + size >= length)
                return weight + draw_stratum(site, shift, position + size - length);
        site->position = position + size;
        return weight;
}

/* `units` is the sample's cost to the daemon, of which a shallow native stack has one. */
static __always_inline void charge_sample(__u64 now_ns, __u64 units) {
        __u64 since_ns = paid_off_ns;

        paid_off_ns = (since_ns > now_ns ? since_ns : now_ns) + units * slowdown * SAMPLE_PRICE_NS;
}
