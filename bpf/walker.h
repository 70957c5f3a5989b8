/* What the walker of an interpreter works with. A walker is compiled both as BPF and in the daemon, and reads
 * memory that may hold anything. It is four VERIFIED_ONCE functions of a `struct walk *`:
 *
 *   int begin()      Finds the thread's state, from a zeroed cursor. Gives WALK_GOES_ON, WALK_ENDED if the
 *                    thread runs no interpreted code, or WALK_FAILED.
 *   int step()       Fills in the zeroed `frame`, but for its identity, and `position`. Gives WALK_GOES_ON,
 *                    WALK_SKIPS, WALK_ENDED past the outermost frame, or WALK_FAILED.
 *   __u64 identify() Hashes what tells the function of `frame` from any that had or will have its address.
 *   int describe()   Fills in the zeroed `description` of that function. Returns whether it could.
 *
 * The last two may also run alone and later, so they rest only on `interpreter`, `frame.code`, `frame.owner`
 * and `frame.flags`; the cursor is zeroed then. `identify` may add flags. If a read fails in any of the four,
 * its result counts as a failure.
 *
 * BPF allows a walker three levels of calls, and about 200 bytes of stack. More room is in its cursor. */
#pragma once

#include "user-memory.h"
#include "walk.h"

INLINED int is_user_address(__u64 address) {
        return address >= LOWEST_USER_ADDRESS && !(address >> USER_ADDRESS_BITS);
}

INLINED int read_counted(struct walk *walk, void *to, __u64 size, __u64 max_size, __u64 address) {
        int is_possible = size <= max_size && is_user_address(address);

        walk->progress.effort++;
        if (is_possible && read_memory(&walk->hints, to, (__u32) size, address))
                return 1;
        walk->progress.effort += is_possible ? FAILED_READ_EFFORT : 0;
        walk->read_failed = 1;
        return 0;
}

/* Reads a number of 1 to 8 bytes; 0 on failure. The verifier sees no branch in its callers. */
VERIFIED_ONCE __u64 peek(struct walk *walk, __u64 address, __u64 size) {
        __u64 value = 0;
        return walk && read_counted(walk, &value, size, sizeof value, address) ? value : 0;
}

INLINED __u64 peek_word(struct walk *walk, __u64 address) {
        return peek(walk, address, sizeof(__u64));
}

/* Into blocks[index]. Returns whether it could. */
VERIFIED_ONCE int read_block(struct walk *walk, __u64 index, __u64 address, __u64 size) {
        return walk && read_counted(walk, &walk->blocks[index & 1], size, sizeof(union block), address);
}

/* The offsets are in bytes, and aligned. */
INLINED __u64 block_u64(const struct walk *walk, int index, __u64 offset) {
        return walk->blocks[index].words[offset / 8 % 32];
}

INLINED __u32 block_u32(const struct walk *walk, int index, __u64 offset) {
        return walk->blocks[index].halves[offset / 4 % 64];
}

INLINED __u16 block_u16(const struct walk *walk, int index, __u64 offset) {
        return walk->blocks[index].quarters[offset / 2 % 128];
}

INLINED __u8 block_u8(const struct walk *walk, int index, __u64 offset) {
        return walk->blocks[index].bytes[offset % 256];
}

INLINED __u64 mix(__u64 hash, __u64 word) {
        hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
        return hash ^ hash >> 32;
}

#define MAX_MIXED_BYTES 64

/* Mixes in the size, and the last MAX_MIXED_BYTES of that memory, where paths differ. Uses blocks[1]. */
VERIFIED_ONCE __u64 mix_memory(struct walk *walk, __u64 hash, __u64 address, __u64 size) {
        __u64 taken = size < MAX_MIXED_BYTES ? size : MAX_MIXED_BYTES;

        if (!walk || size == 0)
                return hash;
        __builtin_memset(&walk->blocks[1], 0, MAX_MIXED_BYTES);
        read_block(walk, 1, address + size - taken, taken);
        for (int i = 0; i < MAX_MIXED_BYTES / 8; i++)
                hash = mix(hash, walk->blocks[1].words[i]);
        return mix(hash, size);
}

INLINED void describe_piece(struct walk *walk, int index, __u64 address, __u64 size) {
        walk->description.pieces[index] = (struct description_piece){ address, size };
}
