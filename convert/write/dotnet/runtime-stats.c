#include "convert/write/dotnet/runtime-stats.h"

RuntimeEvent runtime_event_of(const Catalog *catalog, const Event *event) {
        const Thread *thread = catalog_thread(catalog, event->record.thread);
        return (RuntimeEvent){
                .time_ns = event->time_ns,
                .process = thread->process,
                .thread_key = (uint64_t) thread->process << 32 | thread->tid,
                .payload = cursor_make(event->record.payload.data, event->record.payload.size, 0),
        };
}

void *stats_state(IdMap *states, uint64_t key, size_t size_bytes) {
        void *known = id_map_get(states, key);
        if (known)
                return known;

        _cleanup_free_ void *state = calloc(1, size_bytes);
        return state && id_map_put(states, key, state) >= 0 ? TAKE_PTR(state) : NULL;
}

void stats_free_states(IdMap *states) {
        ID_MAP_FOREACH(entry, states)
                free(entry->pointer);
        id_map_deinit(states);
}

int stats_check_room(size_t kept, const char *noun, Error *error) {
        if (kept < STATS_MAX_KEPT)
                return 0;
        return error_set(error, -E2BIG,
                         "there are more than %d %s, which is the limit. Select fewer with --since, --until "
                         "or --pid.",
                         STATS_MAX_KEPT, noun);
}

int stats_count_listed(const Writer *writer, size_t kept, const char *noun, Error *error, size_t *ret_count) {
        size_t count = writer->options.limit > 0 ? MIN(kept, writer->options.limit) : kept;
        if (count > STATS_MAX_LISTED)
                return error_set(error, -E2BIG,
                                 "there are %zu %s, and at most %d can be listed. Ask for the longest with "
                                 "-n, or select fewer with --since, --until or --pid.",
                                 kept, noun, STATS_MAX_LISTED);
        *ret_count = count;
        return 0;
}

bool stats_add_figure(cJSON *object, const char *key, int64_t value) {
        return value == STATS_UNKNOWN ? json_add_text(object, key, NULL)
                                      : json_add_integer(object, key, value);
}

bool stats_add_process(cJSON *object, const Catalog *catalog, uint32_t process) {
        const Process *row = catalog_process(catalog, process);
        return json_add_integer(object, "pid", row->pid) &&
               json_add_text(object, "process", catalog_process_name(catalog, row));
}
