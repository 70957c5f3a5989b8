/* Reads a BPF ring buffer in place. libbpf's reader gives each record back to the kernel at once, so all that
 * is to be put in order of time would have to be copied. */
#pragma once

#include <linux/types.h>

#include "common/base/cursor.h"

/* Zeroed, it is closed. */
typedef struct BpfRing {
        uint64_t *released_position; /* the kernel's */
        const uint64_t *written_position;
        const uint8_t *data;
        size_t size_bytes;
        uint64_t read_position;
} BpfRing;

int bpf_ring_open(BpfRing *ring, int map_fd, size_t size_bytes);
void bpf_ring_close(BpfRing *ring);

/* Returns false if no record is complete. Each one is valid until the next release. */
bool bpf_ring_next(BpfRing *ring, Bytes *ret);
void bpf_ring_release(BpfRing *ring);

/* What a BPF program has added to one of its counters since the last call. */
static inline uint64_t bpf_take_count(const __u64 *counter, __u64 *reported) {
        uint64_t count = __atomic_load_n(counter, __ATOMIC_RELAXED);
        return count - TAKE_GENERIC(*reported, count);
}
