#include "daemon/control/pin-methods.h"

#include <stdio.h>

#include "common/base/time-parse.h"

/* Those of a unit's name. */
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@:\\"
/* It leaves room for the time that an automatic pin's name gets. */
#define MAX_GIVEN_NAME_BYTES 128
#define MAX_SELECTION_BYTES (4 * KIB)
#define DEFAULT_LAST_NS (60 * NS_PER_SEC)

static const char *const window_keys[] = { "since", "until", "last" };

static bool read_name(const Call *call, const cJSON *parameters, Pin *pin) {
        const char *name = json_member_text(parameters, "name");
        if (!name || !name[0] || name[0] == '-' || name[strspn(name, NAME_LETTERS)] ||
            strlen(name) > MAX_GIVEN_NAME_BYTES) {
                refuse_parameter(call, "name",
                                 "a pin needs a name of up to %d letters, digits and ._-@:\\ that does not "
                                 "start with -.",
                                 MAX_GIVEN_NAME_BYTES);
                return false;
        }
        pin_set_name(pin, name, clock_now_ns(CLOCK_REALTIME));
        return true;
}

/* Leaves *ns alone if there is no such parameter. */
static bool read_bound(const Call *call, const cJSON *parameters, const char *key, int64_t now_ns,
                       int64_t *ns) {
        const char *text = json_member_text(parameters, key);
        if (!json_member(parameters, key) ||
            (text && (streq(key, "last") ? parse_span(text, ns) : parse_time(text, now_ns, ns)) >= 0))
                return true;
        refuse_parameter(call, key,
                         "a pin takes times such as 03:10 or \"5min ago\", and a length such as 5min.");
        return false;
}

static bool read_window(const Call *call, const cJSON *parameters, Pin *pin) {
        int64_t now_ns = pin->until_ns = clock_now_ns(CLOCK_REALTIME), last_ns = DEFAULT_LAST_NS;

        if (!read_bound(call, parameters, "until", now_ns, &pin->until_ns) ||
            !read_bound(call, parameters, "last", now_ns, &last_ns))
                return false;
        pin->since_ns = MAX(pin->until_ns - last_ns, 0);
        if (!read_bound(call, parameters, "since", now_ns, &pin->since_ns))
                return false;
        if (pin->since_ns >= pin->until_ns)
                refuse_parameter(call, "until",
                                 "the window must end after it starts. Give a since that is before until.");
        return pin->since_ns < pin->until_ns;
}

static cJSON *describe(const Pinboard *board, const Pin *pin) {
        _cleanup_json_ cJSON *item = pin_to_json(pin);
        return json_add_integer(item, "bytes", (int64_t) pinboard_size_of(board, pin)) ? TAKE_PTR(item)
                                                                                       : NULL;
}

/* Anything deeper might not be read back from the store. */
static bool holds_only_plain_lists(const cJSON *selection) {
        const cJSON *list, *item;

        cJSON_ArrayForEach(list, selection)
                cJSON_ArrayForEach(item, list)
                        if (item->child)
                                return false;
        return true;
}

/* The converter checks the rest when it is used. */
static int take_selection(const cJSON *parameters, Error *error, cJSON **ret) {
        _cleanup_json_ cJSON *selection = cJSON_Duplicate(parameters, true);

        FOREACH_ARRAY(key, window_keys, ELEMENTSOF(window_keys))
                cJSON_DeleteItemFromObjectCaseSensitive(selection, *key);
        cJSON_DeleteItemFromObjectCaseSensitive(selection, "name");
        cJSON_DeleteItemFromObjectCaseSensitive(selection, "automatic");

        _cleanup_free_ char *text = selection ? cJSON_PrintUnformatted(selection) : NULL;
        if (!text)
                return -ENOMEM;
        if (strlen(text) > MAX_SELECTION_BYTES || !holds_only_plain_lists(selection))
                return error_set(error, -E2BIG,
                                 "a pin's selection must be short lists of names or ids. Pin the window, and "
                                 "select when you export it.");
        *ret = TAKE_PTR(selection);
        return 0;
}

/* The last moments may still be on their way to the store, as samples wait for their names or the disk. */
static int check_is_held(const Recorder *recorder, const Pin *pin, Error *error) {
        Store *store = recorder_store(recorder);

        if (pin->until_ns > recorder_settled_until(recorder) ||
            pinboard_size_of(store_pinboard(store), pin) > 0 ||
            (!store_has_reached(store, STORE_WRITTEN) && pin->until_ns > store_summarize(store).newest_ns))
                return 0;
        return error_set(error, -ENODATA,
                         "the store holds nothing between %s and %s. `tracectl status` shows what it holds.",
                         format_rfc3339(pin->since_ns).text, format_rfc3339(pin->until_ns).text);
}

static void answer_once_saved(Recorder *recorder, Client *client) {
        Error error = { 0 };

        if (saved_file_check(&store_pinboard(recorder_store(recorder))->file, &error) < 0)
                connection_fail(client->connection, RECORDER_ERROR_FAILED, NULL, NULL, "%s", error.message);
        else
                connection_reply(client->connection, TAKE_PTR(client->awaited.reply));
}

/* Takes the reply. */
static void reply_once_saved(const Call *call, cJSON *reply) {
        methods_await(call, (Awaited){ .answer = answer_once_saved,
                                       .progress = STORE_SYNCED,
                                       .patience_ns = STORE_HUNG_NS,
                                       .reply = reply });
}

void handle_pin(const Call *call, const cJSON *parameters) {
        Pinboard *board = store_pinboard(recorder_store(call->recorder));
        Pin pin = { .is_automatic = cJSON_IsTrue(json_member(parameters, "automatic")),
                    .is_lesser = call->client->peer.right < RIGHT_CONTROL };
        _cleanup_json_ cJSON *selection = NULL, *reply = cJSON_CreateObject();
        Error error = { 0 };

        if (!read_name(call, parameters, &pin) || !read_window(call, parameters, &pin))
                return;
        (void) recorder_flush(call->recorder, 0);

        int r = check_is_held(call->recorder, &pin, &error) ?: take_selection(parameters, &error, &selection);
        pin.selection = selection;
        if (r >= 0)
                r = pinboard_add(board, &pin, &error);
        if (r < 0)
                refuse(call, RECORDER_ERROR_FAILED, "%s", error_text(&error, r));
        else
                reply_once_saved(call,
                                 json_add(reply, "pin", describe(board, &pin)) ? TAKE_PTR(reply) : NULL);
}

void handle_list_pins(const Call *call, const cJSON *parameters) {
        const Pinboard *board = store_pinboard(recorder_store(call->recorder));
        _cleanup_json_ cJSON *reply = cJSON_CreateObject();
        cJSON *list = cJSON_AddArrayToObject(reply, "pins");
        bool built = json_add_integer(reply, "bytes", (int64_t) pinboard_size(board)) &&
                     json_add_integer(reply, "maxBytes", (int64_t) board->max_bytes);

        ARRAY_FOREACH(pin, &board->pins)
                built &= json_add(list, NULL, describe(board, pin));
        connection_reply(call->client->connection, built ? TAKE_PTR(reply) : NULL);
}

void handle_remove_pin(const Call *call, const cJSON *parameters) {
        Store *store = recorder_store(call->recorder);
        Error error = { 0 };

        int r = pinboard_remove(store_pinboard(store), json_member_text(parameters, "name") ?: "", &error);
        store_trim(store, clock_now_ns(CLOCK_REALTIME));
        if (r < 0)
                refuse(call, RECORDER_ERROR_FAILED, "%s", error_text(&error, r));
        else
                reply_once_saved(call, cJSON_CreateObject());
}

static bool add_unless_given(cJSON *parameters, const char *key, int64_t time_ns) {
        return json_member(parameters, key) || json_add_time(parameters, key, time_ns);
}

int pin_expand(const Pinboard *board, cJSON *parameters, Error *error) {
        const char *name = json_member_text(parameters, "pin");
        const cJSON *item;
        Pin *pin;
        if (!name)
                return 0;

        int r = pinboard_find(board, name, error, &pin);
        if (r < 0)
                return r;
        cJSON_DeleteItemFromObjectCaseSensitive(parameters, "pin");

        bool built =
                add_unless_given(parameters, "until", pin->until_ns) &&
                (json_member(parameters, "last") || add_unless_given(parameters, "since", pin->since_ns));
        cJSON_ArrayForEach(item, pin->selection)
                built &= json_member(parameters, item->string) ||
                         json_add(parameters, item->string, cJSON_Duplicate(item, true));
        return built ? 0 : -ENOMEM;
}
