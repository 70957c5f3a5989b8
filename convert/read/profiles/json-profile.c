#include "convert/read/profiles/json-profile.h"

#include "convert/read/text/foreign.h"
#include "convert/read/text/text-scan.h"
#include "convert/read/text/text.h"

/* Any of them may be outside the long lists, or in one item of those. No output of the default size has more.
 */
#define MAX_VALUES 25000000
#define MALFORMED "its JSON is malformed or cut short"

static uint32_t member_id(const cJSON *object, const char *key) {
        int64_t id = 0;
        (void) json_integer(json_member(object, key), 0, UINT32_MAX, &id);
        return (uint32_t) id;
}

int json_profile_put_owner(Profile *profile, const cJSON *owner, uint32_t *ret_thread) {
        return profile_put_thread(profile,
                                  &(Owner){ .process = json_member_bytes(owner, "process"),
                                            .thread = json_member_bytes(owner, "thread"),
                                            .cgroup = json_member_bytes(owner, "cgroup"),
                                            .host = json_member_bytes(owner, "host"),
                                            .pid = member_id(owner, "pid"),
                                            .tid = member_id(owner, "tid") },
                                  ret_thread);
}

int json_profile_measure(Profile *profile, const cJSON *value_type, Error *error) {
        const char *wanted = profile->context->options->event_name;
        Bytes name = json_member_bytes(value_type, "name");

        if (wanted && !bytes_equal_text(name, wanted) && profile->context->options->memory)
                return refuse_event_name(profile->context->options, error);
        if (wanted && !bytes_equal_text(name, wanted))
                return error_set(error, -EOPNOTSUPP,
                                 "has no samples of an event called %.100s. Leave out --event", wanted);
        return profile_measure(profile, name, json_member_bytes(value_type, "unit"));
}

static Bytes skip_space(Bytes text) {
        while (text.size > 0 && text.data[0] != 0 && strchr(" \t\r\n", text.data[0]))
                text = scan_from(text, 1);
        return text;
}

/* At most this many, since strings may hold these bytes too. */
static size_t count_values(Bytes text) {
        size_t count = 0;
        FOREACH_ARRAY(byte, text.data, text.size)
                count += *byte == ',' || *byte == '[' || *byte == '{';
        return count;
}

static int refuse_at(const Profile *profile, uint64_t offset, const char *problem, Error *error) {
        return error_damage(error, offset, "%s: %s", profile->lines.decoder ? " of its text as UTF-8" : "",
                            problem);
}

static int load(Profile *profile, Error *error) {
        _cleanup_(buffer_deinit) Buffer outline = { 0 };
        JsonText json;
        uint64_t origin = profile->lines.stream->offset;
        Bytes text;

        int r = profile_read_whole(profile, error, &text);
        if (r < 0)
                return r;
        if (count_values(text) > MAX_VALUES)
                return error_set(error, -EFBIG, "is JSON with over %d million values, which is the limit",
                                 MAX_VALUES / 1000000);

        if (json_text_init(&json, text, &outline) < 0)
                return -ENOMEM;

        const char *start = (const char *) outline.data, *end = start;
        errno = 0;
        _cleanup_json_ cJSON *document = cJSON_ParseWithLengthOpts(start, text.size, &end, false);
        if (!document && errno == ENOMEM)
                return -ENOMEM;
        size_t parsed_bytes = (size_t) (end - start);
        buffer_deinit(&outline);
        if (!document || skip_space(scan_from(text, parsed_bytes)).size > 0)
                return refuse_at(profile, origin + parsed_bytes,
                                 document ? "data follows the end of its JSON" : MALFORMED, error);

        if (json_member(document, "traceEvents"))
                r = chromium_load(profile, &json, document, error);
        else if (json_member(document, "profiles") && json_member(document, "shared"))
                r = speedscope_load(profile, &json, document, error);
        else
                return foreign_refuse(foreign_describe(text), error);
        if (json.lacks_memory)
                return -ENOMEM;
        if (!json.is_malformed)
                return r;
        /* What the loader has missed was lost by that. */
        error->message[0] = 0;
        return refuse_at(profile, origin + json.malformed_at, MALFORMED, error);
}

/* Members come in any order, but the first big one is among these. */
static size_t score(Bytes preview) {
        static const char *const keys[] = { "\"profiles\"", "\"shared\"", "\"traceEvents\"",
                                            "speedscope.app" };
        Bytes text =
                skip_space(scan_starts(preview, BYTE_ORDER_MARK) ? scan_from(preview, strlen(BYTE_ORDER_MARK))
                                                                 : preview);

        if (!scan_starts(text, "{"))
                return 0;
        FOREACH_ARRAY(key, keys, ELEMENTSOF(keys))
                if (scan_contains(text, *key))
                        return SIZE_MAX;
        /* The next line is too long for the preview. */
        return skip_space(scan_from(text, 1)).size == 0;
}

static int open_json(TextLines *lines, ReadContext *context, Error *error, Reader **ret) {
        return profile_reader_new(lines, context, load, ret);
}

const TextFormat json_profile_text = { .score = score, .open = open_json };
