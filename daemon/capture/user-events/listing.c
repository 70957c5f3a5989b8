#include "daemon/capture/user-events/listing.h"

#include "common/base/text.h"
#include "daemon/capture/user-events/tracefs.h"
#include "daemon/capture/user-events/tracepoint.h"

/* Reading a format holds up the daemon for a moment, and the kernel lets programs register 32,768. */
#define MAX_LISTED 512

typedef struct Listing {
        const TextList *globs;
        cJSON *tracepoints;
        int64_t found;
} Listing;

static int add_tracepoint(const char *path, void *userdata) {
        Listing *listing = userdata;
        _cleanup_free_ char *format_text = NULL;
        _cleanup_(tracepoint_deinit) Tracepoint tracepoint = { 0 };

        if (startswith(path, TRACEFS_PLAIN_GROUP DECODER_NAME_PREFIX))
                return 0;

        int r = listing->found < MAX_LISTED ? tracefs_read_format(path, &format_text) : 0;
        if (r < 0)
                return r == -ENOENT ? 0 : r;
        if (listing->found++ >= MAX_LISTED)
                return 0;
        r = tracepoint_init(&tracepoint, path, format_text);
        if (r < 0)
                return r;

        cJSON *item = cJSON_CreateObject();
        bool built = json_add(listing->tracepoints, NULL, item) &&
                     json_add_text(item, "name", tracepoint.name) &&
                     json_add_text(item, "tracepoint", path) &&
                     json_add_text(item, "fields",
                                   tracepoint.kind == TRACEPOINT_PLAIN
                                           ? (char *) tracepoint.format.declaration.data
                                           : NULL) &&
                     json_add_text(item, "provider",
                                   tracepoint.kind == TRACEPOINT_EVENT_HEADER ? tracepoint.source.provider
                                                                              : NULL) &&
                     json_add_bool(item, "selected", tracepoint_matches(path, listing->globs));
        return built ? 0 : -ENOMEM;
}

int user_events_list(const TextList *globs, Error *error, cJSON **ret) {
        _cleanup_json_ cJSON *reply = cJSON_CreateObject();
        Listing listing = { .globs = globs, .tracepoints = cJSON_AddArrayToObject(reply, "userEvents") };

        int r = listing.tracepoints ? tracefs_check(error) : -ENOMEM;
        if (r < 0)
                return r;
        r = tracefs_list(add_tracepoint, &listing);
        if (r < 0)
                return error_set(error, r, "cannot read the user events in tracefs: %m.");
        if (!json_add_integer(reply, "registered", listing.found))
                return -ENOMEM;
        *ret = TAKE_PTR(reply);
        return 0;
}
