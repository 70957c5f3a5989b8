#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "common/base/hash.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/paths.h"
#include "common/base/text.h"
#include "common/base/time-parse.h"
#include "convert/job/request.h"
#include "convert/read/files.h"
#include "ctl/call.h"
#include "ctl/follow.h"
#include "ctl/http.h"

#define DEFAULT_APP "nettraced"
#define DEFAULT_TIMEOUT_NS (60 * NS_PER_SEC)
#define MAX_CREDENTIALS_BYTES (16 * KIB)
/* Over some minutes. A profile that is larger than the server's burst size never passes its rate limit. */
#define MAX_RATE_REFUSALS 12

typedef struct Push {
        const cJSON *flags;
        const char *url;
        int url_length; /* without slashes at its end */
        int shown_from; /* where messages begin it: past a password */
        bool is_raw;
        int64_t timeout_ns;
        Http *http;
        char *default_cursor_path;
        unsigned skipped;
        unsigned rate_refusals; /* of this chunk */
} Push;

static void push_deinit(Push *push) {
        http_free(push->http);
        free(push->default_cursor_path);
}

/* What is harmless in a URL, a label and a folder's name. */
static void append_plain(Buffer *out, const char *name) {
        for (const char *letter = name; *letter; letter++)
                buffer_append_u8(out,
                                 isalnum((unsigned char) *letter) || (letter != name && strchr(".-", *letter))
                                         ? (uint8_t) *letter
                                         : '_');
        if (!*name)
                buffer_append_u8(out, '_');
}

static void make_url(const Push *push, const FollowedChunk *chunk, Buffer *url) {
        buffer_printf(url, "%.*s", push->url_length, push->url);
        if (push->is_raw) {
                buffer_append_u8(url, '/');
                append_plain(url, chunk->host);
                buffer_printf(url, "/%s", chunk->name);
                return;
        }

        buffer_printf(url, "%s?name=", endswith(buffer_text(url) ?: "", "/ingest") ? "" : "/ingest");
        append_plain(url, json_member_text(push->flags, "app") ?: DEFAULT_APP);
        buffer_append_text(url, "%7Bhost%3D");
        append_plain(url, chunk->host);
        buffer_printf(url, "%%7D&from=%" PRId64 "&until=%" PRId64 "&format=pprof",
                      chunk->start_ns / NS_PER_SEC, (chunk->end_ns + NS_PER_SEC - 1) / NS_PER_SEC);
}

/* -ENOMSG if it has no samples. */
static int convert_to_pprof(const FollowedChunk *chunk, int output_fd, Error *error) {
        _cleanup_(sources_deinit) Sources sources = { 0 };
        _cleanup_json_ cJSON *parameters = cJSON_CreateObject(), *result = NULL;

        if (!json_add_text(parameters, "format", "pprof") || !json_add_bool(parameters, "withoutIds", true))
                return -ENOMEM;
        return files_init_chunk(&sources, chunk->name, chunk->fd, error)
                       ?: call_job(&(Invocation){ .job_parameters = parameters }, METHOD_EXPORT, &sources,
                                   output_fd, error, &result);
}

/* Read for each request, so that it can be changed while this runs. */
static int read_credentials(const Push *push, Error *error, char **ret_text) {
        const char *path = json_member_text(push->flags, "credentials");
        int r = path ? read_text_file(AT_FDCWD, path, MAX_CREDENTIALS_BYTES, ret_text) : 0;
        if (r < 0)
                return error_set(
                        error, r,
                        "cannot read the credentials in %s: %m. Check the path, and who may read it.", path);
        if (path && strpbrk(text_trim(*ret_text), "\r\n"))
                return error_set(error, -EBADMSG,
                                 "%s has several lines. Give one: USER:PASSWORD, or a token.", path);
        return 0;
}

/* Pyroscope says 422 also when it is busy or going down. Only its message tells that from a bad profile. */
static bool is_passing_trouble(Push *push, const char *answer) {
        if (!strstr(answer, "pushing IngestInput") || strstr(answer, "invalid_argument") ||
            strstr(answer, "InvalidArgument"))
                return false;
        return !strstr(answer, "resource_exhausted") || ++push->rate_refusals < MAX_RATE_REFUSALS;
}

static int judge_status(Push *push, const FollowedChunk *chunk, int status, const char *answer,
                        Error *error) {
        const char *url = push->url + push->shown_from;

        if (status / 100 == 2)
                return 0;
        if (status == 422 && is_passing_trouble(push, answer))
                return error_set(error, FOLLOW_TRY_AGAIN, "%s cannot take a profile now: %.*s.", url,
                                 (int) strcspn(answer, "\r\n"), answer);
        /* Sending the same again would change nothing, and would hold up all that follows. */
        if (status == 400 || status == 413 || status == 415 || status == 422) {
                log_warning("%s is left out, as %s refuses it with status %d: %s", chunk->name, url, status,
                            answer);
                push->skipped++;
                return 0;
        }
        return error_set(error, FOLLOW_TRY_AGAIN, "%s answered with status %d.%s", url, status,
                         status == 401 || status == 403  ? " Check --credentials and --tenant."
                         : status < 500 && status != 429 ? " Check --url."
                                                         : "");
}

static int send_chunk(const FollowedChunk *chunk, void *userdata, Error *error, int64_t *ret_pause_ns) {
        Push *push = userdata;
        _cleanup_(buffer_deinit) Buffer url = { 0 };
        _cleanup_close_ int pprof_fd = push->is_raw ? -1 : memfd_create("pprof", MFD_CLOEXEC);
        _cleanup_free_ char *credentials = NULL;
        HttpAnswer answer;

        int r = push->is_raw ? 0 : pprof_fd < 0 ? negative_errno() : convert_to_pprof(chunk, pprof_fd, error);
        if (r == -ENOMSG) {
                error->message[0] = 0;
                return 0;
        }
        if (r < 0 || (r = read_credentials(push, error, &credentials)) < 0)
                return r;

        make_url(push, chunk, &url);
        const HttpUpload upload = { push->is_raw ? "PUT" : "POST",
                                    buffer_text(&url),
                                    push->is_raw ? chunk->fd : pprof_fd,
                                    credentials ? text_trim(credentials) : "",
                                    json_member_text(push->flags, "tenant"),
                                    json_member_text(push->flags, "caFile"),
                                    push->timeout_ns };
        r = upload.url ? http_upload(push->http, &upload, error, &answer) : -ENOMEM;
        if (r < 0)
                return error_set(error, FOLLOW_TRY_AGAIN, "cannot send to %s: %s.",
                                 push->url + push->shown_from, error_text(error, r));
        *ret_pause_ns = answer.retry_after_ns;
        r = judge_status(push, chunk, r, answer.text, error);
        if (r == 0)
                push->rate_refusals = 0;
        return r;
}

/* One for each daemon and destination. */
static int name_cursor(Push *push, const char *socket_path, Error *error) {
        const char *state = getenv("STATE_DIRECTORY"), *xdg = getenv("XDG_STATE_HOME"),
                   *home = getenv("HOME");
        uint64_t digest = hash_bytes(push->url, (size_t) push->url_length,
                                     hash_bytes(socket_path, strlen(socket_path), push->is_raw));
        char *path;

        if (!state && !xdg && !home)
                return error_set(error, ERROR_USAGE,
                                 "there is no $HOME to keep the cursor in. Name a file with --cursor.");

        const char *top = state ?: xdg ?: home;
        const char *below = state ? "" : xdg ? "/nettraced" : "/.local/state/nettraced";
        if (asprintf(&path, "%s%s/push-%016" PRIx64 ".cursor", top, below, digest) < 0)
                return -ENOMEM;
        push->default_cursor_path = path;
        (void) make_parent_folders(path);
        return 0;
}

static int read_flags(Push *push, Error *error) {
        const char *timeout = json_member_text(push->flags, "timeout"),
                   *tenant = json_member_text(push->flags, "tenant");
        const char *url = push->url = json_member_text(push->flags, "url") ?: "";
        const char *host = startswith(url, "https://") ?: startswith(url, "http://");
        _cleanup_free_ char *credentials = NULL;

        if (!host || !*host || strpbrk(url, "?# "))
                return error_set(error, ERROR_USAGE,
                                 "push needs --url with http:// or https://, and no query.");
        if (timeout && (parse_span(timeout, &push->timeout_ns) < 0 || push->timeout_ns == 0))
                return error_set(error, ERROR_USAGE,
                                 "--timeout: \"%s\" is not a length of time. Write one like 30s.", timeout);
        if (tenant && strpbrk(tenant, "\r\n"))
                return error_set(error, ERROR_USAGE, "--tenant must be one line.");

        const char *at = memrchr(host, '@', strcspn(host, "/"));
        push->shown_from = at ? (int) (at + 1 - url) : 0;
        push->is_raw = json_member(push->flags, "raw");
        for (push->url_length = (int) strlen(url); url[push->url_length - 1] == '/';)
                push->url_length--;
        return read_credentials(push, error, &credentials);
}

static int run(Invocation *invocation, Error *error) {
        _cleanup_(push_deinit) Push push = { invocation->own_parameters, .timeout_ns = DEFAULT_TIMEOUT_NS };
        const char *cursor_path = json_member_text(push.flags, "cursor");

        int r = read_flags(&push, error);
        if (r < 0 || (!cursor_path && (r = name_cursor(&push, invocation->socket_path, error)) < 0) ||
            (r = http_new(error, &push.http)) < 0)
                return r;

        r = follow_run(&(Follow){ push.is_raw ? "push-raw" : "push", cursor_path ?: push.default_cursor_path,
                                  send_chunk, &push },
                       invocation, error);
        if (r == 0 && push.skipped > 0)
                return error_set(error, -EREMOTE,
                                 "the server refused %u of the chunks; the warnings say why.", push.skipped);
        return r;
}

const Verb push_verb = {
        .name = "push",
        .synopsis = "--url URL [--raw] [FLAGS]",
        .summary = "Send each closed chunk to a server",
        .details = "As pprof to Pyroscope's ingest API, or with --raw as it is, by PUT to URL/HOST/CHUNK. It "
                   "goes on\n"
                   "from where it was, so after an outage it catches up from the store.",
        .examples = "  tracectl push --url https://pyroscope.example --credentials "
                    "/etc/nettraced/push.credentials\n"
                    "  tracectl push --raw --url https://dav.example/profiles --once\n",
        .flags = FLAGS_PUSH,
        .run = run,
};
