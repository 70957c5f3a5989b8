/* A web server on loopback that answers only under a random token, and only to the names of loopback.
 * libmicrohttpd is loaded at the first use: linking it would slow every start. */
#pragma once

#include "common/base/error.h"

typedef struct WebServer WebServer;
typedef struct WebRequest WebRequest;

typedef struct WebReply {
        unsigned status;
        const char *content_type;
        const char *policy; /* for Content-Security-Policy */
        int fd;             /* a regular file, which the server takes */
} WebReply;

/* `path` follows the token and its slash. It is called on a thread of the server's, one request at a time. */
typedef WebReply WebHandler(const char *path, const WebRequest *request, void *userdata);

/* Port 0 is any that is free. */
int web_server_new(uint16_t port, WebHandler *handler, void *userdata, Error *error, WebServer **ret);
void web_server_free(WebServer *server);
DEFINE_CLEANUP(WebServer *, web_server_free)

uint16_t web_server_port(const WebServer *server);
const char *web_server_token(const WebServer *server);

/* An argument of the query, or NULL. */
const char *web_request_argument(const WebRequest *request, const char *name);

WebReply web_reply_with_text(unsigned status, const char *content_type, const char *text);
