/* A web server on loopback that answers only under a random token, and only to the names of loopback.
 * libmicrohttpd is loaded at the first use: linking it would slow every start. */
#pragma once

#include "common/base/array.h"
#include "common/base/error.h"

typedef struct WebServer WebServer;

typedef struct WebArgument {
        const char *name, *value;
} WebArgument;

typedef struct WebRequest {
        const char *path; /* what follows the token and its slash */
        ARRAY(WebArgument) arguments;
        bool is_post;  /* which the page itself has sent */
        int socket_fd; /* only to poll: it hangs up when the client leaves or the server ends */
} WebRequest;

/* A body that is sent while it is made, on the thread of its request. */
typedef struct WebStream WebStream;
struct WebStream {
        /* 0 is the end. After an error, the client sees that the body is not whole. */
        ssize_t (*read)(WebStream *stream, char *data, size_t size);
        void (*free)(WebStream *stream);
};

/* The server takes the body: the stream, else a regular file. With neither, it closes the connection. */
typedef struct WebReply {
        unsigned status;
        const char *content_type;
        const char *policy;  /* for Content-Security-Policy */
        char file_name[200]; /* of a download; it needs no quoting */
        WebStream *stream;
        int fd;
} WebReply;

/* Each request has a thread of its own. */
typedef WebReply WebHandler(const WebRequest *request, void *userdata);

/* Port 0 is any that is free. */
int web_server_new(uint16_t port, WebHandler *handler, void *userdata, Error *error, WebServer **ret);
void web_server_free(WebServer *server);
DEFINE_CLEANUP(WebServer *, web_server_free)

uint16_t web_server_port(const WebServer *server);
const char *web_server_token(const WebServer *server);

/* The last argument of that name, or NULL. */
const char *web_request_argument(const WebRequest *request, const char *name);

WebReply web_reply_with_text(unsigned status, const char *content_type, const char *text);
