#include "daemon/store/holds.h"

#include <fcntl.h>

#include "common/base/paths.h"

/* Each takes a descriptor. An export that needs more says which chunks it lacks. */
#define MAX_KEPT_CHUNKS 16384

static bool is_held(const Holds *holds, const StoreChunk *chunk) {
        ARRAY_FOREACH(hold, &holds->holds)
                if (store_chunk_overlaps(chunk, (*hold)->since_ns, (*hold)->until_ns))
                        return true;
        return false;
}

static void let_go(Holds *holds) {
        size_t count = 0;

        ARRAY_FOREACH(kept, &holds->kept)
                if (is_held(holds, &kept->chunk))
                        holds->kept.items[count++] = *kept;
                else
                        closep(&kept->fd);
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

void holds_keep(Holds *holds, int dir_fd, const StoreChunk *chunk) {
        if (holds->kept.count >= MAX_KEPT_CHUNKS || !is_held(holds, chunk))
                return;

        KeptChunk kept = { *chunk,
                           openat(dir_fd, store_chunk_name(chunk).text, O_PATH | O_CLOEXEC | O_NOFOLLOW) };
        if (kept.fd >= 0 && ARRAY_APPEND(&holds->kept, kept) < 0)
                closep(&kept.fd);
}

int holds_read_chunk(const Holds *holds, int64_t start_ns, StoreChunk *ret_chunk) {
        ARRAY_FOREACH(kept, &holds->kept) {
                if (kept->chunk.start_ns != start_ns)
                        continue;

                *ret_chunk = kept->chunk;
                return reopen_regular_file(kept->fd);
        }
        return -ENOENT;
}
