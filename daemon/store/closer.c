#include "daemon/store/closer.h"

#include <stdio.h>

#include "common/base/thread.h"

/* The content reaches the disk before the name that says it is whole. */
static void *close_chunk(void *userdata) {
        Closer *closer = userdata;
        const StoreChunk open = { closer->chunk.start_ns, .open = true };

        if (fdatasync(closer->fd) < 0 || renameat(closer->dir_fd, store_chunk_name(&open).text,
                                                  closer->dir_fd, store_chunk_name(&closer->chunk).text) < 0)
                closer->result = negative_errno();

        /* Under either name, it then outlasts a power cut. */
        (void) fsync(closer->dir_fd);
        closep(&closer->fd);
        return NULL;
}

void closer_start(Closer *closer, int dir_fd, int fd, const StoreChunk *chunk) {
        *closer = (Closer){ .busy = true, .dir_fd = dir_fd, .fd = fd, .chunk = *chunk, .result = 1 };
        closer->has_thread = thread_start(close_chunk, closer, &closer->thread) == 0;
        if (!closer->has_thread)
                close_chunk(closer);
}

int closer_finish(Closer *closer, bool wait) {
        if (!closer->busy ||
            (closer->has_thread && (wait ? pthread_join : pthread_tryjoin_np)(closer->thread, NULL) != 0))
                return 0;
        closer->busy = false;
        return closer->result;
}
