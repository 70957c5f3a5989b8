#include "daemon/control/methods.h"

#include <fcntl.h>

#include "build-config.h"
#include "common/varlink/names.h"
#include "daemon/capture/user-events/listing.h"
#include "daemon/control/doctor.h"
#include "daemon/control/interfaces.h"
#include "daemon/control/pin-methods.h"
#include "daemon/control/recording-methods.h"
#include "daemon/control/server.h"
#include "daemon/control/state.h"

typedef struct Method {
        const char *name;
        Right right;
        void (*handle)(const Call *call, const cJSON *parameters);
        const char *const *parameters; /* ended by NULL; or NULL where the converter checks them */
} Method;

void awaited_deinit(Awaited *awaited) {
        chunk_reading_free(awaited->reading);
        cJSON_Delete(awaited->reply);
        *awaited = (Awaited){ 0 };
}

static bool is_due(const Recorder *recorder, Awaited *awaited) {
        const Store *store = recorder_store(recorder);
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC_COARSE);

        if (awaited->flush_mark != 0 && !recorder_has_flushed(recorder, awaited->flush_mark))
                return false;
        awaited->since_ns = awaited->since_ns ?: now_ns;
        if (awaited->reading ? chunk_reading_get(awaited->reading, &(StoreChunk){ 0 }) != -EINPROGRESS
                             : store_has_reached(store, awaited->progress))
                return true;
        return store_delay_ns(store, awaited->progress) >= awaited->patience_ns ||
               now_ns - awaited->since_ns >= STORE_HUNG_NS;
}

void methods_resume(Recorder *recorder, Client *client) {
        if (client->export)
                export_poke(client->export);
        if (client->awaited.answer && is_due(recorder, &client->awaited)) {
                client->awaited.answer(recorder, client);
                awaited_deinit(&client->awaited);
        }
}

void methods_await(const Call *call, Awaited awaited) {
        call->client->awaited = awaited;
        methods_resume(call->recorder, call->client);
}

static void answer_status(Recorder *recorder, Client *client) {
        connection_reply(client->connection, state_to_json(recorder, server_followers(client->server)));
}

/* It waits for the flush, so that its counts are those of the moment of the call. */
static void handle_status(const Call *call, const cJSON *parameters) {
        methods_await(call, (Awaited){ .answer = answer_status,
                                       .progress = STORE_WRITTEN,
                                       .patience_ns = STORE_SLOW_NS,
                                       .flush_mark = recorder_flush(call->recorder, 0) });
}

static void on_export_stalled(void *userdata) {
        const Client *client = userdata;
        server_advance_exports(client->server);
}

static void on_export_done(void *userdata) {
        Client *client = userdata;

        export_free(TAKE_PTR(client->export));
        server_advance_exports(client->server);
}

static void queue_export(const Call *call, const cJSON *given, int output_fd) {
        _cleanup_json_ cJSON *parameters = given ? cJSON_Duplicate(given, true) : cJSON_CreateObject();
        Error error = { 0 };
        int r = parameters ? pin_expand(store_pinboard(recorder_store(call->recorder)), parameters, &error)
                           : -ENOMEM;
        if (r < 0) {
                refuse(call, RECORDER_ERROR_FAILED, "%s", error_text(&error, r));
                return;
        }

        Client *client = call->client;
        const ExportRequest request = { .client = client->connection,
                                        .method = strrchr(call->method, '.') + 1,
                                        .parameters = parameters,
                                        .output_fd = output_fd,
                                        .on_done = on_export_done,
                                        .on_stalled = on_export_stalled,
                                        .userdata = client };

        r = export_new(call->event, call->recorder, &request, &client->export);
        if (r < 0)
                refuse(call, RECORDER_ERROR_FAILED,
                       "cannot begin the export: %s. Try again when the host is less loaded.", strerror(-r));
        server_advance_exports(client->server);
}

static void handle_export(const Call *call, const cJSON *parameters) {
        _cleanup_close_ int output_fd = varlink_message_take_fd(call->message, "output");

        if (output_fd < 0 || (fcntl(output_fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
                refuse_parameter(call, "output",
                                 "output must be the index of a descriptor that is open for writing. Send it "
                                 "as SCM_RIGHTS with the call.");
        else
                queue_export(call, parameters, output_fd);
}

static void handle_query(const Call *call, const cJSON *parameters) {
        queue_export(call, parameters, -1);
}

static void handle_list_user_events(const Call *call, const cJSON *parameters) {
        cJSON *reply = NULL;
        Error error = { 0 };

        int r = user_events_list(&recorder_settings(call->recorder)->extras.user_events, &error, &reply);
        if (r < 0)
                refuse(call, RECORDER_ERROR_FAILED, "%s", error_text(&error, r));
        else
                connection_reply(call->client->connection, reply);
}

static void answer_next_chunk(Recorder *recorder, Client *client) {
        Error error;

        int fd = export_get_chunk(recorder_store(recorder), client->awaited.reading, &error,
                                  &(StoreChunk){ 0 });
        if (fd < 0)
                connection_fail(client->connection, RECORDER_ERROR_FAILED, NULL, NULL, "%s", error.message);
        else
                connection_reply_with_chunk(client->connection, TAKE_PTR(client->awaited.reply),
                                            TAKE_PTR(client->awaited.reading));
}

static void handle_next_chunk(const Call *call, const cJSON *parameters) {
        ChunkReading *reading;
        cJSON *reply;
        Error error = { 0 };

        int r = followers_next_chunk(server_followers(call->client->server), recorder_store(call->recorder),
                                     parameters, &error, &reply, &reading);
        if (r == -EINVAL)
                refuse_parameter(call, json_member(parameters, "cursor") ? "cursor" : "since", "%s",
                                 error.message);
        else if (r < 0)
                refuse(call, RECORDER_ERROR_FAILED, "%s", error_text(&error, r));
        else if (!reading)
                connection_reply(call->client->connection, reply);
        else
                methods_await(call, (Awaited){ .answer = answer_next_chunk,
                                               .progress = STORE_WRITTEN,
                                               .patience_ns = STORE_HUNG_NS,
                                               .reading = reading,
                                               .reply = reply });
}

static void handle_doctor(const Call *call, const cJSON *parameters) {
        connection_reply(call->client->connection, doctor_examine(call->recorder));
}

static void handle_get_info(const Call *call, const cJSON *parameters) {
        static const char *const interfaces[] = { VARLINK_SERVICE_INTERFACE, RECORDER_INTERFACE };
        _cleanup_json_ cJSON *reply = cJSON_CreateObject();

        bool built =
                json_add_text(reply, "vendor", "The nettraced developers") &&
                json_add_text(reply, "product", "nettraced") &&
                json_add_text(reply, "version", PROJECT_VERSION) && json_add_text(reply, "url", "") &&
                json_add(reply, "interfaces", cJSON_CreateStringArray(interfaces, ELEMENTSOF(interfaces)));
        connection_reply(call->client->connection, built ? TAKE_PTR(reply) : NULL);
}

static void refuse_interface(const Call *call, const char *name) {
        connection_fail(call->client->connection, VARLINK_ERROR_INTERFACE_NOT_FOUND, "interface", name,
                        "this socket serves " RECORDER_INTERFACE ".");
}

static void handle_get_description(const Call *call, const cJSON *parameters) {
        const char *name = json_member_text(parameters, "interface");
        const char *description = name ? interface_description(name) : NULL;
        _cleanup_json_ cJSON *reply = cJSON_CreateObject();

        if (!name)
                refuse_parameter(call, "interface",
                                 "interface takes a name, such as " RECORDER_INTERFACE ".");
        else if (!description)
                refuse_interface(call, name);
        else
                connection_reply(call->client->connection,
                                 json_add_text(reply, "description", description) ? TAKE_PTR(reply) : NULL);
}

#define PARAMETERS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const Method methods[] = {
        { RECORDER_INTERFACE ".Start", RIGHT_CONTROL, handle_start,
          PARAMETERS("frequency", "pids", "units", "cgroups", "containers", "offCpu", "userEvents", "dotnet",
                     "allocations", "maxProbeShare", "duration", "replace", "reset") },
        { RECORDER_INTERFACE ".Stop", RIGHT_CONTROL, handle_stop, PARAMETERS(NULL) },
        { RECORDER_INTERFACE ".Reload", RIGHT_CONTROL, handle_reload, PARAMETERS(NULL) },
        { RECORDER_INTERFACE ".Doctor", RIGHT_READ, handle_doctor, PARAMETERS(NULL) },
        { RECORDER_INTERFACE ".Verify", RIGHT_READ, handle_query, PARAMETERS(NULL) },
        { RECORDER_INTERFACE ".Status", RIGHT_READ, handle_status, PARAMETERS(NULL) },
        { RECORDER_INTERFACE ".Export", RIGHT_READ, handle_export, NULL },
        { RECORDER_INTERFACE ".Report", RIGHT_READ, handle_query, NULL },
        { RECORDER_INTERFACE ".Timeline", RIGHT_READ, handle_query, NULL },
        { RECORDER_INTERFACE ".Pin", RIGHT_READ, handle_pin,
          PARAMETERS("name", "automatic", "since", "until", "last", "pids", "units", "cgroups", "containers",
                     "tids", "comms", "hosts", "only", "focus", "ignore") },
        { RECORDER_INTERFACE ".ListPins", RIGHT_READ, handle_list_pins, PARAMETERS(NULL) },
        { RECORDER_INTERFACE ".RemovePin", RIGHT_CONTROL, handle_remove_pin, PARAMETERS("name") },
        { RECORDER_INTERFACE ".NextChunk", RIGHT_READ, handle_next_chunk,
          PARAMETERS("cursor", "since", "follower") },
        { RECORDER_INTERFACE ".GcStats", RIGHT_READ, handle_query, NULL },
        { RECORDER_INTERFACE ".JitStats", RIGHT_READ, handle_query, NULL },
        { RECORDER_INTERFACE ".Events", RIGHT_READ, handle_export, NULL },
        { RECORDER_INTERFACE ".ListUserEvents", RIGHT_READ, handle_list_user_events, PARAMETERS(NULL) },
        { VARLINK_SERVICE_INTERFACE ".GetInfo", RIGHT_NONE, handle_get_info, PARAMETERS(NULL) },
        { VARLINK_SERVICE_INTERFACE ".GetInterfaceDescription", RIGHT_NONE, handle_get_description,
          PARAMETERS("interface") },
};

static const char *find_unknown_parameter(const Method *method, const cJSON *parameters) {
        const cJSON *item;

        cJSON_ArrayForEach(item, parameters) {
                const char *const *known = method->parameters;
                while (*known && !streq(*known, item->string))
                        known++;
                if (!*known)
                        return item->string;
        }
        return NULL;
}

static void invoke(const Call *call, const Method *method) {
        const cJSON *parameters = varlink_message_parameters(call->message);
        const char *unknown = method->parameters ? find_unknown_parameter(method, parameters) : NULL;
        const char *name = strrchr(method->name, '.') + 1;

        if (call->client->peer.right < method->right)
                refuse(call, VARLINK_ERROR_PERMISSION_DENIED,
                       "permission denied: user %u may not call %s. Run as root (sudo), or join the group "
                       "%s.",
                       call->client->peer.uid, name,
                       method->right == RIGHT_READ ? READ_GROUP : CONTROL_GROUP);
        else if (unknown)
                refuse_parameter(
                        call, unknown,
                        "%s has no parameter \"%.100s\". GetInterfaceDescription lists those that it has.",
                        name, unknown);
        else
                method->handle(call, parameters);
}

void methods_dispatch(const Call *call) {
        FOREACH_ARRAY(method, methods, ELEMENTSOF(methods))
                if (streq(method->name, call->method)) {
                        invoke(call, method);
                        return;
                }

        const char *dot = strrchr(call->method, '.');
        _cleanup_free_ char *interface = strndup(call->method, dot ? (size_t) (dot - call->method) : 0);
        if (interface && !interface_description(interface))
                refuse_interface(call, interface);
        else
                connection_fail(call->client->connection, VARLINK_ERROR_METHOD_NOT_FOUND, "method",
                                call->method,
                                "nettraced " PROJECT_VERSION
                                " has no such method. GetInterfaceDescription lists those that it has.");
}
