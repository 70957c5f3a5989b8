#include "convert/job/daemon-job.h"

#include "common/base/time-format.h"
#include "common/varlink/client.h"
#include "common/varlink/names.h"
#include "convert/job/job.h"

typedef struct DaemonStore {
        Sources sources;
        VarlinkChannel channel;
        Watcher *watcher;
} DaemonStore;

static void daemon_store_deinit(DaemonStore *store) {
        sources_deinit(&store->sources);
        /* The socket closes with the process, which is how the daemon learns of its end. */
        TAKE_FD(store->channel.fd);
        varlink_channel_deinit(&store->channel);
}

/* An error reply is -EREMOTE. */
static int call(DaemonStore *store, const char *method, const cJSON *parameters, VarlinkMessage *reply,
                Error *error) {
        pthread_mutex_lock(&store->watcher->mutex);
        int r = varlink_call(&store->channel, method, parameters, -1, reply);
        pthread_mutex_unlock(&store->watcher->mutex);
        if (r < 0)
                return error_set(error, r, "lost the connection to nettraced: %m.");

        const char *name = varlink_reply_error(reply);
        const char *message = json_member_text(varlink_message_parameters(reply), "message");
        return name ? error_set(error, -EREMOTE, "%s", message ? message : name) : 0;
}

static int protocol_error(Error *error) {
        return error_set(error, -EPROTO,
                         "nettraced and nettraced-convert disagree. Install all of one version.");
}

static int find_chunks(Sources *sources, Span window, Error *error) {
        _cleanup_(varlink_message_deinit) VarlinkMessage reply = { 0 };
        _cleanup_json_ cJSON *parameters = cJSON_CreateObject();
        const cJSON *chunk;

        if (!json_add_time(parameters, "since", MAX(window.start_ns, 0)) ||
            !json_add_time(parameters, "until", window.end_ns))
                return -ENOMEM;
        int r = call((DaemonStore *) sources, JOB_INTERFACE ".ListChunks", parameters, &reply, error);
        if (r < 0)
                return r;

        const cJSON *chunks = json_member(varlink_message_parameters(&reply), "chunks");
        cJSON_ArrayForEach(chunk, chunks) {
                Source source = { .end_known = true, .in_store = true };
                if (!json_member_time(chunk, "start", &source.span.start_ns) ||
                    !json_member_time(chunk, "end", &source.span.end_ns))
                        return protocol_error(error);
                source.name = strdup(json_member_text(chunk, "start"));
                if (sources_add(sources, &source) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int open_chunk(Sources *sources, Source *source, Error *error, int *ret_fd, uint64_t *ret_max_bytes) {
        _cleanup_(varlink_message_deinit) VarlinkMessage reply = { 0 };
        _cleanup_json_ cJSON *parameters = cJSON_CreateObject();

        if (!json_add_time(parameters, "start", source->last_chunk_start_ns ?: source->span.start_ns))
                return -ENOMEM;
        int r = call((DaemonStore *) sources, JOB_INTERFACE ".OpenChunk", parameters, &reply, error);
        if (r < 0)
                return r == -EREMOTE ? -ENOENT : r;

        const cJSON *chunk = varlink_message_parameters(&reply);
        const char *name = json_member_text(chunk, "name");
        _cleanup_close_ int fd = varlink_message_take_fd(&reply, "fd");
        if (fd < 0 || !name)
                return protocol_error(error);
        char *own_name = strdup(name);
        if (!own_name)
                return -ENOMEM;

        free(source->name);
        source->name = own_name;
        source->growing = cJSON_IsTrue(json_member(chunk, "open"));
        *ret_max_bytes = (uint64_t) json_member_integer(chunk, "size");
        *ret_fd = TAKE_FD(fd);
        return 0;
}

static int describe_store(Sources *sources, const cJSON *job, Error *error) {
        int64_t now_ns;
        Span held;
        if (!json_member_time(job, "now", &now_ns))
                return protocol_error(error);

        int r = sources_init(sources, now_ns);
        sources->find = find_chunks;
        sources->open = open_chunk;
        sources->noun = "the store";
        sources->live = true;
        if (json_member_time(job, "oldest", &held.start_ns) && json_member_time(job, "newest", &held.end_ns))
                sources->held = held;
        return r;
}

int daemon_job_run(Watcher *watcher, Error *error) {
        _cleanup_(daemon_store_deinit) DaemonStore store = { .watcher = watcher };
        _cleanup_(varlink_message_deinit) VarlinkMessage job = { 0 }, finished = { 0 };

        varlink_channel_init(&store.channel, watcher->socket_fd, VARLINK_MAX_REPLY_BYTES);
        int r = call(&store, JOB_INTERFACE ".Get", NULL, &job, error);
        if (r < 0)
                return r;

        const cJSON *fields = varlink_message_parameters(&job);
        const char *method = json_member_text(fields, "method");
        r = method ? describe_store(&store.sources, fields, error) : protocol_error(error);
        if (r < 0)
                return r;

        _cleanup_close_ int output_fd = varlink_message_take_fd(&job, "output");
        watcher_set_output(watcher, output_fd);
        _cleanup_json_ cJSON *reply =
                job_run(method, json_member(fields, "parameters"), &store.sources, output_fd);
        watcher_set_output(watcher, -1);
        if (!reply)
                return -ENOMEM;

        /* A client that reads a pipe gets its end of file before the reply. */
        closep(&output_fd);
        r = call(&store, JOB_INTERFACE ".Finish", reply, &finished, error);
        /* The daemon may hang up as soon as it has the reply. */
        return r == -ECONNRESET ? 0 : r;
}
