/* The order in which the chunks were written, where a clock that was set back hides it from their names. */

#include <inttypes.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/store/store-private.h"

/* Over a million chunks. */
#define MAX_ORDER_BYTES (64 * MIB)

void store_save_order(Store *store) {
        _cleanup_(buffer_deinit) Buffer text = { 0 };

        buffer_printf(&text, "%" PRId64 "\n", store->last_rank);
        ID_MAP_FOREACH(late, &store->late_ranks)
                buffer_printf(&text, "%" PRIu64 " %" PRIu64 "\n", late->key, late->number);
        saved_file_replace(&store->order_file, buffer_text(&text) ? strdup(buffer_text(&text)) : NULL);
}

int store_load_order(Store *store) {
        _cleanup_free_ char *text = NULL;
        char *rest;

        if (store->chunks.count > 0)
                store->last_rank = store->chunks.items[store->chunks.count - 1].start_ns;

        int r = read_text_file(store->dir_fd, STORE_ORDER_NAME, MAX_ORDER_BYTES, &text);
        if (r < 0 && r != -ENOENT)
                log_warning("cannot read %s: %s. `tracectl push` may repeat or skip chunks; check that file.",
                            store->order_file.path, strerror(-r));
        if (r < 0)
                return 0;

        int64_t saved_rank = strtoll(text, &rest, 10);
        if (saved_rank > store->last_rank && saved_rank < INT64_MAX)
                store->last_rank = saved_rank;
        for (int64_t start_ns; (start_ns = strtoll(rest, &rest, 10)) > 0;) {
                int64_t rank = strtoll(rest, &rest, 10);
                if (rank > start_ns && rank <= store->last_rank && store_find_chunk(store, start_ns) &&
                    id_map_put_number(&store->late_ranks, (uint64_t) start_ns, (uint64_t) rank) < 0)
                        return -ENOMEM;
        }
        return 0;
}
