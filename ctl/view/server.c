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
#define IDLE_TIMEOUT_SEC 60
#define NOTHING_ALLOWED "default-src 'none'"

#define CALL(name) __typeof__(MHD_##name) *name

struct WebServer {
        CALL(start_daemon);
        CALL(stop_daemon);
        CALL(lookup_connection_value);
        CALL(create_response_from_fd64);
        CALL(add_response_header);
        CALL(queue_response);
        CALL(destroy_response);

        struct MHD_Daemon *daemon;
        WebHandler *handler;
        void *userdata;
        uint16_t port;
        char token[TOKEN_LETTERS + 1];
};

struct WebRequest {
        const WebServer *server;
        struct MHD_Connection *connection;
};

#define LOAD(call) (server->call = dlsym(library, "MHD_" #call))

static bool load_library(WebServer *server) {
        void *library = dlopen("libmicrohttpd.so.12", RTLD_NOW);

        return library && LOAD(start_daemon) && LOAD(stop_daemon) && LOAD(lookup_connection_value) &&
               LOAD(create_response_from_fd64) && LOAD(add_response_header) && LOAD(queue_response) &&
               LOAD(destroy_response);
}

const char *web_request_argument(const WebRequest *request, const char *name) {
        return request->server->lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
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

static WebReply answer(const WebServer *server, struct MHD_Connection *connection, const char *url,
                       const char *method) {
        if (!names_loopback(server->lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
                return web_reply_with_text(MHD_HTTP_FORBIDDEN, "text/plain",
                                           "Open this page as localhost or 127.0.0.1.\n");
        if (!has_token(server, url))
                return web_reply_with_text(MHD_HTTP_FORBIDDEN, "text/plain",
                                           "Use the whole address that `tracectl view` printed.\n");
        if (!streq(method, "GET") && !streq(method, "HEAD"))
                return web_reply_with_text(MHD_HTTP_METHOD_NOT_ALLOWED, "text/plain",
                                           "Only GET is served.\n");
        return server->handler(url + TOKEN_LETTERS + 2,
                               &(WebRequest){ .server = server, .connection = connection }, server->userdata);
}

/* The library chose these parameters. */
static enum MHD_Result on_request(void *userdata, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, // NOLINT(readability-non-const-parameter)
                                  void **state) {
        const WebServer *server = userdata;
        WebReply reply = answer(server, connection, url, method);
        struct stat status;

        struct MHD_Response *response =
                reply.fd >= 0 && fstat(reply.fd, &status) == 0
                        ? server->create_response_from_fd64((uint64_t) status.st_size, reply.fd)
                        : NULL;
        if (!response) {
                closep(&reply.fd);
                return MHD_NO;
        }

        bool sent = server->add_response_header(response, "Content-Type", reply.content_type) &&
                    server->add_response_header(response, "Content-Security-Policy",
                                                reply.policy ?: NOTHING_ALLOWED) &&
                    server->add_response_header(response, "X-Content-Type-Options", "nosniff") &&
                    server->add_response_header(response, "Referrer-Policy", "no-referrer") &&
                    server->add_response_header(response, "Cache-Control", "no-store") &&
                    server->queue_response(connection, reply.status, response);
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
        server->daemon = server->start_daemon(MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, on_request, server,
                                              MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_TIMEOUT,
                                              IDLE_TIMEOUT_SEC, MHD_OPTION_END);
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
