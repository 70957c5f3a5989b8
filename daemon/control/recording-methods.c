#include "daemon/control/recording-methods.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/time-parse.h"
#include "daemon/control/server.h"
#include "daemon/control/state.h"

#define MAX_BOOST_NS (365 * NS_PER_DAY)

static void reply_with_state(const Recorder *recorder, const Client *client, const char *warning) {
        _cleanup_json_ cJSON *reply = cJSON_CreateObject();
        cJSON *warnings = cJSON_AddArrayToObject(reply, "warnings");

        bool built = (!warning || json_add_text(warnings, NULL, warning)) &&
                     json_add(reply, "state", state_to_json(recorder, server_followers(client->server)));
        connection_reply(client->connection, built ? TAKE_PTR(reply) : NULL);
}

static void answer_change(Recorder *recorder, Client *client) {
        Error error = { 0 };

        int r = saved_file_check(store_settings_file(recorder_store(recorder)), &error);
        reply_with_state(recorder, client, r < 0 ? error.message : NULL);
}

static void conclude_change(const Call *call) {
        recorder_remember(call->recorder);
        methods_await(
                call,
                (Awaited){ .answer = answer_change, .progress = STORE_SYNCED, .patience_ns = STORE_HUNG_NS });
}

static void answer_boost(Recorder *recorder, Client *client) {
        reply_with_state(recorder, client, NULL);
}

static void answer_reload(Recorder *recorder, Client *client) {
        reply_with_state(recorder, client,
                         recorder_configured_settings(recorder)->had_unknown_key
                                 ? "the config has an unknown key, which was ignored. The daemon's log names "
                                   "its line."
                                 : NULL);
}

static int set_number(Settings *settings, SettingKey key, const cJSON *item, Error *error) {
        char text[24];
        int64_t number;
        if (json_integer(item, INT64_MIN, INT64_MAX, &number) < 0)
                return error_set(error, -EINVAL, "%s takes whole numbers.", setting_name(key));

        (void) snprintf(text, sizeof text, "%" PRId64, number);
        return settings_set(settings, key, text, SOURCE_START, error);
}

static int set_boolean(Settings *settings, SettingKey key, const cJSON *item, Error *error) {
        if (!cJSON_IsBool(item))
                return error_set(error, -EINVAL, "%s takes true or false.", setting_name(key));
        return settings_set(settings, key, cJSON_IsTrue(item) ? "yes" : "no", SOURCE_START, error);
}

static int set_word(Settings *settings, SettingKey key, const cJSON *item, Error *error) {
        const char *text = cJSON_GetStringValue(item);
        if (!text || !text[0] || text[strcspn(text, SETTING_LIST_SEPARATORS)])
                return error_set(error, -EINVAL, "%s takes names that are not empty, with no space or comma.",
                                 setting_name(key));
        return settings_set(settings, key, text, SOURCE_START, error);
}

static int set_list(Settings *settings, SettingKey key, const cJSON *list, Error *error) {
        if (!cJSON_IsArray(list))
                return error_set(error, -EINVAL, "%s takes an array.", setting_name(key));

        const cJSON *item;
        int r = 0;
        settings_clear_list(settings, key, SOURCE_START);
        cJSON_ArrayForEach(item, list)
                if (r >= 0)
                        r = (key == SETTING_PIDS ? set_number : set_word)(settings, key, item, error);
        return r;
}

static bool read_flag(const Call *call, const cJSON *parameters, const char *name, bool *ret) {
        const cJSON *item = json_member(parameters, name);
        if (item && !cJSON_IsBool(item)) {
                refuse_parameter(call, name, "%s takes true or false.", name);
                return false;
        }
        *ret = cJSON_IsTrue(item);
        return true;
}

/* Gives 0 if there is none. */
static bool read_duration(const Call *call, const cJSON *parameters, bool changes_for_good, int64_t *ret_ns) {
        const char *text = json_member_text(parameters, "duration");

        *ret_ns = 0;
        if (!json_member(parameters, "duration"))
                return true;
        if (!text || parse_span(text, ret_ns) < 0 || *ret_ns <= 0 || *ret_ns > MAX_BOOST_NS)
                refuse_parameter(call, "duration", "it takes a span of up to a year, such as 30s or 5min.");
        else if (changes_for_good)
                refuse_parameter(call, "duration",
                                 "a boost comes on top of what is being recorded, so it cannot replace or "
                                 "reset that.");
        else
                return true;
        return false;
}

/* With -EINVAL, the call has been refused. */
static int apply_parameters(const Call *call, const cJSON *parameters, bool replace, Settings *settings,
                            Error *error) {
        static const struct {
                const char *parameter;
                SettingKey key;
                int (*set)(Settings *settings, SettingKey key, const cJSON *item, Error *error);
        } changes[] = {
                { "frequency", SETTING_FREQUENCY, set_number },
                { "pids", SETTING_PIDS, set_list },
                { "units", SETTING_UNITS, set_list },
                { "cgroups", SETTING_CGROUPS, set_list },
                { "containers", SETTING_CONTAINERS, set_list },
                { "offCpu", SETTING_OFF_CPU, set_boolean },
                { "userEvents", SETTING_USER_EVENTS, set_list },
                { "dotnet", SETTING_DOTNET, set_list },
                { "maxProbeShare", SETTING_MAX_PROBE_SHARE, set_word },
        };
        const char *scope_parameter = NULL;

        /* The scope is one thing: naming any part of it names it all. */
        FOREACH_ARRAY(change, changes, ELEMENTSOF(changes))
                if (change->key >= SETTING_PIDS && json_member(parameters, change->parameter)) {
                        settings_clear_scope(settings, SOURCE_START);
                        scope_parameter = change->parameter;
                }
        FOREACH_ARRAY(change, changes, ELEMENTSOF(changes)) {
                const cJSON *item = json_member(parameters, change->parameter);
                int r = item ? change->set(settings, change->key, item, error) : 0;
                if (r == -EINVAL)
                        refuse_parameter(call, change->parameter, "%s", error->message);
                if (r < 0)
                        return r;
        }

        /* An agent whose lookup found nothing does not mean everything. */
        if (scope_parameter && scope_is_whole_host(&settings->scope) && !replace) {
                refuse_parameter(call, scope_parameter,
                                 "the scope is empty, which would record the whole host. If that is meant, "
                                 "pass replace.");
                return -EINVAL;
        }
        if (settings->extras.allocations && (!scope_parameter || !json_member(parameters, "duration"))) {
                refuse_parameter(call, "allocations",
                                 "probes slow a program down, so they need a scope and a duration, as in "
                                 "`tracectl start --allocations --unit shop --duration 1min`.");
                return -EINVAL;
        }
        return 0;
}

void handle_start(const Call *call, const cJSON *parameters) {
        _cleanup_(settings_deinit) Settings settings = { 0 };
        Error error = { 0 };
        int64_t duration_ns;
        bool replace, reset, allocations;

        if (!read_flag(call, parameters, "replace", &replace) ||
            !read_flag(call, parameters, "reset", &reset) ||
            !read_flag(call, parameters, "allocations", &allocations) ||
            !read_duration(call, parameters, replace || reset, &duration_ns))
                return;

        int r = settings_copy((reset ? recorder_configured_settings : recorder_settings)(call->recorder),
                              &settings);
        settings.extras.allocations = allocations;
        if (r >= 0)
                r = apply_parameters(call, parameters, replace, &settings, &error);
        if (r == -EINVAL)
                return;

        /* An extra of the config that this host lacks must not stand in the way of other changes. */
        bool asks_for_extras = cJSON_IsTrue(json_member(parameters, "offCpu")) ||
                               cJSON_GetArraySize(json_member(parameters, "userEvents")) > 0 ||
                               cJSON_GetArraySize(json_member(parameters, "dotnet")) > 0;
        StartFlags flags =
                (replace || reset ? START_REPLACE : 0) | (asks_for_extras ? 0 : START_WITH_WHAT_WORKS);
        if (r >= 0)
                r = duration_ns > 0 ? recorder_boost(call->recorder, &settings, duration_ns, flags, &error)
                                    : recorder_start(call->recorder, &settings, flags, &error);
        if (r < 0)
                refuse(call, r == -EEXIST ? RECORDER_ERROR_SCOPE_CONFLICT : RECORDER_ERROR_FAILED, "%s",
                       error_text(&error, r));
        else if (duration_ns > 0)
                methods_await(call, (Awaited){ .answer = answer_boost,
                                               .progress = STORE_WRITTEN,
                                               .patience_ns = STORE_SLOW_NS });
        else
                conclude_change(call);
}

void handle_stop(const Call *call, const cJSON *parameters) {
        recorder_stop(call->recorder);
        conclude_change(call);
}

void handle_reload(const Call *call, const cJSON *parameters) {
        Error error = { 0 };

        int r = recorder_reload(call->recorder, &error);
        if (r < 0)
                refuse(call, RECORDER_ERROR_FAILED, "%s", error_text(&error, r));
        else
                methods_await(call, (Awaited){ .answer = answer_reload,
                                               .progress = STORE_WRITTEN,
                                               .patience_ns = STORE_SLOW_NS });
}
