#include "ctl/jobs/call.h"

#include <stdio.h>
#include <sys/socket.h>

#include "common/varlink/client.h"
#include "common/varlink/names.h"
#include "convert/job/job.h"
#include "convert/job/request.h"
#include "ctl/cli/flags.h"
#include "ctl/cli/print.h"
#include "ctl/cli/progress.h"
#include "ctl/jobs/relay.h"
#include "ctl/symbols/late-names.h"

static int bad_parameter(const char *parameter, const char *message, Error *error) {
        return error_set(error, ERROR_USAGE, "--%s: %s", flag_of_parameter(parameter), message);
}

int call_unpack_reply(cJSON *reply, Error *error, cJSON **ret_result) {
        const cJSON *parameters = json_member(reply, "parameters"), *warning;
        const cJSON *warnings = json_member(parameters, "warnings");
        const char *name = json_member_text(reply, "error");

        cJSON_ArrayForEach(warning, warnings)
                if (cJSON_IsString(warning))
                        print_message(LOG_WARNING, warning->valuestring);
        if (!name) {
                *ret_result = parameters ? cJSON_DetachItemFromObjectCaseSensitive(reply, "parameters")
                                         : cJSON_CreateObject();
                return *ret_result ? 0 : -ENOMEM;
        }

        const char *message = json_member_text(parameters, "message");
        const char *parameter = json_member_text(parameters, "parameter");
        if (!message)
                return error_set(error, -EREMOTE,
                                 "nettraced answered %s. Check that it is of tracectl's version.", name);
        if (streq(name, VARLINK_ERROR_INVALID_PARAMETER) && parameter)
                return bad_parameter(parameter, message, error);
        return error_set(error, streq(name, RECORDER_ERROR_NO_SAMPLES) ? -ENOMSG : -EREMOTE, "%s", message);
}

static int cannot_connect(const char *path, int code, Error *error) {
        if (code == -ENOENT || code == -ECONNREFUSED)
                return error_set(error, code,
                                 "nettraced is not running: nothing listens at %s. Start it with `sudo "
                                 "systemctl start "
                                 "nettraced`, or name its socket with --socket.",
                                 path);
        if (code == -EACCES || code == -EPERM)
                return error_set(error, code,
                                 "cannot connect to nettraced at %s: %m. Run this as root, or as a member of "
                                 "the group "
                                 "nettraced.",
                                 path);
        return error_set(error, code, "cannot connect to nettraced at %s: %m. Name its socket with --socket.",
                         path);
}

int call_check_daemon(const char *socket_path, Error *error) {
        _cleanup_(varlink_channel_deinit) VarlinkChannel channel;

        int r = varlink_connect(socket_path, &channel);
        return r < 0 ? cannot_connect(socket_path, r, error) : 0;
}

/* A timeout of 0 is none. */
static int call_with_timeout(const char *socket_path, const char *method, const cJSON *parameters, int fd,
                             time_t timeout_s, Error *error, VarlinkMessage *ret_reply) {
        _cleanup_(varlink_channel_deinit) VarlinkChannel channel;
        char full_name[128];

        int r = varlink_connect(socket_path, &channel);
        if (r < 0) {
                (void) cannot_connect(socket_path, r, error);
                return ERROR_UNREACHABLE;
        }

        (void) setsockopt(channel.fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = timeout_s },
                          sizeof(struct timeval));
        (void) snprintf(full_name, sizeof full_name, RECORDER_INTERFACE ".%s", method);
        r = varlink_call(&channel, full_name, parameters, fd, ret_reply);
        if (r >= 0)
                return 0;
        (void) error_set(
                error, r,
                "nettraced at %s did not answer: %m. Its log may say why: `journalctl -u nettraced`.",
                socket_path);
        return ERROR_UNREACHABLE;
}

int call_daemon_raw(const char *socket_path, const char *method, const cJSON *parameters, int fd,
                    Error *error, VarlinkMessage *ret_reply) {
        return call_with_timeout(socket_path, method, parameters, fd, 0, error, ret_reply);
}

int call_daemon_within(const char *socket_path, const char *method, const cJSON *parameters, time_t timeout_s,
                       VarlinkMessage *ret_reply) {
        return call_with_timeout(socket_path, method, parameters, -1, timeout_s, &(Error){ 0 }, ret_reply);
}

int call_daemon(const char *socket_path, const char *method, const cJSON *parameters, int fd, Error *error,
                cJSON **ret_result) {
        _cleanup_(varlink_message_deinit) VarlinkMessage reply = { 0 };
        int r = call_daemon_raw(socket_path, method, parameters, fd, error, &reply);
        return r < 0 ? r : call_unpack_reply(reply.json, error, ret_result);
}

int call_check_job(const Invocation *invocation, const char *method, Error *error) {
        _cleanup_(request_deinit) Request request = { 0 };
        int r = request_init(&request, method, invocation->job_parameters, invocation->now_ns, error);
        if (r < 0)
                return r == -EINVAL ? bad_parameter(request.bad_parameter, error->message, error) : r;

        _cleanup_(late_names_freep) LateNamer *namer = NULL;
        return late_names_new(invocation, error, &namer);
}

static int get_reply(const Invocation *invocation, const char *method, Sources *sources, LateNamer *namer,
                     int output_fd, Error *error, cJSON **ret_reply) {
        _cleanup_(varlink_message_deinit) VarlinkMessage message = { 0 };

        if (sources && json_member(invocation->job_parameters, "pin"))
                return error_set(error, ERROR_USAGE,
                                 "only the daemon has pins. Leave out the input, or --pin.");
        if (sources) {
                sources->late_namer = namer;
                *ret_reply = job_run(method, invocation->job_parameters, sources, output_fd);
                sources->late_namer = NULL;
                return *ret_reply ? 0 : -ENOMEM;
        }
        /* Resident memory has no frames to name. */
        if (namer &&
            memory_kind_of(json_member_text(invocation->job_parameters, "memory") ?: "") != MEMORY_RESIDENT)
                return relay_job(invocation, method, namer, output_fd, error, ret_reply);

        int r = call_daemon_raw(invocation->socket_path, method, invocation->job_parameters, output_fd, error,
                                &message);
        *ret_reply = TAKE_PTR(message.json);
        return r;
}

/* They speak of "the window", which would be taken for the selection's. */
static void warn_of_base(const cJSON *warnings) {
        const cJSON *warning;

        cJSON_ArrayForEach(warning, warnings) {
                _cleanup_(buffer_deinit) Buffer message = { 0 };
                const char *text = cJSON_GetStringValue(warning) ?: "";

                buffer_printf(&message, "the base: %s", text);
                print_message(LOG_WARNING, buffer_text(&message) ?: text);
        }
}

int call_job(const Invocation *invocation, const char *method, Sources *sources, int output_fd, Error *error,
             cJSON **ret_result) {
        _cleanup_(late_names_freep) LateNamer *namer = NULL;
        _cleanup_json_ cJSON *reply = NULL;
        Progress progress = { 0 };

        int r = late_names_new(invocation, error, &namer);
        if (r < 0)
                return r;

        /* Events in a pipe often go to a pager, which has the terminal. */
        if (!streq(method, METHOD_EVENTS) || lseek(output_fd, 0, SEEK_CUR) >= 0)
                progress_start(&progress, sources ? &sources->events_read : NULL, output_fd);
        r = get_reply(invocation, method, sources, namer, output_fd, error, &reply);
        progress_stop(&progress);

        cJSON *parameters = json_member(reply, "parameters");
        if (invocation->is_base && !invocation->is_probe)
                warn_of_base(json_member(parameters, "warnings"));
        if (invocation->is_base || invocation->is_probe)
                cJSON_DeleteItemFromObjectCaseSensitive(parameters, "warnings");
        return r < 0 ? r : call_unpack_reply(reply, error, ret_result);
}
