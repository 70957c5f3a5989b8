#include "daemon/control/connection.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

#include "common/base/clock.h"
#include "daemon/control/impatience.h"

/* Enough to ask for every description. */
#define RESTRICTED_TURNS_PER_SECOND 20

struct Connection {
        VarlinkChannel channel;
        sd_event_source *source;
        const ConnectionHandlers *handlers;
        void *userdata;
        ChunkReading *unsent_chunk;
        bool awaiting_reply, oneway;
};

DEFINE_CLEANUP(Connection *, connection_free)

void connection_free(Connection *connection) {
        if (!connection)
                return;

        BE_IMPATIENT;
        sd_event_source_disable_unref(connection->source);
        varlink_channel_deinit(&connection->channel);
        chunk_reading_free(connection->unsent_chunk);
        free(connection);
}

void connection_restrict(Connection *connection) {
        connection->channel.refuse_fds = true;
        (void) sd_event_source_set_ratelimit(connection->source, NS_PER_SEC / NS_PER_US,
                                             RESTRICTED_TURNS_PER_SECOND);
}

static int receive_call(Connection *connection, VarlinkMessage *ret) {
        BE_IMPATIENT;
        return varlink_channel_receive(&connection->channel, ret);
}

static void release_call(VarlinkMessage *call) {
        BE_IMPATIENT;
        varlink_message_deinit(call);
}

static int take_call(Connection *connection) {
        _cleanup_(release_call) VarlinkMessage call = { 0 };
        int r = receive_call(connection, &call);
        if (r <= 0)
                return r < 0 ? r : sd_event_source_set_io_events(connection->source, EPOLLIN);

        const char *method = json_member_text(call.json, "method");
        if (!method || (json_member(call.json, "parameters") && !varlink_message_parameters(&call)))
                return -EBADMSG;

        /* Until the reply, only a hang-up is of interest. */
        r = sd_event_source_set_io_events(connection->source, 0);
        if (r < 0)
                return r;
        connection->awaiting_reply = true;
        connection->oneway = cJSON_IsTrue(json_member(call.json, "oneway"));
        connection->handlers->on_call(connection, method, &call, connection->userdata);
        return 0;
}

/* One call in each turn of the loop, so that no client keeps the others, or the samples, waiting. */
static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Connection *connection = userdata;

        int r = connection->awaiting_reply ? -ECONNRESET : varlink_channel_flush(&connection->channel);
        if (connection->awaiting_reply && !(events & (EPOLLHUP | EPOLLERR)))
                r = 0;
        if (r > 0) {
                chunk_reading_free(TAKE_PTR(connection->unsent_chunk));
                r = take_call(connection);
        }
        if (r < 0)
                connection->handlers->on_close(connection, connection->userdata);
        return 0;
}

int connection_new(sd_event *event, int fd, const ConnectionHandlers *handlers, void *userdata,
                   Connection **ret) {
        _cleanup_close_ int own_fd = fd;
        _cleanup_(connection_freep) Connection *connection = malloc(sizeof *connection);
        if (!connection)
                return -ENOMEM;

        *connection = (Connection){ .handlers = handlers, .userdata = userdata };
        varlink_channel_init(&connection->channel, TAKE_FD(own_fd), handlers->max_call_bytes);
        int r = sd_event_add_io(event, &connection->source, fd, EPOLLIN, on_io, connection);
        if (r < 0)
                return r;
        *ret = TAKE_PTR(connection);
        return 0;
}

void connection_reply_full(Connection *connection, const char *error, cJSON *parameters, int fd) {
        _cleanup_json_ cJSON *reply = cJSON_CreateObject();
        bool built = !error || json_add_text(reply, "error", error);
        built &= json_add(reply, "parameters", parameters);

        /* A client that can't be answered must not wait for ever. */
        if (!connection->oneway && (!built || varlink_channel_queue(&connection->channel, reply, fd) < 0))
                (void) shutdown(connection->channel.fd, SHUT_RDWR);
        connection->awaiting_reply = false;
        (void) sd_event_source_set_io_events(connection->source, EPOLLOUT);
}

void connection_reply(Connection *connection, cJSON *parameters) {
        connection_reply_full(connection, NULL, parameters, -1);
}

void connection_reply_with_chunk(Connection *connection, cJSON *parameters, ChunkReading *reading) {
        connection_reply(connection, parameters);
        if (connection->channel.output.size > 0)
                varlink_channel_lend_fd(&connection->channel, chunk_reading_get(reading, &(StoreChunk){ 0 }));
        connection->unsent_chunk = reading;
}

void connection_fail(Connection *connection, const char *error, const char *key, const char *value,
                     const char *format, ...) {
        _cleanup_json_ cJSON *parameters = cJSON_CreateObject();
        _cleanup_free_ char *message = NULL;
        va_list arguments;

        va_start(arguments, format);
        if (vasprintf(&message, format, arguments) < 0)
                message = NULL;
        va_end(arguments);

        bool built = message && (!key || json_add_text(parameters, key, value)) &&
                     json_add_text(parameters, "message", message);
        connection_reply_full(connection, error, built ? TAKE_PTR(parameters) : NULL, -1);
}
