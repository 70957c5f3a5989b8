/* What the statistics of the .NET runtime's collections and compilations have in common. */
#pragma once

#include "common/base/id-map.h"
#include "convert/write/base/writer.h"

#define STATS_RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"
#define STATS_RUNDOWN_PROVIDER "Microsoft-Windows-DotNETRuntimeRundown"

/* Each collection, pause or method is kept until the end, for percentiles and for the longest. */
#define STATS_MAX_KEPT 5000000
/* A row of the result takes some kilobytes of memory, and the reply has to fit a message. */
#define STATS_MAX_LISTED 100000
/* Sizes and sums stop here, where a JSON number is still exact. */
#define STATS_MAX_VALUE (INT64_C(1) << 53)
/* A figure whose events are not in the selection. */
#define STATS_UNKNOWN (-1)

/* A record, with its ids looked up. */
typedef struct RuntimeEvent {
        int64_t time_ns;
        uint32_t process;
        uint64_t thread_key; /* the same whatever the thread is called */
        Cursor payload;
} RuntimeEvent;

RuntimeEvent runtime_event_of(const Catalog *catalog, const Event *event);

static inline bool stats_is_from(const Catalog *catalog, const RecordType *type, const char *provider) {
        return bytes_equal_text(catalog_bytes(catalog, type->provider), provider);
}

static inline void stats_add(int64_t *sum, uint64_t more) {
        *sum += (int64_t) MIN(more, (uint64_t) (STATS_MAX_VALUE - *sum));
}

static inline int64_t stats_elapsed_ns(int64_t start_ns, int64_t end_ns) {
        uint64_t elapsed_ns = end_ns > start_ns ? (uint64_t) end_ns - (uint64_t) start_ns : 0;
        return (int64_t) MIN(elapsed_ns, (uint64_t) STATS_MAX_VALUE);
}

/* The state under that key, zeroed at first; NULL if memory ran out. stats_free_states() frees them all. */
void *stats_state(IdMap *states, uint64_t key, size_t size_bytes);
void stats_free_states(IdMap *states);

/* `noun` is a plural. These fail if a limit above is passed. */
int stats_check_room(size_t kept, const char *noun, Error *error);
int stats_count_listed(const Writer *writer, size_t kept, const char *noun, Error *error, size_t *ret_count);

/* Like those of json.h. STATS_UNKNOWN gives null; a process gives "pid" and "process". */
bool stats_add_figure(cJSON *object, const char *key, int64_t value);
bool stats_add_process(cJSON *object, const Catalog *catalog, uint32_t process);

extern const WriterType gc_stats_writer, jit_stats_writer;
