/* Downloads and uploads over HTTP and HTTPS. libcurl is loaded at the first use: linking it would slow every
 * start. */
#pragma once

#include "common/base/cursor.h"
#include "common/base/error.h"

/* Above the debug files of all but the very largest programs. */
#define HTTP_MAX_BODY_BYTES (2 * GIB)

typedef struct Http Http;

int http_new(Error *error, Http **ret);
void http_free(Http *http);

/* Writes the body to `fd`, whatever the status. Returns the status; -EFBIG for too long a body; or another
 * error, with a clause for its message, if there was no whole answer. */
int http_get(Http *http, const char *url, int64_t timeout_ns, int fd, Error *error);

typedef struct HttpUpload {
        const char *method, *url;
        Bytes body;
        const char *credentials;      /* USER:PASSWORD, a bearer token, or empty */
        const char *tenant, *ca_path; /* may be NULL */
        int64_t timeout_ns;
} HttpUpload;

typedef struct HttpAnswer {
        char text[4096]; /* the start of its body */
        int64_t retry_after_ns;
} HttpAnswer;

/* Like that. It follows no redirection, which could take the credentials elsewhere. Use an Http for one or
 * the other. */
int http_upload(Http *http, const HttpUpload *upload, Error *error, HttpAnswer *ret_answer);
