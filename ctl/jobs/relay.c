#include "ctl/jobs/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>

#include "common/base/thread.h"
#include "convert/job/job.h"
#include "convert/job/request.h"
#include "ctl/jobs/call.h"
#include "ctl/jobs/relay-timeline.h"

/* The parameters that choose samples. All others shape the output, or need its names. */
static const char *const selecting[] = { "since",      "until", "last",  "pids",  "units", "cgroups",
                                         "containers", "tids",  "comms", "hosts", "only",  "pin" };
/* Both sides need these: one to write that kind of value, and the other to read it. */
static const char *const measuring[] = { "time", "memory", "event", "weight" };
/* What the stream can't tell as exactly as the store does. */
static const char *const stores_members[] = { "since", "until", "heldNs" };

/* The call lasts as long as the stream, so it has a thread of its own. */
typedef struct Feed {
        const char *socket_path;
        const cJSON *parameters;
        int fd; /* closed when the call is over */
        int result;
        Error error;
        VarlinkMessage reply;
} Feed;

static void feed_deinit(Feed *feed) {
        closep(&feed->fd);
        varlink_message_deinit(&feed->reply);
}

static void *run_feed(void *userdata) {
        Feed *feed = userdata;
        feed->result = call_daemon_raw(feed->socket_path, METHOD_EXPORT, feed->parameters, feed->fd,
                                       &feed->error, &feed->reply);
        closep(&feed->fd);
        return NULL;
}

static bool split_parameters(cJSON *own, cJSON *daemons) {
        FOREACH_ARRAY(key, measuring, ELEMENTSOF(measuring))
                if (json_member(own, *key) && !json_add_text(daemons, *key, json_member_text(own, *key)))
                        return false;
        FOREACH_ARRAY(key, selecting, ELEMENTSOF(selecting)) {
                cJSON *value = cJSON_DetachItemFromObjectCaseSensitive(own, *key);
                if (value && !json_add(daemons, *key, value))
                        return false;
        }
        return json_add_bool(daemons, "native", true) && json_add_text(daemons, "format", "nettrace") &&
               json_add_integer(daemons, "output", 0);
}

/* Only this side will know all names, so the daemon must not apply what a pin asks of frames. */
static int take_over_pins_frames(const char *socket_path, cJSON *own, cJSON *daemons, Error *error) {
        static const char *const keys[] = { "focus", "ignore" };
        const char *name = json_member_text(daemons, "pin");
        _cleanup_json_ cJSON *result = NULL;
        int r = name ? call_daemon(socket_path, "ListPins", NULL, -1, error, &result) : 0;
        if (!name || r < 0)
                return r;

        const cJSON *pins = json_member(result, "pins"), *pin;
        cJSON_ArrayForEach(pin, pins)
                FOREACH_ARRAY(key, keys,
                              streq(json_member_text(pin, "name") ?: "", name) ? ELEMENTSOF(keys) : 0) {
                        const cJSON *globs = json_member(json_member(pin, "selection"), *key);
                        if (globs &&
                            (!cJSON_AddArrayToObject(daemons, *key) ||
                             (!json_member(own, *key) && !json_add(own, *key, cJSON_Duplicate(globs, true)))))
                                return -ENOMEM;
                }
        return 0;
}

static int open_stream(Sources *sources, int pipe_fd, Error *error) {
        _cleanup_(source_deinit) Source source = { .name = strdup("the daemon's export") };
        int fd = source.name ? fcntl(pipe_fd, F_DUPFD_CLOEXEC, 3) : -1;
        if (fd < 0)
                return negative_errno();

        int r = input_new(fd, UINT64_MAX, &sources->catalog, &sources->options, error, &source.input);
        if (r < 0)
                return source_explain(&source, r, error);
        source.span = input_span(source.input);
        return sources_add(sources, &source);
}

static int convert_stream(int pipe_fd, const char *method, const cJSON *parameters, LateNamer *namer,
                          int output_fd, Error *error, cJSON **ret_reply) {
        _cleanup_(sources_deinit) Sources sources = { 0 };

        int r = sources_init(&sources, 0);
        if (r < 0)
                return r;
        r = open_stream(&sources, pipe_fd, error);
        if (r < 0)
                return r;
        sources.noun = "the store";
        sources.late_namer = namer;
        *ret_reply = job_run(method, parameters, &sources, output_fd);
        return *ret_reply ? 0 : -ENOMEM;
}

static bool has_no_writer(int pipe_fd) {
        struct pollfd state = { .fd = pipe_fd };
        return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP);
}

static bool includes(const cJSON *array, const cJSON *wanted) {
        const cJSON *item;
        cJSON_ArrayForEach(item, array)
                if (cJSON_Compare(item, wanted, true))
                        return true;
        return false;
}

static bool replace_member(cJSON *object, const char *key, const cJSON *value) {
        cJSON *copy = cJSON_Duplicate(value, true);
        return copy &&
               (cJSON_ReplaceItemInObjectCaseSensitive(object, key, copy) || json_add(object, key, copy));
}

/* Both sides warn of the same losses. */
static bool merge_results(cJSON *own, const cJSON *daemons) {
        cJSON *warnings = json_member(daemons, "warnings");
        const cJSON *own_warnings = json_member(own, "warnings"), *warning;

        cJSON_ArrayForEach(warning, own_warnings)
                if (!includes(warnings, warning) && !json_add(warnings, NULL, cJSON_Duplicate(warning, true)))
                        return false;
        FOREACH_ARRAY(key, stores_members, ELEMENTSOF(stores_members))
                if (json_member(own, *key) && !replace_member(own, *key, json_member(daemons, *key)))
                        return false;
        return replace_member(own, "warnings", warnings);
}

int relay_job(const Invocation *invocation, const char *method, LateNamer *namer, int output_fd, Error *error,
              cJSON **ret_reply) {
        _cleanup_json_ cJSON *own = cJSON_Duplicate(invocation->job_parameters, true),
                             *daemons = cJSON_CreateObject(), *reply = NULL, *outline = NULL;
        int ends[2];
        pthread_t thread;

        if (!own || !split_parameters(own, daemons))
                return -ENOMEM;
        int r = take_over_pins_frames(invocation->socket_path, own, daemons, error);
        if (r >= 0 && streq(method, METHOD_TIMELINE))
                r = relay_timeline_outline(invocation->socket_path, daemons, own, error, &outline);
        if (r < 0)
                return r;
        if (json_member(outline, "error")) {
                *ret_reply = TAKE_PTR(outline);
                return 0;
        }
        if (pipe2(ends, O_CLOEXEC) < 0)
                return error_set(error, errno, "cannot make a pipe: %m.");
        _cleanup_close_ int pipe_fd = ends[0];
        _cleanup_(feed_deinit)
                Feed feed = { .socket_path = invocation->socket_path, .parameters = daemons, .fd = ends[1] };
        r = thread_start(run_feed, &feed, &thread);
        if (r < 0)
                return error_set(error, r, "cannot start a thread: %m.");

        r = convert_stream(pipe_fd, method, own, namer, output_fd, error, &reply);
        /* If this side failed first, the daemon can only complain of the pipe. */
        bool failed_first = (r < 0 || json_member(reply, "error")) && !has_no_writer(pipe_fd);
        closep(&pipe_fd);
        pthread_join(thread, NULL);

        if (!failed_first && feed.result < 0) {
                *error = feed.error;
                return feed.result;
        }
        if (!failed_first && json_member(feed.reply.json, "error")) {
                *ret_reply = TAKE_PTR(feed.reply.json);
                return 0;
        }
        if (r < 0)
                return r;
        if (!failed_first &&
            !merge_results(json_member(reply, "parameters"), varlink_message_parameters(&feed.reply)))
                return -ENOMEM;
        if (outline && !json_member(reply, "error") &&
            !relay_timeline_complete(json_member(reply, "parameters"), json_member(outline, "parameters")))
                return -ENOMEM;
        *ret_reply = TAKE_PTR(reply);
        return 0;
}
