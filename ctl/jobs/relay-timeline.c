#include "ctl/jobs/relay-timeline.h"

#include <stdio.h>

#include "convert/job/request.h"
#include "ctl/cli/times.h"
#include "ctl/jobs/call.h"

static bool copy_member(cJSON *to, const cJSON *from, const char *key) {
        const cJSON *value = json_member(from, key);

        cJSON_DeleteItemFromObjectCaseSensitive(to, key);
        return !value || json_add(to, key, cJSON_Duplicate(value, true));
}

int relay_timeline_outline(const char *socket_path, cJSON *export, cJSON *own, Error *error,
                           cJSON **ret_reply) {
        _cleanup_json_ cJSON *parameters = cJSON_Duplicate(export, true);
        _cleanup_(varlink_message_deinit) VarlinkMessage reply = { 0 };
        char step[32];

        cJSON_DeleteItemFromObjectCaseSensitive(parameters, "format");
        cJSON_DeleteItemFromObjectCaseSensitive(parameters, "output");
        if (!parameters || !copy_member(parameters, own, "buckets") || !copy_member(parameters, own, "step"))
                return -ENOMEM;
        int r = call_daemon_raw(socket_path, METHOD_TIMELINE, parameters, -1, error, &reply);
        if (r < 0)
                return r;

        if (!json_member(reply.json, "error")) {
                const cJSON *outline = varlink_message_parameters(&reply);

                (void) snprintf(step, sizeof step, "%" PRId64 "ns", json_member_integer(outline, "stepNs"));
                cJSON_DeleteItemFromObjectCaseSensitive(export, "last");
                cJSON_DeleteItemFromObjectCaseSensitive(own, "buckets");
                cJSON_DeleteItemFromObjectCaseSensitive(own, "step");
                if (!copy_member(export, outline, "since") || !copy_member(export, outline, "until") ||
                    !json_add_text(own, "step", step))
                        return -ENOMEM;
        }
        *ret_reply = TAKE_PTR(reply.json);
        return 0;
}

bool relay_timeline_complete(cJSON *result, const cJSON *outline) {
        const cJSON *buckets = json_member(result, "buckets"),
                    *known = cJSON_GetArrayItem(json_member(outline, "buckets"), 0);
        cJSON *bucket;

        cJSON_ArrayForEach(bucket, buckets) {
                int64_t time_ns = member_time_ns(bucket, "time");

                while (known && member_time_ns(known, "time") < time_ns)
                        known = known->next;
                if (known && member_time_ns(known, "time") == time_ns &&
                    !copy_member(bucket, known, "heldNs"))
                        return false;
        }
        /* Levels have no times of their own, so they need the same buckets. */
        bool is_aligned =
                buckets && cJSON_GetArraySize(buckets) == cJSON_GetArraySize(json_member(outline, "buckets"));
        return copy_member(result, outline, "marks") &&
               (!is_aligned || copy_member(result, outline, "levels"));
}
