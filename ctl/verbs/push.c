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
#include "convert/job/job.h"
#include "convert/read/sources/files.h"
#include "ctl/jobs/call.h"
#include "ctl/jobs/follow.h"
#include "ctl/jobs/push-protocols.h"
#include "ctl/net/answer.h"

#define DEFAULT_TIMEOUT_NS (60 * NS_PER_SEC)
#define MAX_CREDENTIALS_BYTES (16 * KIB)
/* Pyroscope's defaults are 16,000 stacks in a profile, and a burst of 2 MiB before compression. */
#define MAX_PART_STACKS 16000
#define FULL_PART_BYTES MIB
/* For a server with lower limits. The smallest part has 250 stacks or 16 KiB. */
#define MAX_HALVINGS 6

/* How far a chunk has come. */
typedef struct Sending {
        int64_t chunk_start_ns;
        size_t parts_done, stacks_done;
        unsigned rate_refusals; /* of the next part */
        bool has_halved, has_lost;
} Sending;

typedef struct Push {
        const cJSON *flags;
        const char *url;
        int url_length; /* without slashes at its end */
        int shown_from; /* where messages begin it: past a password */
        const PushProtocol *protocol;
        int64_t timeout_ns;
        Http *http;
        char *default_cursor_path;
        unsigned lost_chunks; /* wholly or in part */
        unsigned halvings;    /* of the size of a part */
        Sending sending;
} Push;

static void push_deinit(Push *push) {
        http_free(push->http);
        free(push->default_cursor_path);
}

static int read_body(int fd, Buffer *body) {
        return lseek(fd, 0, SEEK_SET) < 0 ? negative_errno() : read_all(fd, HTTP_MAX_BODY_BYTES, body);
}

/* A line break would begin a header of its own. */
static bool suits_a_header(const char *text) {
        for (; *text; text++)
                if (iscntrl((unsigned char) *text))
                        return false;
        return true;
}

/* Those that are still to be sent. -ENOMSG if it has no samples. */
static int convert_to_parts(const Push *push, const FollowedChunk *chunk, Buffer *bodies, Error *error,
                            cJSON **ret_result) {
        _cleanup_(sources_deinit) Sources sources = { 0 };
        const PartOptions parts = { .max_stacks = MAX_PART_STACKS >> push->halvings,
                                    .full_bytes = FULL_PART_BYTES >> push->halvings,
                                    .parts_done = push->sending.parts_done,
                                    .stacks_done = push->sending.stacks_done };
        _cleanup_close_ int fd = memfd_create("pprof", MFD_CLOEXEC);

        int r = fd < 0 ? negative_errno() : files_init_chunk(&sources, chunk->name, chunk->fd, error);
        if (r < 0)
                return r;

        _cleanup_json_ cJSON *reply = job_run_parts(push->protocol->parts_writer, parts, &sources, fd);
        r = reply ? call_unpack_reply(reply, error, ret_result) : -ENOMEM;
        return r < 0 ? r : read_body(fd, bodies);
}

/* Read for each request, so that it can be changed while this runs. */
static int read_credentials(const Push *push, Error *error, char **ret_text) {
        const char *path = json_member_text(push->flags, "credentials");
        int r = path ? read_text_file(AT_FDCWD, path, MAX_CREDENTIALS_BYTES, ret_text) : 0;
        if (r < 0)
                return error_set(
                        error, r,
                        "cannot read the credentials in %s: %m. Check the path, and who may read it.", path);
        if (path && !suits_a_header(text_trim(*ret_text)))
                return error_set(
                        error, -EBADMSG,
                        "%s has several lines, or control characters. Give one: USER:PASSWORD, or a token.",
                        path);
        return 0;
}

/* Returns the server's status. */
static int upload(const Push *push, const FollowedChunk *chunk, Bytes body, Error *error,
                  HttpAnswer *ret_answer) {
        _cleanup_(buffer_deinit) Buffer url = { 0 };
        _cleanup_free_ char *credentials = NULL;

        int r = read_credentials(push, error, &credentials);
        if (r < 0)
                return r;

        buffer_append(&url, push->url, (size_t) push->url_length);
        push->protocol->complete_url(push->flags, chunk, &url);
        const HttpUpload request = {
                .method = push->protocol->method,
                .url = buffer_text(&url),
                .body = body,
                .credentials = credentials ? text_trim(credentials) : "",
                .tenant = json_member_text(push->flags, "tenant"),
                .ca_path = json_member_text(push->flags, "caFile"),
                .timeout_ns = push->timeout_ns,
        };
        r = request.url ? http_upload(push->http, &request, error, ret_answer) : -ENOMEM;
        return r < 0 ? error_set(error, FOLLOW_TRY_AGAIN, "cannot send to %s: %s.",
                                 push->url + push->shown_from, error_text(error, r))
                     : r;
}

/* Returns 0 if the body is done with. `part` is NULL for a raw chunk. */
static int send_body(Push *push, const FollowedChunk *chunk, Bytes body, const cJSON *part, Error *error,
                     FollowRetry *retry) {
        const char *url = push->url + push->shown_from;
        Sending *sending = &push->sending;
        HttpAnswer answer;

        int status = upload(push, chunk, body, error, &answer);
        if (status < 0)
                return status;
        Outcome outcome = answer_outcome(status, &answer);
        if (outcome == OUTCOME_TAKEN)
                return 0;

        Reason reason = answer_reason(status, &answer);
        retry->pause_ns = answer.retry_after_ns;
        /* Once is what catching up brings about. */
        bool may_be_too_big =
                outcome == OUTCOME_TOO_BIG || (outcome == OUTCOME_OVER_RATE && ++sending->rate_refusals > 1);
        if (may_be_too_big && part && push->halvings < MAX_HALVINGS) {
                push->halvings++;
                sending->has_halved = retry->has_advanced = true;
                return error_set(error, FOLLOW_TRY_AGAIN, "%s answered with %s. The parts will be smaller.",
                                 url, reason.text);
        }

        /* What can never pass would hold up all that follows. Only one huge stack makes the smallest part so
         * big. */
        if (outcome == OUTCOME_REFUSED || outcome == OUTCOME_TOO_BIG ||
            (may_be_too_big && json_member_integer(part, "plainBytes") > (int64_t) FULL_PART_BYTES)) {
                log_warning("%s%s is left out, as %s refuses it with %s",
                            part && (part->next || sending->parts_done > 0) ? "a part of " : "", chunk->name,
                            url, reason.text);
                push->lost_chunks += !TAKE_GENERIC(sending->has_lost, true);
                return 0;
        }
        return error_set(error, FOLLOW_TRY_AGAIN, "%s answered with %s.%s", url, reason.text,
                         status == 401 || status == 403 ? " Check --credentials and --tenant."
                         : status < 500 && status != 422 && status != 429 ? " Check --url."
                                                                          : "");
}

/* Before each part. A later run then makes that very part again, and the server keeps one of the two. */
static int save_place(const Push *push, const FollowedChunk *chunk, Error *error) {
        const Sending *sending = &push->sending;
        char mark[64];

        if (sending->parts_done == 0 && push->halvings == 0)
                return 0;
        (void) snprintf(mark, sizeof mark, "%zu %zu %u", sending->parts_done, sending->stacks_done,
                        push->halvings);
        return followed_chunk_mark(chunk, mark, error);
}

static void load_place(Push *push, const FollowedChunk *chunk) {
        char *rest;

        push->sending = (Sending){ .chunk_start_ns = chunk->start_ns };
        if (!*chunk->mark)
                return;
        push->sending.parts_done = (uint32_t) strtoul(chunk->mark, &rest, 10);
        push->sending.stacks_done = strtoul(rest, &rest, 10);
        push->halvings = (unsigned) MIN(strtoul(rest, NULL, 10), MAX_HALVINGS);
}

static int send_parts(Push *push, const FollowedChunk *chunk, Error *error, FollowRetry *retry) {
        _cleanup_(buffer_deinit) Buffer bodies = { 0 };
        _cleanup_json_ cJSON *result = NULL;
        Sending *sending = &push->sending;

        int r = convert_to_parts(push, chunk, &bodies, error, &result);
        if (r == -ENOMSG) {
                error->message[0] = 0;
                return 0;
        }
        if (r < 0)
                return r;

        Cursor rest = cursor_make(bodies.data, bodies.size, 0);
        const cJSON *parts = json_member(result, "parts"), *part;
        cJSON_ArrayForEach(part, parts) {
                r = save_place(push, chunk, error)
                            ?: send_body(push, chunk,
                                         cursor_bytes(&rest, (size_t) json_member_integer(part, "bytes")),
                                         part, error, retry);
                if (r < 0)
                        return r;
                sending->parts_done++;
                sending->stacks_done += (size_t) json_member_integer(part, "stacks");
                sending->rate_refusals = 0;
                retry->has_advanced = true;
        }
        /* The server may only have been busy. */
        if (!sending->has_halved && push->halvings > 0)
                push->halvings--;
        return 0;
}

static int send_chunk(const FollowedChunk *chunk, void *userdata, Error *error, FollowRetry *ret_retry) {
        _cleanup_(buffer_deinit) Buffer body = { 0 };
        Push *push = userdata;

        if (push->sending.chunk_start_ns != chunk->start_ns)
                load_place(push, chunk);
        if (push->protocol->parts_writer)
                return send_parts(push, chunk, error, ret_retry);

        int r = read_body(chunk->fd, &body);
        return r < 0 ? r : send_body(push, chunk, (Bytes){ body.data, body.size }, NULL, error, ret_retry);
}

/* One for each daemon and destination. */
static int name_cursor(Push *push, const char *socket_path, Error *error) {
        const char *state = getenv("STATE_DIRECTORY"), *xdg = getenv("XDG_STATE_HOME"),
                   *home = getenv("HOME");
        uint64_t digest =
                hash_bytes(push->url, (size_t) push->url_length,
                           hash_bytes(socket_path, strlen(socket_path), push->protocol->cursor_seed));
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
        if (tenant && !suits_a_header(tenant))
                return error_set(error, ERROR_USAGE,
                                 "--tenant must be one line, without control characters.");

        const char *at = memrchr(host, '@', strcspn(host, "/"));
        push->shown_from = at ? (int) (at + 1 - url) : 0;
        push->protocol = push_protocol_of(push->flags);
        for (push->url_length = (int) strlen(url); url[push->url_length - 1] == '/';)
                push->url_length--;
        return read_credentials(push, error, &credentials);
}

static int run(Invocation *invocation, Error *error) {
        _cleanup_(push_deinit)
                Push push = { .flags = invocation->own_parameters, .timeout_ns = DEFAULT_TIMEOUT_NS };
        const char *cursor_path = json_member_text(push.flags, "cursor");

        int r = read_flags(&push, error);
        if (r < 0)
                return r;
        r = cursor_path ? 0 : name_cursor(&push, invocation->socket_path, error);
        if (r < 0)
                return r;
        r = http_new(error, &push.http);
        if (r < 0)
                return r;

        const Follow follow = { .name = push.protocol->follower,
                                .cursor_path = cursor_path ?: push.default_cursor_path,
                                .take = send_chunk,
                                .userdata = &push };
        r = follow_run(&follow, invocation, error);
        if (r == 0 && push.lost_chunks > 0)
                return error_set(error, -EREMOTE,
                                 "the server refused all or part of %u of the chunks; the warnings say why.",
                                 push.lost_chunks);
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
