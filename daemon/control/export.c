#include "daemon/control/export.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "common/base/log.h"
#include "common/varlink/client.h"
#include "common/varlink/names.h"
#include "daemon/control/converter.h"
#include "daemon/control/impatience.h"

/* Far more than a week of a big host takes. The converter's unit has the same limit. */
#define MAX_EXPORT_MINUTES 30
/* Longer than an export takes to start when it need not wait for its turn. */
#define NOTICEABLE_WAIT_NS NS_PER_SEC

struct Export {
        sd_event *event;
        Recorder *recorder;
        Connection *client, *converter;
        void (*on_done)(void *userdata);
        void (*on_stalled)(void *userdata);
        void *userdata;
        ExportState state;
        bool is_timeline;
        sd_event_source *child, *deadline;
        pid_t pid; /* while a child runs */
        StoreHold hold;
        ChunkReading *reading; /* that the converter waits for */

        cJSON *job; /* until the converter has it */
        int output_fd;
        int64_t flush_mark;
        int64_t asked_ns; /* on the wall clock */
        bool has_waited;
        bool job_wanted;
        cJSON *result; /* the parameters of Finish */
};

DEFINE_CLEANUP(Export *, export_free)

static int reap(sd_event_source *source, const siginfo_t *info, void *userdata) {
        sd_event_source_set_floating(source, false); /* which drops the last reference */
        return 0;
}

void export_free(Export *export) {
        if (!export)
                return;

        /* The loop reaps it later: a converter that is stuck in a write must not hold up the daemon. */
        if (export->pid > 0) {
                export->child = sd_event_source_disable_unref(export->child);
                (void) kill(export->pid, SIGKILL);
                (void) sd_event_add_child(export->event, NULL, export->pid, WEXITED, reap, NULL);
        }
        sd_event_source_disable_unref(export->child);
        sd_event_source_disable_unref(export->deadline);
        holds_remove(store_holds(recorder_store(export->recorder)), &export->hold);
        chunk_reading_free(export->reading);
        connection_free(export->converter);
        cJSON_Delete(export->job);
        cJSON_Delete(export->result);
        BE_IMPATIENT;
        closep(&export->output_fd);
        free(export);
}

/* `--last` counts back from the call, however long that has waited for its turn. */
static int64_t now_of(const Export *export) {
        int64_t settled_ns = recorder_settled_until(export->recorder);
        return export->has_waited ? MIN(export->asked_ns, settled_ns) : settled_ns;
}

static int say_that_disk_hangs(const Store *store, Error *error) {
        return error_set(error, -ETIMEDOUT,
                         "the disk of %s does not answer, so no chunk can be read. Check that disk, and try "
                         "again.",
                         store_path(store));
}

int export_check_disk(const Store *store, Error *error) {
        return store_delay_ns(store, STORE_WRITTEN) >= STORE_HUNG_NS ? say_that_disk_hangs(store, error) : 0;
}

int export_get_chunk(const Store *store, const ChunkReading *reading, Error *error, StoreChunk *ret_chunk) {
        int fd = chunk_reading_get(reading, ret_chunk);
        if (fd == -EINPROGRESS)
                return say_that_disk_hangs(store, error);
        if (fd < 0)
                return error_set(error, fd,
                                 "the chunk that starts at %s cannot be opened in %s: %m. If it was removed "
                                 "by hand, restart nettraced.",
                                 format_rfc3339(ret_chunk->start_ns).text, store_path(store));
        return fd;
}

static void hand_over_chunk(Export *export) {
        _cleanup_(chunk_reading_freep) ChunkReading *reading = TAKE_PTR(export->reading);
        StoreChunk chunk;
        Error error;

        if (export_get_chunk(recorder_store(export->recorder), reading, &error, &chunk) < 0) {
                connection_fail(export->converter, RECORDER_ERROR_FAILED, NULL, NULL, "%s", error.message);
                return;
        }

        _cleanup_json_ cJSON *reply = cJSON_CreateObject();
        bool built = json_add_integer(reply, "fd", 0) &&
                     json_add_text(reply, "name", store_chunk_name(&chunk).text) &&
                     json_add_integer(reply, "size", (int64_t) chunk.size_bytes) &&
                     json_add_bool(reply, "open", chunk.open);
        connection_reply_with_chunk(export->converter, built ? TAKE_PTR(reply) : NULL, TAKE_PTR(reading));
}

void export_tend(Export *export) {
        Error error;

        if ((export->job_wanted || export->reading) &&
            export_check_disk(recorder_store(export->recorder), &error) < 0)
                export_fail(export, error.message);
}

void export_poke(Export *export) {
        if (!export->converter)
                return;
        if (export->reading && chunk_reading_get(export->reading, &(StoreChunk){ 0 }) != -EINPROGRESS)
                hand_over_chunk(export);
        if (!export->job_wanted || !recorder_has_flushed(export->recorder, export->flush_mark) ||
            !store_has_reached(recorder_store(export->recorder), STORE_WRITTEN))
                return;

        _cleanup_json_ cJSON *job = TAKE_PTR(export->job);
        _cleanup_close_ int output_fd = TAKE_FD(export->output_fd);
        StoreSummary store = store_summarize(recorder_store(export->recorder));
        bool built = json_add_time(job, "now", now_of(export)) &&
                     (output_fd < 0 || json_add_integer(job, "output", 0)) &&
                     (store.chunk_count == 0 || (json_add_time(job, "oldest", store.oldest_ns) &&
                                                 json_add_time(job, "newest", store.newest_ns)));

        export->job_wanted = false;
        connection_reply_full(export->converter, NULL, built ? TAKE_PTR(job) : NULL, output_fd);
}

static bool require_time(Export *export, const cJSON *parameters, const char *name, int64_t *ret_ns) {
        if (json_member_time(parameters, name, ret_ns))
                return true;

        connection_fail(export->converter, VARLINK_ERROR_INVALID_PARAMETER, "parameter", name,
                        "%s is not an RFC 3339 time.", name);
        return false;
}

static void list_chunks(Export *export, const cJSON *parameters) {
        int64_t since_ns, until_ns;
        if (!require_time(export, parameters, "since", &since_ns) ||
            !require_time(export, parameters, "until", &until_ns))
                return;

        _cleanup_json_ cJSON *reply = cJSON_CreateObject();
        cJSON *list = cJSON_AddArrayToObject(reply, "chunks");
        Store *store = recorder_store(export->recorder);

        holds_remove(store_holds(store), &export->hold);
        export->hold = (StoreHold){ .since_ns = since_ns,
                                    .until_ns = MIN(until_ns, store_summarize(store).newest_ns) };
        bool built = list && holds_add(store_holds(store), &export->hold) >= 0;
        ARRAY_FOREACH(chunk, store_chunks(store)) {
                if (!store_chunk_overlaps(chunk, since_ns, until_ns))
                        continue;

                cJSON *item = cJSON_CreateObject();
                built &= json_add(list, NULL, item) && json_add_time(item, "start", chunk->start_ns) &&
                         json_add_time(item, "end", chunk->end_ns);
        }
        connection_reply(export->converter, built ? TAKE_PTR(reply) : NULL);
}

static void open_chunk(Export *export, const cJSON *parameters) {
        int64_t start_ns;
        if (!require_time(export, parameters, "start", &start_ns))
                return;

        export->reading = store_read_chunk(recorder_store(export->recorder), start_ns);
        if (export->reading)
                export_poke(export);
        else
                connection_reply(export->converter, NULL);
}

static void on_call(Connection *converter, const char *method, VarlinkMessage *call, void *userdata) {
        Export *export = userdata;
        cJSON *parameters = varlink_message_parameters(call);

        if (streq(method, JOB_INTERFACE ".Get") && export->job) {
                export->job_wanted = true;
                export_poke(export);
        } else if (streq(method, JOB_INTERFACE ".ListChunks"))
                list_chunks(export, parameters);
        else if (streq(method, JOB_INTERFACE ".OpenChunk"))
                open_chunk(export, parameters);
        else if (streq(method, JOB_INTERFACE ".Stalled")) {
                export->state = EXPORT_STALLED;
                connection_reply(converter, cJSON_CreateObject());
                export->on_stalled(export->userdata);
        } else if (streq(method, JOB_INTERFACE ".Finish") && parameters && !export->result) {
                export->result = cJSON_DetachItemViaPointer(call->json, parameters);
                connection_reply(converter, cJSON_CreateObject());
        } else
                connection_fail(converter, VARLINK_ERROR_METHOD_NOT_FOUND, "method", method,
                                "the daemon and the converter are of different builds. Restart nettraced.");
}

ExportState export_state(const Export *export) {
        return export->state;
}

bool export_is_timeline(const Export *export) {
        return export->is_timeline;
}

void export_fail(Export *export, const char *message) {
        log_with_fields(LOG_WARNING, LOG_EVENT("export-failed"), "%s", message);
        connection_fail(export->client, RECORDER_ERROR_FAILED, NULL, NULL, "%s", message);
        export->on_done(export->userdata);
}

/* The reply waits for the converter's end: only then has it let go of the output. `end` is NULL if it was not
 * a child. */
static void conclude(Export *export, const siginfo_t *end) {
        cJSON *parameters = json_member(export->result, "parameters");
        Error error;

        if (cJSON_IsObject(parameters)) {
                connection_reply_full(export->client, json_member_text(export->result, "error"),
                                      cJSON_DetachItemViaPointer(export->result, parameters), -1);
                export->on_done(export->userdata);
                return;
        }

        if (!end)
                error_format(&error, "nettraced-convert ended with no result; `journalctl -u "
                                     "'nettraced-convert@*'` says why. "
                                     "Recording goes on; if memory ran out, ask for a shorter window.");
        else if (end->si_code == CLD_EXITED)
                error_format(&error,
                             "nettraced-convert ended with status %d and no result. Check that every user "
                             "may run it, and see the daemon's log.",
                             end->si_status);
        else
                error_format(&error,
                             "nettraced-convert was ended by signal %d (%s). Recording goes on; if memory "
                             "ran out, ask for a shorter window.",
                             end->si_status, strsignal(end->si_status));
        export_fail(export, error.message);
}

static void on_close(Connection *converter, void *userdata) {
        Export *export = userdata;

        connection_free(TAKE_PTR(export->converter));
        if (export->pid == 0)
                conclude(export, NULL);
}

static int on_child_exit(sd_event_source *source, const siginfo_t *info, void *userdata) {
        Export *export = userdata;

        export->pid = 0;
        conclude(export, info);
        return 0;
}

static int on_deadline(sd_event_source *source, uint64_t usec, void *userdata) {
        Error error;

        error_format(&error,
                     "the export was ended after %d minutes. Ask for a shorter window, and read its output "
                     "as it comes.",
                     MAX_EXPORT_MINUTES);
        export_fail(userdata, error.message);
        return 0;
}

static int start_converter(Export *export, Error *error) {
        static const ConnectionHandlers handlers = { .on_call = on_call,
                                                     .on_close = on_close,
                                                     .max_call_bytes = VARLINK_MAX_REPLY_BYTES };

        int r = converter_start(error, &export->pid);
        if (r < 0)
                return r;
        r = connection_new(export->event, r, &handlers, export, &export->converter);
        if (r < 0)
                return r;
        r = sd_event_add_time_relative(export->event, &export->deadline, CLOCK_MONOTONIC,
                                       MAX_EXPORT_MINUTES * (60 * NS_PER_SEC / NS_PER_US), 0, on_deadline,
                                       export);
        if (r < 0)
                return r;
        return export->pid > 0 ? sd_event_add_child(export->event, &export->child, export->pid, WEXITED,
                                                    on_child_exit, export)
                               : 0;
}

void export_start(Export *export) {
        Error error = { 0 };

        export->state = EXPORT_RUNNING;
        export->has_waited = clock_now_ns(CLOCK_REALTIME) - export->asked_ns > NOTICEABLE_WAIT_NS;
        /* Listing open waits reads the stack of every thread, so it is left to those who ask for a kind of
         * time. */
        bool wants_time = json_member(json_member(export->job, "parameters"), "time");
        export->flush_mark =
                recorder_flush(export->recorder, FLUSH_LINES | (wants_time ? FLUSH_OPEN_WAITS : 0));
        int r = export_check_disk(recorder_store(export->recorder), &error)
                        ?: start_converter(export, &error);
        if (r < 0)
                export_fail(export, error_text(&error, r));
}

int export_new(sd_event *event, Recorder *recorder, const ExportRequest *request, Export **ret) {
        _cleanup_(export_freep) Export *export = malloc(sizeof *export);
        if (!export)
                return -ENOMEM;
        *export = (Export){ .event = event,
                            .recorder = recorder,
                            .client = request->client,
                            .on_done = request->on_done,
                            .on_stalled = request->on_stalled,
                            .userdata = request->userdata,
                            .is_timeline = streq(request->method, "Timeline"),
                            .job = cJSON_CreateObject(),
                            .asked_ns = clock_now_ns(CLOCK_REALTIME),
                            .output_fd = -1 };

        if (request->output_fd >= 0 &&
            (export->output_fd = fcntl(request->output_fd, F_DUPFD_CLOEXEC, 3)) < 0)
                return negative_errno();
        if (!json_add_text(export->job, "method", request->method) ||
            !json_add(export->job, "parameters",
                      request->parameters ? cJSON_Duplicate(request->parameters, true)
                                          : cJSON_CreateObject()))
                return -ENOMEM;
        *ret = TAKE_PTR(export);
        return 0;
}
