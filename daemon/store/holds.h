/* Keeps the chunks that leave the store readable for the exports that have counted on them. Such a chunk has
 * no name any more; its space is free when the last of those exports ends. */
#pragma once

#include "common/store/layout.h"
#include "daemon/store/disk.h"

/* A window of wall time. Its owner keeps it at one address while it is held. */
typedef struct StoreHold {
        int64_t since_ns, until_ns;
} StoreHold;

/* It lasts until the disk has done the jobs that were submitted while it was kept. */
typedef struct KeptChunk {
        DiskJob release;
        StoreChunk chunk;
        int fd; /* O_PATH, or -1; only the disk's thread may touch it */
} KeptChunk;

/* Zeroed but for the disk, it is empty. */
typedef struct Holds {
        Disk *disk;
        ARRAY(const StoreHold *) holds;
        ARRAY(KeptChunk *) kept;
        uint64_t kept_bytes;
} Holds;

/* It may give the disk jobs. */
void holds_deinit(Holds *holds);

int holds_add(Holds *holds, const StoreHold *hold);
/* A hold that was never added is fine. */
void holds_remove(Holds *holds, const StoreHold *hold);

/* NULL if nobody needs it. Else the job that unlinks the chunk is to open it first. */
KeptChunk *holds_keep(Holds *holds, const StoreChunk *chunk);

const KeptChunk *holds_find(const Holds *holds, int64_t start_ns);
