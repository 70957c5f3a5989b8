/* tracectl's own Chromium traces. In those of others, a slice may be anything but a sampled call. */
#include "common/base/clock.h"
#include "convert/read/profiles/calls.h"
#include "convert/read/profiles/json-profile.h"
#include "convert/read/text/foreign.h"

typedef struct Track {
        Calls calls;
        bool has_owner;
        uint32_t thread;
} Track;

typedef struct Chromium {
        Profile *profile;
        double scale; /* from the format's microseconds */
        ARRAY(Track) tracks;
        IdMap track_numbers; /* by pid and tid, to an index + 1 */
} Chromium;

static void chromium_deinit(Chromium *chromium) {
        ARRAY_FOREACH(track, &chromium->tracks)
                calls_deinit(&track->calls);
        ARRAY_DEINIT(&chromium->tracks);
        id_map_deinit(&chromium->track_numbers);
}

static int refuse(const char *problem, Error *error) {
        return error_set(error, -EBADMSG, "is a damaged Chromium trace: %s", problem);
}

static Track *find_track(Chromium *chromium, const cJSON *event) {
        uint64_t key = (uint64_t) json_member_integer(event, "pid") << 32 |
                       (uint32_t) json_member_integer(event, "tid"),
                 known = id_map_get_number(&chromium->track_numbers, key);

        if (known == 0 && (ARRAY_APPEND(&chromium->tracks, (Track){ 0 }) < 0 ||
                           id_map_put_number(&chromium->track_numbers, key, chromium->tracks.count) < 0))
                return NULL;
        return &chromium->tracks.items[(known ?: chromium->tracks.count) - 1];
}

static int read_event(Chromium *chromium, const cJSON *event, Error *error) {
        const char *phase = json_member_text(event, "ph") ?: "";
        Track *track = find_track(chromium, event);
        if (!track)
                return -ENOMEM;

        const cJSON *owner = json_member(event, "owner");
        if (owner && !TAKE_GENERIC(track->has_owner, true) &&
            json_profile_put_owner(chromium->profile, owner, &track->thread) < 0)
                return -ENOMEM;
        /* Programs' events and GC pauses have a category, and no weight. */
        if (streq(phase, "M") || json_member(event, "cat"))
                return 0;

        const cJSON *count = json_member(event, "count");
        SourceLine source = profile_parse_frame(json_member_bytes(event, "name"), bytes_of_text(""), 0);
        int64_t samples = 0;
        uint32_t location;
        uint64_t now;
        if ((count && json_integer(count, 0, INT64_MAX, &samples) < 0) ||
            !json_profile_round(cJSON_GetNumberValue(json_member(event, "ts")) * chromium->scale, &now) ||
            !calls_advance(&track->calls, now, samples))
                return refuse("an event has a bad time or count", error);
        if (profile_put_location(chromium->profile, (Location){ 0 }, &source, 1, &location) < 0)
                return -ENOMEM;
        if (streq(phase, "B"))
                return calls_begin(&track->calls, location);
        return streq(phase, "E") && calls_end(&track->calls, location)
                       ? 0
                       : refuse("an event neither begins a call nor ends the innermost", error);
}

int chromium_load(Profile *profile, JsonText *text, const cJSON *document, Error *error) {
        _cleanup_(json_list_deinit) JsonList events = { 0 };
        const cJSON *value_type = json_member(json_member(document, "otherData"), "valueType"), *event;
        bool is_time = bytes_equal_text(json_member_bytes(value_type, "unit"), UNIT_NANOSECONDS);
        _cleanup_(chromium_deinit)
                Chromium chromium = { .profile = profile, .scale = is_time ? NS_PER_US : 1 };

        if (!value_type)
                return foreign_refuse(foreign_chromium_trace, error);
        if (!json_list_init(&events, text, document, "traceEvents"))
                return refuse("it has no list of events", error);
        while ((event = json_list_next(&events))) {
                int r = read_event(&chromium, event, error);
                if (r < 0)
                        return r;
        }
        ARRAY_FOREACH(track, &chromium.tracks) {
                int r = (track->has_owner ? 0 : json_profile_put_owner(profile, NULL, &track->thread))
                                ?: calls_finish(&track->calls, profile, track->thread, error);
                if (r < 0)
                        return r;
        }
        return json_profile_measure(profile, value_type, error);
}
