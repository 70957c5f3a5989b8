/* Keeps the chunks that leave the store readable for the exports that have counted on them. Such a chunk has
 * no name any more; its space is free when the last of those exports ends. */
#pragma once

#include "common/store/layout.h"

/* A window of wall time. Its owner keeps it at one address while it is held. */
typedef struct StoreHold {
        int64_t since_ns, until_ns;
} StoreHold;

typedef struct KeptChunk {
        StoreChunk chunk;
        int fd;
} KeptChunk;

/* Zeroed, it is empty. */
typedef struct Holds {
        ARRAY(const StoreHold *) holds;
        ARRAY(KeptChunk) kept;
} Holds;

void holds_deinit(Holds *holds);

int holds_add(Holds *holds, const StoreHold *hold);
/* A hold that was never added is fine. */
void holds_remove(Holds *holds, const StoreHold *hold);

/* To be called before the chunk is unlinked. */
void holds_keep(Holds *holds, int dir_fd, const StoreChunk *chunk);

/* Returns a descriptor for reading, or -ENOENT. */
int holds_read_chunk(const Holds *holds, int64_t start_ns, StoreChunk *ret_chunk);
