#include "daemon/control/followers.h"

#include <stdio.h>
#include <sys/utsname.h>

#include "common/base/time-parse.h"
#include "daemon/control/export.h"

/* The one that called longest ago makes way. */
static void note_cursor(Followers *followers, const char *name, int64_t rank) {
        Follower *place = &followers->items[MIN(followers->count, MAX_FOLLOWERS - 1)];
        Follower follower = { .rank = rank, .called_ns = clock_now_ns(CLOCK_MONOTONIC) };

        (void) snprintf(follower.name, sizeof follower.name, "%s", name);
        FOREACH_ARRAY(other, followers->items, followers->count) {
                if (streq(other->name, follower.name)) {
                        *other = follower;
                        return;
                }
                if (followers->count == MAX_FOLLOWERS && other->called_ns < place->called_ns)
                        place = other;
        }
        *place = follower;
        followers->count = MIN(followers->count + 1, MAX_FOLLOWERS);
}

/* Just before the chunk that holds that time, or else before that time. */
static int64_t rank_before(const Store *store, int64_t time_ns) {
        const StoreChunk *chunk = store_last_started_by(store_chunks(store), time_ns);
        bool holds_it = chunk && (chunk->is_growing || chunk->end_ns > time_ns);

        return (holds_it ? store_rank_of(store, chunk->start_ns) : time_ns) - 1;
}

static int read_cursor(const Store *store, const cJSON *parameters, Error *error, StoreChunk *ret_last,
                       int64_t *ret_rank) {
        const char *cursor = json_member_text(parameters, "cursor"),
                   *since = json_member_text(parameters, "since");
        int64_t now_ns = clock_now_ns(CLOCK_REALTIME), since_ns = 0;

        *ret_last = (StoreChunk){ .end_ns = INT64_MAX }; /* without a cursor, none can have been missed */
        if (json_member(parameters, "cursor") && !(cursor && store_chunk_parse_name(cursor, ret_last)))
                return error_set(error, -EINVAL,
                                 "\"%.100s\" is not a cursor. Pass the name of the last chunk that was "
                                 "taken, or none to start afresh.",
                                 cursor ?: "");
        if (json_member(parameters, "since") && !(since && parse_time(since, now_ns, &since_ns) >= 0))
                return error_set(error, -EINVAL, "since takes a time such as 03:10 or \"5min ago\".");

        *ret_rank = cursor ? store_rank_of(store, ret_last->start_ns) : rank_before(store, since_ns);
        return 0;
}

static bool describe_chunk(cJSON *reply, const StoreChunk *chunk) {
        cJSON *item = cJSON_AddObjectToObject(reply, "chunk");
        return json_add_integer(item, "fd", 0) && json_add_text(item, "name", store_chunk_name(chunk).text) &&
               json_add_time(item, "start", chunk->start_ns) && json_add_time(item, "end", chunk->end_ns) &&
               json_add_integer(item, "bytes", (int64_t) chunk->size_bytes);
}

int followers_next_chunk(Followers *followers, Store *store, const cJSON *parameters, Error *error,
                         cJSON **ret_reply, ChunkReading **ret_reading) {
        StoreChunk last;
        size_t count;
        int64_t rank;
        int r = read_cursor(store, parameters, error, &last, &rank);
        if (r < 0)
                return r;
        if (json_member_text(parameters, "follower"))
                note_cursor(followers, json_member_text(parameters, "follower"), rank);

        const StoreChunk *next = store_first_after(store, rank, &count);
        _cleanup_(chunk_reading_freep) ChunkReading *reading = NULL;
        r = next ? export_check_disk(store, error) : 0;
        if (r < 0)
                return r;
        if (next && !(reading = store_read_chunk(store, next->start_ns)))
                return -ENOMEM;

        struct utsname host = { 0 };
        (void) uname(&host);
        const StoreChunk *earlier = store_last_started_by(store_chunks(store), last.start_ns);
        bool last_is_gone = next && (!earlier || earlier->start_ns != last.start_ns);
        _cleanup_json_ cJSON *reply = cJSON_CreateObject();
        if (!(next ? describe_chunk(reply, next) : json_add_text(reply, "chunk", NULL)) ||
            !json_add_bool(reply, "missed", last_is_gone && next->start_ns > last.end_ns) ||
            !json_add_text(reply, "host", host.nodename))
                return -ENOMEM;
        *ret_reply = TAKE_PTR(reply);
        *ret_reading = TAKE_PTR(reading);
        return 0;
}

cJSON *followers_to_json(const Followers *followers, const Store *store) {
        _cleanup_json_ cJSON *list = cJSON_CreateArray();

        FOREACH_ARRAY(follower, followers->items, followers->count) {
                size_t count;
                const StoreChunk *next = store_first_after(store, follower->rank, &count);
                cJSON *item = cJSON_CreateObject();
                if (!json_add(list, NULL, item) || !json_add_text(item, "name", follower->name) ||
                    !json_add_integer(item, "chunks", (int64_t) count) ||
                    !json_add_integer(item, "lagNs",
                                      next ? MAX(clock_now_ns(CLOCK_REALTIME) - next->end_ns, 0) : 0))
                        return NULL;
        }
        return TAKE_PTR(list);
}
