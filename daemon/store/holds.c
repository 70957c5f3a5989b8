#include "daemon/store/holds.h"

/* Each takes a descriptor. An export that needs more says which chunks it lacks. */
#define MAX_KEPT_CHUNKS 16384

static bool is_held(const Holds *holds, const StoreChunk *chunk) {
        ARRAY_FOREACH(hold, &holds->holds)
                if (store_chunk_overlaps(chunk, (*hold)->since_ns, (*hold)->until_ns))
                        return true;
        return false;
}

/* The last close of a removed file frees its blocks. */
static void run_release(DiskJob *job) {
        closep(&((KeptChunk *) job)->fd);
}

static void finish_release(DiskJob *job) {
        free(job);
}

static void let_go(Holds *holds) {
        size_t count = 0;

        ARRAY_FOREACH(kept, &holds->kept)
                if (is_held(holds, &(*kept)->chunk))
                        holds->kept.items[count++] = *kept;
                else {
                        holds->kept_bytes -= store_chunk_disk_bytes(&(*kept)->chunk);
                        disk_submit(holds->disk, &(*kept)->release);
                }
        holds->kept.count = count;
}

void holds_deinit(Holds *holds) {
        ARRAY_DEINIT(&holds->holds);
        let_go(holds);
        ARRAY_DEINIT(&holds->kept);
}

int holds_add(Holds *holds, const StoreHold *hold) {
        return ARRAY_APPEND(&holds->holds, hold);
}

void holds_remove(Holds *holds, const StoreHold *hold) {
        size_t count = 0;

        ARRAY_FOREACH(other, &holds->holds)
                if (*other != hold)
                        holds->holds.items[count++] = *other;
        holds->holds.count = count;
        let_go(holds);
}

KeptChunk *holds_keep(Holds *holds, const StoreChunk *chunk) {
        if (holds->kept.count >= MAX_KEPT_CHUNKS || !is_held(holds, chunk) ||
            holds_find(holds, chunk->start_ns))
                return NULL;

        _cleanup_free_ KeptChunk *kept = malloc(sizeof *kept);
        if (!kept || ARRAY_APPEND(&holds->kept, kept) < 0)
                return NULL;
        *kept = (KeptChunk){ .release = { .run = run_release, .finish = finish_release },
                             .chunk = *chunk,
                             .fd = -1 };
        holds->kept_bytes += store_chunk_disk_bytes(chunk);
        return TAKE_PTR(kept);
}

const KeptChunk *holds_find(const Holds *holds, int64_t start_ns) {
        ARRAY_FOREACH(kept, &holds->kept)
                if ((*kept)->chunk.start_ns == start_ns)
                        return *kept;
        return NULL;
}
