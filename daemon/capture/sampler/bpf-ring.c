#include "daemon/capture/sampler/bpf-ring.h"

#include <assert.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#define RECORD_ALIGNMENT 8

/* The data is there twice in a row, so that no record wraps. */
static size_t written_part_bytes(size_t size_bytes) {
        return (size_t) getpagesize() + 2 * size_bytes;
}

int bpf_ring_open(BpfRing *ring, int map_fd, size_t size_bytes) {
        assert(size_bytes > 0 && (size_bytes & (size_bytes - 1)) == 0); /* a mask gives the offset */

        size_t page_bytes = (size_t) getpagesize();

        void *released = mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
        if (released == MAP_FAILED)
                return negative_errno();

        void *written =
                mmap(NULL, written_part_bytes(size_bytes), PROT_READ, MAP_SHARED, map_fd, (off_t) page_bytes);
        if (written == MAP_FAILED) {
                int r = negative_errno();
                munmap(released, page_bytes);
                return r;
        }
        *ring = (BpfRing){ .released_position = released,
                           .written_position = written,
                           .data = (const uint8_t *) written + page_bytes,
                           .size_bytes = size_bytes };
        return 0;
}

void bpf_ring_close(BpfRing *ring) {
        if (!ring->data)
                return;
        munmap(ring->released_position, (size_t) getpagesize());
        munmap((void *) ring->written_position, written_part_bytes(ring->size_bytes));
        *ring = (BpfRing){ 0 };
}

bool bpf_ring_next(BpfRing *ring, Bytes *ret) {
        while (ring->read_position < __atomic_load_n(ring->written_position, __ATOMIC_ACQUIRE)) {
                const uint8_t *header = ring->data + (ring->read_position & (ring->size_bytes - 1));
                uint32_t word = __atomic_load_n((const uint32_t *) (const void *) header, __ATOMIC_ACQUIRE);
                if (word & BPF_RINGBUF_BUSY_BIT)
                        return false;

                size_t size = word & ~(uint32_t) BPF_RINGBUF_DISCARD_BIT;
                ring->read_position += (BPF_RINGBUF_HDR_SZ + size + RECORD_ALIGNMENT - 1) / RECORD_ALIGNMENT *
                                       RECORD_ALIGNMENT;
                if (!(word & BPF_RINGBUF_DISCARD_BIT)) {
                        *ret = (Bytes){ header + BPF_RINGBUF_HDR_SZ, size };
                        return true;
                }
        }
        return false;
}

void bpf_ring_release(BpfRing *ring) {
        __atomic_store_n(ring->released_position, ring->read_position, __ATOMIC_RELEASE);
}
