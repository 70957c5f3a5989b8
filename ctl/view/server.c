#include "ctl/view/server.h"

#include <dlfcn.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "common/base/io.h"

#define TOKEN_BYTES 16
#define TOKEN_LETTERS (2UL * TOKEN_BYTES)
#define IDLE_TIMEOUT_SEC 60U
/* Each has a thread. A browser opens six. */
#define MAX_CONNECTIONS 128
/* For a request's address, which may hold several long names of functions. */
#define CONNECTION_BYTES (256 * KIB)
#define STREAM_BLOCK_BYTES (64 * KIB)
#define NOTHING_ALLOWED "default-src 'none'"

#define CALL(name) __typeof__(MHD_##name) *name

struct WebServer {
        CALL(start_daemon);
        CALL(stop_daemon);
        CALL(lookup_connection_value);
        CALL(get_connection_values_n);
        CALL(get_connection_info);
        CALL(set_connection_option);
        CALL(create_response_from_fd64);
        CALL(create_response_from_callback);
        CALL(add_response_header);
        CALL(queue_response);
        CALL(destroy_response);

        struct MHD_Daemon *daemon;
        WebHandler *handler;
        void *userdata;
        uint16_t port;
        char token[TOKEN_LETTERS + 1];
};

#define LOAD(call) (server->call = dlsym(library, "MHD_" #call))

static bool load_library(WebServer *server) {
        void *library = dlopen("libmicrohttpd.so.12", RTLD_NOW);

        return library && LOAD(start_daemon) && LOAD(stop_daemon) && LOAD(lookup_connection_value) &&
               LOAD(get_connection_values_n) && LOAD(get_connection_info) && LOAD(set_connection_option) &&
               LOAD(create_response_from_callback) && LOAD(create_response_from_fd64) &&
               LOAD(add_response_header) && LOAD(queue_response) && LOAD(destroy_response);
}

const char *web_request_argument(const WebRequest *request, const char *name) {
        const char *value = NULL;

        ARRAY_FOREACH(argument, &request->arguments)
                if (streq(argument->name, name))
                        value = argument->value;
        return value;
}

WebReply web_reply_with_text(unsigned status, const char *content_type, const char *text) {
        _cleanup_close_ int fd = memfd_create("reply", MFD_CLOEXEC);
        return (WebReply){ .status = status,
                           .content_type = content_type,
                           .fd = fd >= 0 && text && write_all(fd, text, strlen(text)) >= 0 ? TAKE_FD(fd)
                                                                                           : -1 };
}

/* Another name means a web site that has pointed its own at loopback. The port may be any, as ssh can change
 * it. */
static bool names_loopback(const char *host) {
        static const char *const names[] = { "localhost", "127.0.0.1", "[::1]" };

        FOREACH_ARRAY(name, names, ELEMENTSOF(names)) {
                const char *rest = host ? startswith(host, *name) : NULL;
                if (rest && (!*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")])))
                        return true;
        }
        return false;
}

/* It takes as long for a token that is nearly right. */
static bool has_token(const WebServer *server, const char *url) {
        unsigned difference = 0;

        if (strlen(url) < TOKEN_LETTERS + 2 || url[0] != '/' || url[TOKEN_LETTERS + 1] != '/')
                return false;
        for (size_t i = 0; i < TOKEN_LETTERS; i++)
                difference |= (unsigned) (url[i + 1] ^ server->token[i]);
        return difference == 0;
}

/* Another port of loopback is another site. */
static bool is_own_origin(const char *origin, const char *host) {
        const char *authority = origin ? startswith(origin, "http://") : NULL;
        return authority && streq(authority, host);
}

/* Stops at one with a NUL, which would cut it short. */
static enum MHD_Result add_argument(void *userdata, enum MHD_ValueKind kind, const char *name,
                                    size_t name_bytes, const char *value, size_t value_bytes) {
        WebRequest *request = userdata;
        WebArgument argument = { name, value ?: "" };

        return strlen(name) == name_bytes && strlen(argument.value) == value_bytes &&
                               ARRAY_APPEND(&request->arguments, argument) >= 0
                       ? MHD_YES
                       : MHD_NO;
}

static void request_deinit(WebRequest *request) {
        ARRAY_DEINIT(&request->arguments);
}

static WebReply refuse(unsigned status, const char *text) {
        return web_reply_with_text(status, "text/plain", text);
}

static WebReply answer(const WebServer *server, struct MHD_Connection *connection, const char *url,
                       const char *method) {
        const char *host = server->lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
        _cleanup_(request_deinit) WebRequest request = {
                .is_post = streq(method, "POST"),
                .socket_fd = server->get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
                                     ->connect_fd,
        };

        if (!names_loopback(host))
                return refuse(MHD_HTTP_FORBIDDEN, "Open this page as localhost or 127.0.0.1.\n");
        if (!has_token(server, url))
                return refuse(MHD_HTTP_FORBIDDEN, "Use the whole address that `tracectl view` printed.\n");
        if (!request.is_post && !streq(method, "GET") && !streq(method, "HEAD"))
                return refuse(MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and POST are served.\n");
        if (request.is_post &&
            !is_own_origin(server->lookup_connection_value(connection, MHD_HEADER_KIND, "Origin"), host))
                return refuse(MHD_HTTP_FORBIDDEN, "Only the page itself may change anything.\n");

        int count =
                server->get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add_argument, &request);
        if ((size_t) count != request.arguments.count)
                return refuse(MHD_HTTP_BAD_REQUEST, "An argument holds a NUL.\n");
        request.path = url + TOKEN_LETTERS + 2;
        return server->handler(&request, server->userdata);
}

typedef struct Sending {
        const WebServer *server;
        struct MHD_Connection *connection;
        WebStream *stream;
} Sending;

/* A wait for the stream must not count as the client's idle time. */
static ssize_t read_stream(void *userdata, uint64_t offset, char *data, size_t size) {
        const Sending *sending = userdata;

        (void) sending->server->set_connection_option(sending->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
        ssize_t length = sending->stream->read(sending->stream, data, size);
        (void) sending->server->set_connection_option(sending->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                                      IDLE_TIMEOUT_SEC);
        if (length < 0)
                return MHD_CONTENT_READER_END_WITH_ERROR;
        return length ?: MHD_CONTENT_READER_END_OF_STREAM;
}

static void end_stream(void *userdata) {
        Sending *sending = userdata;
        sending->stream->free(sending->stream);
        free(sending);
}

/* These two take the body, whatever the result. */
static struct MHD_Response *respond_with_stream(const WebServer *server, struct MHD_Connection *connection,
                                                WebStream *stream) {
        Sending *sending = malloc(sizeof *sending);
        if (!sending) {
                stream->free(stream);
                return NULL;
        }

        *sending = (Sending){ server, connection, stream };
        struct MHD_Response *response = server->create_response_from_callback(
                MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, read_stream, sending, end_stream);
        if (!response)
                end_stream(sending);
        return response;
}

static struct MHD_Response *respond_with_file(const WebServer *server, int fd) {
        struct stat status;
        struct MHD_Response *response =
                fd >= 0 && fstat(fd, &status) == 0
                        ? server->create_response_from_fd64((uint64_t) status.st_size, fd)
                        : NULL;
        if (!response)
                closep(&fd);
        return response;
}

/* The library chose these parameters. */
static enum MHD_Result on_request(void *userdata, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, // NOLINT(readability-non-const-parameter)
                                  void **state) {
        const WebServer *server = userdata;
        WebReply reply = answer(server, connection, url, method);
        struct MHD_Response *response = reply.stream ? respond_with_stream(server, connection, reply.stream)
                                                     : respond_with_file(server, reply.fd);
        char disposition[sizeof reply.file_name + 32];
        if (!response)
                return MHD_NO;

        (void) snprintf(disposition, sizeof disposition, "attachment; filename=\"%s\"", reply.file_name);
        const char *const headers[][2] = {
                { "Content-Type", reply.content_type },
                { "Content-Disposition", *reply.file_name ? disposition : NULL },
                { "Content-Security-Policy", reply.policy ?: NOTHING_ALLOWED },
                { "Cross-Origin-Resource-Policy", "same-origin" },
                { "X-Content-Type-Options", "nosniff" },
                /* The token stays here. With no-referrer, a browser may hide the origin of the page's own
                   POST. */
                { "Referrer-Policy", "same-origin" },
                { "Cache-Control", "no-store" },
        };
        bool sent = true;
        for (size_t i = 0; sent && i < ELEMENTSOF(headers); i++)
                sent = !headers[i][1] || server->add_response_header(response, headers[i][0], headers[i][1]);
        sent = sent && server->queue_response(connection, reply.status, response);
        server->destroy_response(response);
        return sent ? MHD_YES : MHD_NO;
}

static int make_token(WebServer *server) {
        uint8_t bytes[TOKEN_BYTES];
        if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
                return negative_errno();

        for (size_t i = 0; i < TOKEN_BYTES; i++)
                (void) snprintf(server->token + 2 * i, 3, "%02x", bytes[i]);
        return 0;
}

static int listen_on_loopback(uint16_t *port) {
        struct sockaddr_in address = { AF_INET, htons(*port), { htonl(INADDR_LOOPBACK) } };
        _cleanup_close_ int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

        if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ true }, sizeof(int)) < 0 ||
            bind(fd, (struct sockaddr *) &address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0 ||
            getsockname(fd, (struct sockaddr *) &address, &(socklen_t){ sizeof address }) < 0)
                return negative_errno();
        *port = ntohs(address.sin_port);
        return TAKE_FD(fd);
}

int web_server_new(uint16_t port, WebHandler *handler, void *userdata, Error *error, WebServer **ret) {
        _cleanup_free_ WebServer *server = malloc(sizeof *server);
        if (!server)
                return -ENOMEM;

        *server = (WebServer){ .handler = handler, .userdata = userdata, .port = port };
        if (!load_library(server))
                return error_set(error, -ELIBACC, "libmicrohttpd cannot be loaded. Install libmicrohttpd12.");
        int r = make_token(server);
        if (r < 0)
                return r;

        int fd = listen_on_loopback(&server->port);
        if (fd < 0)
                return error_set(error, fd, "cannot listen on 127.0.0.1:%u: %m. Choose another --port.",
                                 port);
        server->daemon = server->start_daemon(
                MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
                on_request, server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_TIMEOUT,
                IDLE_TIMEOUT_SEC, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t) CONNECTION_BYTES, MHD_OPTION_END);
        if (!server->daemon)
                return error_set(error, -EIO,
                                 "the web server cannot start. Try again when the host is less loaded.");
        *ret = TAKE_PTR(server);
        return 0;
}

void web_server_free(WebServer *server) {
        if (server)
                server->stop_daemon(server->daemon);
        free(server);
}

uint16_t web_server_port(const WebServer *server) {
        return server->port;
}

const char *web_server_token(const WebServer *server) {
        return server->token;
}
