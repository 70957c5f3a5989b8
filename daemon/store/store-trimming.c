/* Removes the chunks that retention has no room for. They leave the index at once, and the disk afterwards.
 */

#include <fcntl.h>

#include "common/base/log.h"
#include "daemon/store/chunk-files.h"
#include "daemon/store/store-private.h"

/* Lowering a limit can free thousands of chunks, which must not hold up the writes. */
#define MAX_REMOVED_AT_ONCE 64

typedef struct Removal {
        StoreChunk chunk;
        KeptChunk *kept; /* or NULL */
        int result;
} Removal;

/* With no removals, it only measures. */
typedef struct Trim {
        DiskJob job;
        Store *store;
        DiskSpace space;
        size_t count;
        Removal removals[MAX_REMOVED_AT_ONCE];
} Trim;

static void run_trim(DiskJob *job) {
        Trim *trim = (Trim *) job;
        int dir_fd = trim->store->dir_fd;

        FOREACH_ARRAY(removal, trim->removals, trim->count) {
                const ShortText name = store_chunk_name(&removal->chunk);
                if (removal->kept)
                        removal->kept->fd = openat(dir_fd, name.text, O_PATH | O_CLOEXEC | O_NOFOLLOW);
                removal->result =
                        unlinkat(dir_fd, name.text, 0) < 0 && errno != ENOENT ? negative_errno() : 0;
        }
        trim->space = chunk_files_measure_space(dir_fd);
}

/* Returns false if the disk refused, and the chunk is back in the index. */
static bool conclude(Store *store, const Removal *removal, bool is_first_refusal) {
        const ShortText name = store_chunk_name(&removal->chunk);
        int r = removal->result;

        if (r == -EPERM || r == -EBUSY) /* as after `chattr +i`, which must not keep all later chunks too */
                log_warning("cannot remove %s/%s: %s. It no longer counts as part of the store; remove it by "
                            "hand.",
                            store->path, name.text, strerror(-r));
        else if (r < 0) {
                if (r != -EROFS && is_first_refusal) /* the failing writes tell of that */
                        log_warning("cannot remove %s/%s: %s. The store may grow past its limits; check its "
                                    "file system.",
                                    store->path, name.text, strerror(-r));
                (void) store_insert_chunk(store, &removal->chunk);
                return false;
        }
        id_map_remove(&store->late_ranks, (uint64_t) removal->chunk.start_ns);
        /* A cursor may name it, and later chunks must rank above that. */
        if (removal->chunk.start_ns == store->last_rank && store->last_rank > store->trim_ns)
                store_save_order(store);
        return true;
}

static void finish_trim(DiskJob *job) {
        _cleanup_free_ Trim *trim = (Trim *) job;
        Store *store = trim->store;
        bool all_went = true;

        store->is_trimming = false;
        FOREACH_ARRAY(removal, trim->removals, trim->count)
                all_went &= conclude(store, removal, all_went);
        if (all_went)
                store_apply_space(store, trim->space, store->trim_ns);
        else
                pinboard_mark_chunks(&store->pinboard);
}

static Trim *trim_new(Store *store) {
        Trim *trim = malloc(sizeof *trim);
        if (trim)
                *trim = (Trim){ .job = { .run = run_trim, .finish = finish_trim }, .store = store };
        return trim;
}

static void submit(Store *store, Trim *trim) {
        store->is_trimming = true;
        disk_submit(store->writer, &trim->job);
}

/* What counts against MaxUse. */
static uint64_t unpinned_bytes(const Store *store) {
        return store->disk_bytes - store->pinboard.pinned_bytes;
}

static bool is_in_use(const Store *store, const StoreChunk *chunk) {
        return chunk->is_growing || id_map_get_number(&store->closing, (uint64_t) chunk->start_ns) != 0;
}

/* Takes chunks from `first` on, but for the pinned ones, for as long as there is no room or they end by
 * `expired_ns`. */
static void choose_from(Store *store, size_t first, int64_t expired_ns, Trim *trim) {
        StoreChunk *chunks = store->chunks.items;
        size_t kept = first, end = first;

        for (; end < store->chunks.count && !is_in_use(store, &chunks[end]) &&
               trim->count < MAX_REMOVED_AT_ONCE &&
               (unpinned_bytes(store) > store->budget.room_bytes || chunks[end].end_ns <= expired_ns);
             end++) {
                if (chunks[end].is_pinned) {
                        chunks[kept++] = chunks[end];
                        continue;
                }
                store->disk_bytes -= store_chunk_disk_bytes(&chunks[end]);
                trim->removals[trim->count++] =
                        (Removal){ .chunk = chunks[end], .kept = holds_keep(&store->holds, &chunks[end]) };
        }
        if (end == kept)
                return;

        memmove(chunks + kept, chunks + end, (store->chunks.count - end) * sizeof *chunks);
        store->chunks.count -= end - kept;
}

/* What exports still hold will be free soon, and must not cost the history more chunks meanwhile. */
static void plan_budget(Store *store) {
        Pinboard *board = &store->pinboard;

        store->budget =
                retention_budget(&store->retention, store->space,
                                 unpinned_bytes(store) + store->holds.kept_bytes, board->lesser_bytes);
        board->max_bytes = store->budget.max_pin_use_bytes;
        board->spare_bytes = store->budget.spare_bytes;
}

void store_apply_space(Store *store, DiskSpace space, int64_t now_ns) {
        store->trim_ns = now_ns;
        if (store->is_trimming) /* the measurement is from before that */
                return;

        store->space = space;
        plan_budget(store);
        if (pinboard_give_way(&store->pinboard, unpinned_bytes(store) > store->budget.room_bytes))
                plan_budget(store);

        _cleanup_free_ Trim *trim = trim_new(store);
        if (!trim)
                return;

        /* After the clock was set back, the chunks that seem the newest were written first. */
        choose_from(store, store_count_started_by(store, now_ns), INT64_MIN, trim);
        choose_from(store, 0,
                    store->retention.max_age_ns > 0 ? now_ns - store->retention.max_age_ns : INT64_MIN, trim);
        if (trim->count > 0)
                submit(store, TAKE_PTR(trim));
}

void store_trim(Store *store, int64_t now_ns) {
        Trim *trim = store->is_trimming ? NULL : trim_new(store);

        store->trim_ns = now_ns;
        if (trim)
                submit(store, trim);
}

void store_set_retention(Store *store, const Retention *retention) {
        store->retention = *retention;
        plan_budget(store);
}
