#include "ctl/net/http.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include "build-config.h"
#include "common/base/clock.h"
#include "common/base/io.h"

#define CONNECT_TIMEOUT_SEC 10L
/* debuginfod is silent while it unpacks a package. */
#define MAX_SILENCE_SEC 90L
/* Symbol servers send their clients on to a storage service. */
#define MAX_REDIRECTS 5L

struct Http {
        CURL *handle;
        CURL *(*init)(void);
        CURLcode (*set)(CURL *handle, CURLoption option, ...);
        CURLcode (*perform)(CURL *handle);
        CURLcode (*get)(CURL *handle, CURLINFO info, ...);
        void (*cleanup)(CURL *handle);
        const char *(*describe)(CURLcode code);

        int fd, write_error;
        size_t received_bytes;
        char message[CURL_ERROR_SIZE];
};

void http_free(Http *http) {
        if (http && http->handle)
                http->cleanup(http->handle);
        free(http);
}
DEFINE_CLEANUP(Http *, http_free)

/* It stays loaded, as its TLS library expects. */
static bool load_library(Http *http) {
        void *library = dlopen("libcurl.so.4", RTLD_NOW) ?: dlopen("libcurl-gnutls.so.4", RTLD_NOW);

        return library && (http->init = dlsym(library, "curl_easy_init")) &&
               (http->set = dlsym(library, "curl_easy_setopt")) &&
               (http->perform = dlsym(library, "curl_easy_perform")) &&
               (http->get = dlsym(library, "curl_easy_getinfo")) &&
               (http->cleanup = dlsym(library, "curl_easy_cleanup")) &&
               (http->describe = dlsym(library, "curl_easy_strerror"));
}

static size_t on_body(char *data, size_t one, size_t size, void *userdata) {
        Http *http = userdata;

        http->received_bytes += size;
        http->write_error =
                http->received_bytes > HTTP_MAX_BODY_BYTES ? -EFBIG : write_all(http->fd, data, size);
        return http->write_error < 0 ? 0 : size;
}

int http_new(Error *error, Http **ret) {
        _cleanup_(http_freep) Http *http = calloc(1, sizeof *http);
        if (!http)
                return -ENOMEM;
        if (!load_library(http))
                return error_set(error, -ELIBACC, "libcurl cannot be loaded; install libcurl4");

        CURL *handle = http->handle = http->init();
        if (!handle || http->set(handle, CURLOPT_USERAGENT, "tracectl/" PROJECT_VERSION) ||
            http->set(handle, CURLOPT_ERRORBUFFER, http->message) ||
            http->set(handle, CURLOPT_WRITEFUNCTION, on_body) || http->set(handle, CURLOPT_WRITEDATA, http) ||
            http->set(handle, CURLOPT_FOLLOWLOCATION, 1L) ||
            http->set(handle, CURLOPT_MAXREDIRS, MAX_REDIRECTS) ||
            http->set(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SEC) ||
            http->set(handle, CURLOPT_LOW_SPEED_LIMIT, 1L) ||
            http->set(handle, CURLOPT_LOW_SPEED_TIME, MAX_SILENCE_SEC) ||
            http->set(handle, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t) HTTP_MAX_BODY_BYTES))
                return error_set(error, -ELIBBAD, "libcurl cannot be set up");
        *ret = TAKE_PTR(http);
        return 0;
}

/* A redirection must not lead to another kind of service, nor away from TLS. */
static CURLcode limit_protocols(Http *http, const char *url) {
        bool secure = startswith(url, "https:");
#if CURL_AT_LEAST_VERSION(7, 85, 0)
        return http->set(http->handle, CURLOPT_PROTOCOLS_STR, secure ? "https" : "http,https");
#else
        return http->set(http->handle, CURLOPT_PROTOCOLS,
                         (long) (CURLPROTO_HTTPS | (secure ? 0 : CURLPROTO_HTTP)));
#endif
}

/* `code` is the result of the caller's own settings. */
static int perform(Http *http, CURLcode code, const char *url, int64_t timeout_ns, Error *error) {
        long status = 0, timeout_ms = (long) MIN(MAX(timeout_ns / NS_PER_MS, 1), INT32_MAX);

        http->write_error = 0;
        http->received_bytes = 0;
        http->message[0] = 0;
        code = code ?: limit_protocols(http, url);
        code = code ?: http->set(http->handle, CURLOPT_URL, url);
        code = code ?: http->set(http->handle, CURLOPT_TIMEOUT_MS, timeout_ms);
        code = code ?: http->perform(http->handle);
        code = code ?: http->get(http->handle, CURLINFO_RESPONSE_CODE, &status);
        if (!code)
                return (int) status;

        if (code == CURLE_FILESIZE_EXCEEDED || http->write_error == -EFBIG)
                return -EFBIG;
        if (http->write_error < 0)
                return error_set(error, http->write_error, "its answer cannot be stored: %m");
        return error_set(error, code == CURLE_OPERATION_TIMEDOUT ? -ETIMEDOUT : -ECOMM, "%s",
                         *http->message ? http->message : http->describe(code));
}

int http_get(Http *http, const char *url, int64_t timeout_ns, int fd, Error *error) {
        http->fd = fd;
        return perform(http, CURLE_OK, url, timeout_ns, error);
}

static size_t on_answer(char *data, size_t one, size_t size, void *userdata) {
        HttpAnswer *answer = userdata;
        size_t length = strlen(answer->text);

        (void) snprintf(answer->text + length, sizeof answer->text - length, "%.*s", (int) size, data);
        return size;
}

static CURLcode authorize(Http *http, const char *credentials) {
        bool has_password = strchr(credentials, ':');
        const char *token = startswith(credentials, "Bearer ") ?: credentials;
        bool has_token = !has_password && *token;

        CURLcode code =
                http->set(http->handle, CURLOPT_HTTPAUTH, has_token ? CURLAUTH_BEARER : CURLAUTH_BASIC);
        code = code ?: http->set(http->handle, CURLOPT_USERPWD, has_password ? credentials : NULL);
        return code ?: http->set(http->handle, CURLOPT_XOAUTH2_BEARER, has_token ? token : NULL);
}

int http_upload(Http *http, const HttpUpload *upload, Error *error, HttpAnswer *ret_answer) {
        _cleanup_(buffer_deinit) Buffer tenant = { 0 };
        curl_off_t retry_after_sec = 0;
        CURL *handle = http->handle;

        buffer_printf(&tenant, "X-Scope-OrgID: %s", upload->tenant ?: "");
        if (!buffer_text(&tenant))
                return -ENOMEM;

        /* libcurl leaves out a header that has no value. */
        struct curl_slist headers[] = { { "Content-Type: application/octet-stream", &headers[1] },
                                        { "Expect:", &headers[2] },
                                        { (char *) tenant.data } };
        *ret_answer = (HttpAnswer){ 0 };
        CURLcode code = authorize(http, upload->credentials);
        code = code ?: http->set(handle, CURLOPT_FOLLOWLOCATION, 0L);
        code = code ?: http->set(handle, CURLOPT_CUSTOMREQUEST, upload->method);
        code = code ?: http->set(handle, CURLOPT_HTTPHEADER, headers);
        code = code ?: http->set(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t) upload->body.size);
        code = code ?: http->set(handle, CURLOPT_POSTFIELDS, upload->body.data);
        code = code ?: http->set(handle, CURLOPT_WRITEFUNCTION, on_answer);
        code = code ?: http->set(handle, CURLOPT_WRITEDATA, ret_answer);
        if (!code && upload->ca_path)
                code = http->set(handle, CURLOPT_CAINFO, upload->ca_path)
                               ?: http->set(handle, CURLOPT_CAPATH, NULL);

        int r = perform(http, code, upload->url, upload->timeout_ns, error);
        if (r >= 0 && !http->get(handle, CURLINFO_RETRY_AFTER, &retry_after_sec))
                ret_answer->retry_after_ns = MIN(retry_after_sec, INT32_MAX) * NS_PER_SEC;
        return r;
}
