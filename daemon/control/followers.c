#include "daemon/control/followers.h"

#include <stdio.h>
#include <sys/utsname.h>

#include "common/base/time-parse.h"

/* The one that called longest ago makes way. */
static void note_cursor(Followers *followers, const char *name, int64_t cursor_ns) {
        Follower *place = &followers->items[MIN(followers->count, MAX_FOLLOWERS - 1)];
        Follower follower = { .cursor_ns = cursor_ns, .called_ns = clock_now_ns(CLOCK_MONOTONIC) };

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

/* The chunks that start after the cursor, and by now. */
static const StoreChunk *first_after(const Store *store, int64_t cursor_ns, size_t *ret_count) {
        const StoreChunks *chunks = store_chunks(store);
        size_t end = ARRAY_COUNT_AT_OR_BELOW(chunks, (uint64_t) clock_now_ns(CLOCK_REALTIME));
        size_t first = cursor_ns < 0 ? 0 : MIN(ARRAY_COUNT_AT_OR_BELOW(chunks, (uint64_t) cursor_ns), end);

        if (end > first && chunks->items[end - 1].is_growing)
                end--;
        *ret_count = end - first;
        return end > first ? chunks->items + first : NULL;
}

/* Just before the chunk that holds that time, or else before that time. */
static int64_t cursor_for(const Store *store, int64_t time_ns) {
        const StoreChunks *chunks = store_chunks(store);
        size_t started = ARRAY_COUNT_AT_OR_BELOW(chunks, (uint64_t) time_ns);
        const StoreChunk *chunk = started > 0 ? &chunks->items[started - 1] : NULL;

        return (chunk && (chunk->is_growing || chunk->end_ns > time_ns) ? chunk->start_ns : time_ns) - 1;
}

static int read_cursor(const Store *store, const cJSON *parameters, Error *error, StoreChunk *ret_last) {
        const char *cursor = json_member_text(parameters, "cursor"),
                   *since = json_member_text(parameters, "since");
        int64_t now_ns = clock_now_ns(CLOCK_REALTIME), since_ns = 0;

        if (json_member(parameters, "cursor") && !(cursor && store_chunk_parse_name(cursor, ret_last)))
                return error_set(error, -EINVAL,
                                 "\"%.100s\" is not a cursor. Pass the name of the last chunk that was "
                                 "taken, or none to start afresh.",
                                 cursor ?: "");
        if (json_member(parameters, "since") && !(since && parse_time(since, now_ns, &since_ns) >= 0))
                return error_set(error, -EINVAL, "since takes a time such as 03:10 or \"5min ago\".");

        /* After the clock was set back, nothing would follow for as long as the step. */
        if (!cursor || ret_last->start_ns > now_ns)
                *ret_last = (StoreChunk){ cursor_for(store, cursor ? now_ns : since_ns), INT64_MAX };
        return 0;
}

static bool describe_chunk(cJSON *reply, const StoreChunk *chunk) {
        cJSON *item = cJSON_AddObjectToObject(reply, "chunk");
        return json_add_integer(item, "fd", 0) && json_add_text(item, "name", store_chunk_name(chunk).text) &&
               json_add_time(item, "start", chunk->start_ns) && json_add_time(item, "end", chunk->end_ns) &&
               json_add_integer(item, "bytes", (int64_t) chunk->size_bytes);
}

int followers_next_chunk(Followers *followers, Store *store, const cJSON *parameters, Error *error,
                         cJSON **ret_reply, int *ret_fd) {
        StoreChunk last, chunk;
        size_t count;
        int r = read_cursor(store, parameters, error, &last);
        if (r < 0)
                return r;
        if (json_member_text(parameters, "follower"))
                note_cursor(followers, json_member_text(parameters, "follower"), last.start_ns);

        const StoreChunk *next = first_after(store, last.start_ns, &count);
        _cleanup_close_ int fd = next ? store_read_chunk(store, next->start_ns, &chunk) : -1;
        if (next && fd < 0)
                return error_set(error, fd,
                                 "%s/%s cannot be opened: %m. If it was removed by hand, restart nettraced.",
                                 store_path(store), store_chunk_name(next).text);

        struct utsname host = { 0 };
        (void) uname(&host);
        bool last_is_gone =
                next && (next == store_chunks(store)->items || next[-1].start_ns != last.start_ns);
        _cleanup_json_ cJSON *reply = cJSON_CreateObject();
        if (!(next ? describe_chunk(reply, &chunk) : json_add_text(reply, "chunk", NULL)) ||
            !json_add_bool(reply, "missed", last_is_gone && next->start_ns > last.end_ns) ||
            !json_add_text(reply, "host", host.nodename))
                return -ENOMEM;
        *ret_reply = TAKE_PTR(reply);
        *ret_fd = TAKE_FD(fd);
        return 0;
}

cJSON *followers_to_json(const Followers *followers, const Store *store) {
        _cleanup_json_ cJSON *list = cJSON_CreateArray();

        FOREACH_ARRAY(follower, followers->items, followers->count) {
                size_t count;
                const StoreChunk *next = first_after(store, follower->cursor_ns, &count);
                cJSON *item = cJSON_CreateObject();
                if (!json_add(list, NULL, item) || !json_add_text(item, "name", follower->name) ||
                    !json_add_integer(item, "chunks", (int64_t) count) ||
                    !json_add_integer(item, "lagNs",
                                      next ? MAX(clock_now_ns(CLOCK_REALTIME) - next->end_ns, 0) : 0))
                        return NULL;
        }
        return TAKE_PTR(list);
}
