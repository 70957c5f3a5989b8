/* A symbol server or a debuginfod. Nothing tells which it is, so it is asked in both ways. */
#include <stdio.h>

#include "common/base/clock.h"
#include "ctl/net/http.h"
#include "ctl/symbols/cache.h"
#include "ctl/symbols/place.h"

#define HTTP_OK 200
#define HTTP_NOT_FOUND 404
/* With status 503, debuginfod's answer to a symbol server's key. */
#define DEBUGINFOD_UNKNOWN_PATH "webapi error"

typedef struct Server {
        Place place;
        char *url;           /* with no slash at its end */
        int64_t patience_ns; /* what is left of it */
        bool cache_prepared, given_up;
        char *cache;
        Http *http;
} Server;

static bool means_not_found(int status, int body_fd) {
        char head[sizeof DEBUGINFOD_UNKNOWN_PATH] = "";
        return status == HTTP_NOT_FOUND ||
               (pread(body_fd, head, sizeof head - 1, 0) > 0 && streq(head, DEBUGINFOD_UNKNOWN_PATH));
}

static int download(Server *server, const char *url, CacheDraft *draft, Error *error) {
        if (server->patience_ns <= 0)
                return error_set(error, -ETIMEDOUT, "its time is used up");

        int r = server->http ? 0 : http_new(error, &server->http);
        if (r < 0)
                return r;
        r = cache_draft_init(draft, server->cache);
        if (r < 0)
                return error_set(error, r, "its answer cannot be stored: %m");

        int64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
        r = http_get(server->http, url, server->patience_ns, draft->fd, error);
        server->patience_ns -= clock_now_ns(CLOCK_MONOTONIC) - start_ns;
        return r;
}

static int offer_download(Server *server, Search *search, const char *url, Warnings *warnings) {
        _cleanup_(cache_draft_deinit) CacheDraft draft = CACHE_DRAFT_NONE;
        Error error = { 0 };

        int status = download(server, url, &draft, &error);
        if (status == HTTP_OK) {
                int r = search_offer(search, draft.fd, url);
                if (r > 0)
                        cache_keep(server->cache, url, &draft);
                return r;
        }

        if (status == -EFBIG)
                search_remark(search, "%s is over the limit of %zu GiB", url, HTTP_MAX_BODY_BYTES / GIB);
        else if (status < 0) {
                server->given_up = true;
                warnings_add(warnings, "--symbols: gave up on %s: %s. %s", server->url,
                             error_text(&error, status),
                             status == -ETIMEDOUT ? "Try again, or raise --symbols-timeout."
                                                  : "Check the URL and the network.");
        } else if (!means_not_found(status, draft.fd))
                search_remark(search, "%s gave HTTP status %d", url, status);
        return 0;
}

static int offer_cached(Server *server, Search *search, const char *url) {
        _cleanup_close_ int fd = cache_open(server->cache, url);
        return fd < 0 ? 0 : search_offer(search, fd, url);
}

static void prepare_cache(Server *server, Warnings *warnings) {
        Error error = { 0 };
        int r = TAKE_GENERIC(server->cache_prepared, true) ? 0 : cache_prepare(&error, &server->cache);
        if (r < 0)
                warnings_add(warnings, "--symbols: downloads are not kept, as %s. Set $XDG_CACHE_HOME.",
                             error_text(&error, r));
}

/* All that the cache has comes first, so that a second run asks for nothing. Debug files are asked for first,
 * so a server that has given names without lines has no more. */
static int look(Place *place, Search *search, Warnings *warnings) {
        Server *server = (Server *) place;
        bool offered[KEY_FIRST_LOCAL] = { 0 }, gave_file = false;

        prepare_cache(server, warnings);
        for (int online = 0; online <= 1; online++)
                for (KeyKind kind = 0; kind < KEY_FIRST_LOCAL && !search_is_done(search); kind++) {
                        _cleanup_free_ char *url = NULL;
                        Key key;
                        if (offered[kind] ||
                            (online && (server->given_up || (gave_file && search_has_names(search)))) ||
                            !identity_key(search_identity(search), kind, &key))
                                continue;
                        if (asprintf(&url, "%s/%s", server->url, key.path) < 0)
                                return -ENOMEM;

                        int r = online ? offer_download(server, search, url, warnings)
                                       : offer_cached(server, search, url);
                        if (r < 0)
                                return r;
                        offered[kind] = r > 0;
                        gave_file |= r > 0;
                }
        if (server->given_up)
                search_remark(search, "%s could not be asked", server->url);
        return 0;
}

static void server_free(Place *place) {
        Server *server = (Server *) place;
        http_free(server->http);
        free(server->cache);
        free(server->url);
        free(server);
}

int server_open(const char *url, int64_t patience_ns, Error *error, Place **ret) {
        const char *host = startswith(url, "https://") ?: startswith(url, "http://");
        /* Without a host, a name from the trace would become one. */
        if (!host || !*host || strchr("/\\:", *host) || strpbrk(url, "?# "))
                return error_set(error, -EINVAL,
                                 "--symbols: \"%s\" is not a server's URL. Write one like https://HOST/PATH, "
                                 "with no query.",
                                 url);

        size_t length = strlen(url);
        while (url[length - 1] == '/')
                length--;
        _cleanup_free_ char *base = strndup(url, length);
        Server *server = base ? malloc(sizeof *server) : NULL;
        if (!server)
                return -ENOMEM;
        *server = (Server){ .place = { .look = look, .free = server_free },
                            .url = TAKE_PTR(base),
                            .patience_ns = patience_ns };
        *ret = &server->place;
        return 0;
}
