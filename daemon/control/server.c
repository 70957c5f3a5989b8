#include "daemon/control/server.h"

#include <sys/socket.h>

#include "daemon/control/export-queue.h"
#include "daemon/control/impatience.h"

#define MAX_CALL_BYTES (256 * KIB)
#define MAX_CLIENTS_OF_USER 64
/* One person can have many user ids, so those without a right share a quota. */
#define MAX_CLIENTS_WITHOUT_RIGHT 32
/* Without descriptors the socket stays readable, and would keep the loop spinning. */
#define MAX_ACCEPTS_PER_SECOND 1000
/* How soon a client that waits learns that the store's disk hangs. */
#define PATIENCE_CHECK_NS (250 * NS_PER_MS)

struct Server {
        sd_event *event;
        Recorder *recorder;
        sd_event_source *source, *exports_due, *patience;
        ARRAY(Client *) clients; /* oldest first */
        Followers followers;
};

static void client_free(Client *client) {
        export_free(client->export);
        awaited_deinit(&client->awaited);
        connection_free(client->connection);
        free(client);
}
DEFINE_CLEANUP(Client *, client_free)

static void drop_client(Client *client) {
        Server *server = client->server;
        size_t kept = 0;

        ARRAY_FOREACH(other, &server->clients)
                if (*other != client)
                        server->clients.items[kept++] = *other;
        server->clients.count = kept;
        if (client->export)
                server_advance_exports(server);
        client_free(client);
}

static bool is_waiting(const Client *client) {
        return client->export || client->awaited.answer;
}

static void watch_over(const Server *server, const Client *client) {
        if (!is_waiting(client) || sd_event_source_get_enabled(server->patience, NULL) > 0)
                return;
        (void) sd_event_source_set_time_relative(server->patience, PATIENCE_CHECK_NS / NS_PER_US);
        (void) sd_event_source_set_enabled(server->patience, SD_EVENT_ONESHOT);
}

static int on_patience(sd_event_source *source, uint64_t usec, void *userdata) {
        const Server *server = userdata;

        ARRAY_FOREACH(client, &server->clients) {
                methods_resume(server->recorder, *client);
                if ((*client)->export)
                        export_tend((*client)->export);
                watch_over(server, *client);
        }
        return 0;
}

static void on_call(Connection *connection, const char *method, VarlinkMessage *message, void *userdata) {
        Client *client = userdata;
        const Server *server = client->server;

        methods_dispatch(&(Call){ .event = server->event,
                                  .recorder = server->recorder,
                                  .client = client,
                                  .method = method,
                                  .message = message });
        watch_over(server, client);
}

static void on_close(Connection *connection, void *userdata) {
        drop_client(userdata);
}

/* The oldest that waits for nothing makes way, so a user's leaked connections do not shut that user out. */
static bool make_room(Server *server, const Peer *peer) {
        bool has_right = peer->right != RIGHT_NONE;
        Client *oldest_idle = NULL;
        size_t count = 0;

        ARRAY_FOREACH(client, &server->clients) {
                if (has_right ? (*client)->peer.uid != peer->uid : (*client)->peer.right != RIGHT_NONE)
                        continue;
                count++;
                if (!oldest_idle && !is_waiting(*client))
                        oldest_idle = *client;
        }
        if (count < (has_right ? MAX_CLIENTS_OF_USER : MAX_CLIENTS_WITHOUT_RIGHT))
                return true;
        if (oldest_idle)
                drop_client(oldest_idle);
        return oldest_idle;
}

/* A connection that is turned away may already have descriptors waiting in it. */
static void close_accepted(int *fd) {
        BE_IMPATIENT;
        closep(fd);
}

static int on_connect(sd_event_source *source, int listen_fd, uint32_t events, void *userdata) {
        static const ConnectionHandlers handlers = { .on_call = on_call,
                                                     .on_close = on_close,
                                                     .max_call_bytes = MAX_CALL_BYTES };
        Server *server = userdata;
        Peer peer;

        _cleanup_(close_accepted) int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0 || peer_identify(fd, &peer) < 0 || !make_room(server, &peer))
                return 0;

        _cleanup_(client_freep) Client *client = malloc(sizeof *client);
        if (!client)
                return 0;
        *client = (Client){ .server = server, .peer = peer };
        if (connection_new(server->event, TAKE_FD(fd), &handlers, client, &client->connection) < 0 ||
            ARRAY_APPEND(&server->clients, client) < 0)
                return 0;
        if (peer.right == RIGHT_NONE)
                connection_restrict(client->connection);
        TAKE_PTR(client);
        return 0;
}

static void on_flushed(void *userdata) {
        const Server *server = userdata;

        ARRAY_FOREACH(client, &server->clients)
                methods_resume(server->recorder, *client);
}

static int on_exports_due(sd_event_source *source, void *userdata) {
        const Server *server = userdata;

        export_queue_advance(server->clients.items, server->clients.count);
        return 0;
}

void server_advance_exports(Server *server) {
        (void) sd_event_source_set_enabled(server->exports_due, SD_EVENT_ONESHOT);
}

int server_new(sd_event *event, int listen_fd, Recorder *recorder, Server **ret) {
        _cleanup_(server_freep) Server *server = malloc(sizeof *server);
        if (!server)
                return -ENOMEM;
        *server = (Server){ .event = event, .recorder = recorder };

        impatience_install();
        int r = sd_event_add_io(event, &server->source, listen_fd, EPOLLIN, on_connect, server);
        if (r < 0)
                return r;
        r = sd_event_add_defer(event, &server->exports_due, on_exports_due, server);
        if (r < 0)
                return r;
        r = sd_event_add_time(event, &server->patience, CLOCK_MONOTONIC, 0, 1, on_patience, server);
        if (r < 0)
                return r;
        r = sd_event_source_set_ratelimit(server->source, NS_PER_SEC / NS_PER_US, MAX_ACCEPTS_PER_SECOND);
        if (r < 0)
                return r;

        recorder_on_flushed(recorder, on_flushed, server);
        *ret = TAKE_PTR(server);
        return 0;
}

void server_free(Server *server) {
        if (!server)
                return;

        recorder_on_flushed(server->recorder, NULL, NULL);
        ARRAY_FOREACH(client, &server->clients)
                client_free(*client);
        ARRAY_DEINIT(&server->clients);
        sd_event_source_disable_unref(server->source);
        sd_event_source_disable_unref(server->exports_due);
        sd_event_source_disable_unref(server->patience);
        free(server);
}

Followers *server_followers(Server *server) {
        return &server->followers;
}
