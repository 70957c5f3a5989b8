/* speedscope's JSON, sampled or evented. Each of its profiles is a thread, unless it names its owner. */
#include "convert/read/profiles/calls.h"
#include "convert/read/profiles/json-profile.h"

#define MILLION 1000000
/* What --event calls the profiles in any unit of time. */
#define TIME "time"
#define NO_UNIT "none"
#define NOT_PAIRED "it has not one weight for each sample"

typedef struct Speedscope {
        Profile *profile;
        JsonText *text;
        const cJSON *document;
        ARRAY(uint32_t) locations; /* by frame */
        const char *kind;          /* of the profiles that are read */
        bool has_fractions, counts_samples;
        uint64_t idle_samples;
} Speedscope;

static void speedscope_deinit(Speedscope *speedscope) {
        ARRAY_DEINIT(&speedscope->locations);
}

static int refuse(const char *problem, Error *error) {
        return error_set(error, -EBADMSG, "is a damaged speedscope profile: %s", problem);
}

static const cJSON *member_array(const cJSON *object, const char *key) {
        const cJSON *array = json_member(object, key);
        return cJSON_IsArray(array) ? array : NULL;
}

static int read_frames(Speedscope *speedscope, Error *error) {
        const cJSON *frames = member_array(json_member(speedscope->document, "shared"), "frames"), *frame;
        /* Ours give a function's lowest line, which is not where its time went. */
        bool has_lines = !startswith(json_member_text(speedscope->document, "exporter") ?: "", "tracectl@");

        cJSON_ArrayForEach(frame, frames) {
                int64_t line = 0;
                uint32_t location;
                if (!json_member_text(frame, "name"))
                        return refuse("a frame has no name", error);
                if (has_lines)
                        (void) json_integer(json_member(frame, "line"), 0, INT32_MAX, &line);

                SourceLine source = profile_parse_frame(json_member_bytes(frame, "name"),
                                                        json_member_bytes(frame, "file"), (uint32_t) line);
                if (profile_put_location(speedscope->profile, (Location){ 0 }, &source, 1, &location) < 0 ||
                    ARRAY_APPEND(&speedscope->locations, location) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static bool find_frame(const Speedscope *speedscope, const cJSON *item, uint32_t *ret_location) {
        int64_t index;
        if (json_integer(item, 0, (int64_t) speedscope->locations.count - 1, &index) < 0)
                return false;
        *ret_location = speedscope->locations.items[index];
        return true;
}

static int read_stack(Speedscope *speedscope, const cJSON *sample, Error *error) {
        Profile *profile = speedscope->profile;
        size_t depth = (size_t) cJSON_GetArraySize(sample);
        const cJSON *frame;

        if (!cJSON_IsArray(sample))
                return refuse("a sample is no list of frames", error);
        if (ARRAY_RESERVE(&profile->stack, depth + 1) < 0)
                return -ENOMEM;
        profile->stack.count = depth;
        cJSON_ArrayForEach(frame, sample)
                if (!find_frame(speedscope, frame, &profile->stack.items[--depth]))
                        return refuse("a sample has a frame that is not listed", error);
        return 0;
}

static int read_samples(Speedscope *speedscope, const cJSON *part, uint32_t thread, double scale,
                        Error *error) {
        _cleanup_(json_list_deinit) JsonList samples = { 0 };
        const cJSON *weights = member_array(part, "weights"), *counts = member_array(part, "counts"), *sample;
        if (!json_list_init(&samples, speedscope->text, part, "samples") || !weights)
                return refuse(NOT_PAIRED, error);

        const cJSON *weight = weights->child, *count = counts ? counts->child : NULL;
        double rest = 0; /* carried on, so that rounding keeps the total */
        while ((sample = json_list_next(&samples)) && weight) {
                double exact = cJSON_GetNumberValue(weight) * scale;
                int64_t sample_count = exact > 0;
                uint64_t value;

                if (!(exact >= 0) || !json_profile_round(MAX(exact + rest, 0), &value) ||
                    (counts && json_integer(count, 0, INT64_MAX, &sample_count) < 0))
                        return refuse("a weight or a count is negative, too large or no number", error);
                rest += exact - (double) value;
                weight = weight->next;
                count = count ? count->next : NULL;

                int r = read_stack(speedscope, sample, error);
                if (r == 0 && !sample->child)
                        speedscope->idle_samples += exact > 0;
                else if (r == 0)
                        r = profile_add(speedscope->profile, thread,
                                        (Weight){ (uint64_t) sample_count, value }, error);
                if (r < 0)
                        return r;
        }
        return sample || weight ? refuse(NOT_PAIRED, error) : 0;
}

static int read_events(Speedscope *speedscope, const cJSON *part, uint32_t thread, double scale,
                       Error *error) {
        _cleanup_(calls_deinit) Calls calls = { 0 };
        _cleanup_(json_list_deinit) JsonList events = { 0 };
        if (!json_list_init(&events, speedscope->text, part, "events"))
                return refuse("a profile has no list of events", error);

        const cJSON *event = json_list_next(&events);
        double start = cJSON_GetNumberValue(json_member(event, "at"));
        for (; event; event = json_list_next(&events)) {
                const char *type = json_member_text(event, "type") ?: "";
                uint32_t location;
                uint64_t now;

                if (!json_profile_round((cJSON_GetNumberValue(json_member(event, "at")) - start) * scale,
                                        &now) ||
                    !calls_advance(&calls, now, -1))
                        return refuse("an event has no time, or lies before the one above it", error);
                if (!find_frame(speedscope, json_member(event, "frame"), &location))
                        return refuse("an event has a frame that is not listed", error);
                if (!streq(type, "O") && !(streq(type, "C") && calls_end(&calls, location)))
                        return refuse("an event neither opens a frame nor closes the innermost", error);
                if (streq(type, "O") && calls_begin(&calls, location) < 0)
                        return -ENOMEM;
        }
        return calls_finish(&calls, speedscope->profile, thread, error);
}

/* Profiles of one kind can be added up. Empty for a unit that the format lacks. */
static const char *kind_of(const cJSON *part) {
        const char *unit = json_member_text(part, "unit") ?: "";
        if (profile_nanoseconds_in(bytes_of_text(unit)))
                return TIME;
        return streq(unit, UNIT_BYTES) || streq(unit, NO_UNIT) ? unit : "";
}

static int read_part(Speedscope *speedscope, const cJSON *part, Error *error) {
        const char *type = json_member_text(part, "type") ?: "";
        const cJSON *owner = json_member(part, "owner");
        const Owner named = { .process = json_member_bytes(speedscope->document, "name"),
                              .thread = json_member_bytes(part, "name") };
        double scale = (double) (profile_nanoseconds_in(json_member_bytes(part, "unit"))
                                         ?: speedscope->has_fractions ? MILLION
                                                                      : 1);
        uint32_t thread;

        if ((owner ? json_profile_put_owner(speedscope->profile, owner, &thread)
                   : profile_put_thread(speedscope->profile, &named, &thread)) < 0)
                return -ENOMEM;
        if (streq(type, "sampled"))
                return read_samples(speedscope, part, thread, scale, error);
        return streq(type, "evented") ? read_events(speedscope, part, thread, scale, error)
                                      : refuse("a profile is neither sampled nor evented", error);
}

static bool has_fraction(const cJSON *number) {
        double value = cJSON_GetNumberValue(number);
        return value > -0x1p52 && value < 0x1p52 && (double) (int64_t) value != value;
}

/* Of numbers with no unit. */
static void survey_numbers(Speedscope *speedscope, const cJSON *part) {
        _cleanup_(json_list_deinit) JsonList events = { 0 };
        const cJSON *weights = member_array(part, "weights"), *item;

        cJSON_ArrayForEach(item, weights) {
                speedscope->has_fractions |= has_fraction(item);
                speedscope->counts_samples &= item->valuedouble == 1;
        }
        (void) json_list_init(&events, speedscope->text, part, "events");
        while ((item = json_list_next(&events))) {
                speedscope->has_fractions |= has_fraction(json_member(item, "at"));
                speedscope->counts_samples = false;
        }
}

/* By default, that of the profile which speedscope opens with. */
static int choose_kind(Speedscope *speedscope, const cJSON *parts, const char *wanted, Error *error) {
        int64_t active = 0;
        const char *other = NULL;
        const cJSON *part;
        bool found = false;

        cJSON_ArrayForEach(part, parts)
                if (!*kind_of(part))
                        return refuse("a profile has no unit that the format knows", error);
        (void) json_integer(json_member(speedscope->document, "activeProfileIndex"), 0,
                            cJSON_GetArraySize(parts) - 1, &active);
        speedscope->kind = wanted ?: kind_of(cJSON_GetArrayItem(parts, (int) active));
        cJSON_ArrayForEach(part, parts) {
                bool is_taken = streq(kind_of(part), speedscope->kind);
                found |= is_taken;
                other = is_taken ? other : kind_of(part);
                if (is_taken && streq(speedscope->kind, NO_UNIT))
                        survey_numbers(speedscope, part);
        }
        if (!found)
                return error_set(
                        error, -EOPNOTSUPP,
                        "has no samples of an event called %.100s. Leave out --event, or give --event %s",
                        speedscope->kind, other);
        if (other && !wanted)
                warnings_add(&speedscope->profile->context->warnings,
                             "has profiles in other units too, which are left out. Give --event %s for those",
                             other);
        return 0;
}

static int measure(const Speedscope *speedscope) {
        const char *name = speedscope->kind, *unit = streq(name, TIME) ? UNIT_NANOSECONDS : UNIT_BYTES;

        if (streq(name, NO_UNIT)) {
                name = speedscope->has_fractions    ? UNIT_MILLIONTHS
                       : speedscope->counts_samples ? UNIT_SAMPLES
                                                    : UNIT_UNNAMED;
                unit = UNIT_COUNT;
        }
        return profile_measure(speedscope->profile, bytes_of_text(name), bytes_of_text(unit));
}

int speedscope_load(Profile *profile, JsonText *text, const cJSON *document, Error *error) {
        _cleanup_(speedscope_deinit) Speedscope speedscope = {
                .profile = profile, .text = text, .document = document, .counts_samples = true
        };
        const cJSON *parts = member_array(document, "profiles"),
                    *value_type = json_member(document, "valueType"), *part;
        if (!parts || !parts->child)
                return 0;
        if (!value_type && profile->context->options->memory)
                return refuse_event_name(profile->context->options, error);

        int r = choose_kind(&speedscope, parts, value_type ? NULL : profile->context->options->event_name,
                            error)
                        ?: read_frames(&speedscope, error);
        cJSON_ArrayForEach(part, parts)
                if (r == 0 && streq(kind_of(part), speedscope.kind))
                        r = read_part(&speedscope, part, error);
        if (r < 0)
                return r;
        if (speedscope.idle_samples > 0)
                warnings_add(&profile->context->warnings,
                             "has %" PRIu64
                             " samples with no stack, which are idle time to speedscope and are left out",
                             speedscope.idle_samples);
        return value_type ? json_profile_measure(profile, value_type, error) : measure(&speedscope);
}
