/* What the programs behind the probes on allocators share with the daemon. A heap is the memory of one
 * process between two execs, and a block is a sampled allocation whose free is watched for. */
#pragma once

#include "sampler.h"

enum heap_news_kind {
        HEAP_ALLOCATION,
        HEAP_FREE,
        HEAP_UNSEEN_FREE, /* the block's address was handed out again */
        HEAP_END,         /* by an exit or an exec */
};

/* All of a record, but for an allocation's. */
struct heap_news {
        __u64 time_ns;
        __u64 block; /* its number; 0 if it is not watched */
        __u32 pid;
        __u32 kind;
};

/* Followed by a sample. */
struct heap_allocation {
        struct heap_news news;
        __u64 heap;   /* the time of its first allocation */
        __u64 weight; /* the bytes that it stands for */
};

/* Allocations leave half of the ring to frees, so with one block for this much of it, every free fits. */
#define HEAP_RING_BYTES_PER_BLOCK (2 * (sizeof(struct heap_news) + 8))

/* The key of the `blocks` map, whose value is the block's number. */
struct heap_block_key {
        __u64 heap;
        __u64 address;
};

#define HEAP_MAX_SCRATCHES 16

struct heap_counters {
        __s64 blocks;      /* in the map */
        __u64 ring_full;   /* allocations */
        __u64 no_room;     /* likewise: for a thread's call, or for its sample */
        __u64 lost_frees;  /* which the ring's reserve should rule out */
        __u64 sampling_ns; /* the time that samples took; the guard answers for the probes' own */
};
