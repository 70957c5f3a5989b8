#include "ctl/jobs/follow.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/store/layout.h"
#include "ctl/cli/times.h"
#include "ctl/jobs/call.h"

#define IDLE_PAUSE_NS NS_PER_SEC
#define FIRST_PAUSE_NS (250 * NS_PER_MS)
#define MAX_PAUSE_NS (60 * NS_PER_SEC)
#define MAX_ASKED_PAUSE_NS (3600 * NS_PER_SEC)
/* Then --once gives up: after about a quarter of a minute. */
#define MAX_FAILURES_ONCE 7

struct Progress {
        const char *cursor_path; /* or NULL */
        char marked[256];  /* the cursor's second line: the name of a chunk that is under way, a blank, its
                              mark */
        cJSON *parameters; /* of the next call */
        bool has_answered;
        unsigned failures; /* in a row */
};

static void progress_deinit(Progress *progress) {
        cJSON_Delete(progress->parameters);
}

static int copy_bytes(int from_fd, uint64_t size_bytes, int to_fd) {
        uint8_t block[64 * KIB];

        for (uint64_t at = 0; at < size_bytes;) {
                ssize_t got = pread(from_fd, block, MIN(sizeof block, size_bytes - at), (off_t) at);
                if (got <= 0) /* a chunk that was cut short goes on as it is */
                        return got < 0 ? negative_errno() : 0;

                int r = write_all(to_fd, block, (size_t) got);
                if (r < 0)
                        return r;
                at += (uint64_t) got;
        }
        return 0;
}

int followed_chunk_copy(const FollowedChunk *chunk, int to_fd) {
        return copy_bytes(chunk->fd, chunk->size_bytes, to_fd);
}

static int save_cursor(const Progress *progress, Error *error) {
        const char *path = progress->cursor_path;
        char text[KIB];

        (void) snprintf(text, sizeof text, "%s%s%s", json_member_text(progress->parameters, "cursor") ?: "",
                        progress->marked[0] ? "\n" : "", progress->marked);
        int r = path ? replace_file(path, text, strlen(text)) : 0;
        return r < 0 ? error_set(error, r, "cannot write the cursor %s: %m. Name another file with --cursor.",
                                 path)
                     : 0;
}

static const char *mark_of(const Progress *progress, const char *name) {
        return startswith(startswith(progress->marked, name) ?: "", " ") ?: "";
}

int followed_chunk_mark(const FollowedChunk *chunk, const char *mark, Error *error) {
        Progress *progress = chunk->progress;

        if (streq(mark_of(progress, chunk->name), mark))
                return 0;
        (void) snprintf(progress->marked, sizeof progress->marked, "%s %s", chunk->name, mark);
        return save_cursor(progress, error);
}

/* It is written back at once, so that nothing is sent that could not be remembered. */
static int load_cursor(Progress *progress, Error *error) {
        const char *path = progress->cursor_path;
        _cleanup_free_ char *text = NULL;
        int r = path ? read_text_file(AT_FDCWD, path, KIB, &text) : -ENOENT;
        if (r < 0 && r != -ENOENT && r != -EFBIG)
                return error_set(error, r, "cannot read the cursor %s: %m. Name another file with --cursor.",
                                 path);

        char *rest = text;
        const char *cursor = text ? text_trim(strsep(&rest, "\n")) : "";
        (void) snprintf(progress->marked, sizeof progress->marked, "%s", rest ? text_trim(rest) : "");
        if (r == -EFBIG || (progress->marked[0] && !strstr(progress->marked, STORE_CHUNK_SUFFIX)) ||
            (*cursor && !store_chunk_parse_name(cursor, &(StoreChunk){ 0 })))
                return error_set(error, -EBADMSG,
                                 "%s does not hold a cursor. Name another file, or remove it to start from "
                                 "the oldest chunk.",
                                 path);
        if (*cursor && !json_add_text(progress->parameters, "cursor", cursor))
                return -ENOMEM;
        return save_cursor(progress, error);
}

/* It is read whole first, so that a read that fails can be tried again before any byte has gone out. */
static int offer(const Follow *follow, Progress *progress, VarlinkMessage *reply, const cJSON *result,
                 Error *error, FollowRetry *ret_retry) {
        const cJSON *item = json_member(result, "chunk");
        _cleanup_close_ int copy_fd = memfd_create("chunk", MFD_CLOEXEC);
        FollowedChunk chunk = { .name = json_member_text(item, "name"),
                                .host = json_member_text(result, "host") ?: "",
                                .start_ns = member_time_ns(item, "start"),
                                .end_ns = member_time_ns(item, "end"),
                                .fd = copy_fd };

        if (reply->fd_count != 1 || !chunk.name || !store_chunk_parse_name(chunk.name, &(StoreChunk){ 0 }))
                return error_set(error, -EPROTO,
                                 "nettraced sent no chunk. Check that it is of tracectl's version.");

        int r = copy_fd < 0
                        ? negative_errno()
                        : copy_bytes(reply->fds[0], (uint64_t) json_member_integer(item, "bytes"), copy_fd);
        if (r < 0)
                return error_set(error, FOLLOW_TRY_AGAIN, "%s cannot be read: %s.", chunk.name, strerror(-r));
        chunk.size_bytes = (uint64_t) lseek(copy_fd, 0, SEEK_CUR);
        (void) lseek(copy_fd, 0, SEEK_SET);
        chunk.mark = mark_of(progress, chunk.name);
        chunk.progress = progress;
        return follow->take(&chunk, follow->userdata, error, ret_retry);
}

/* Returns 1 if a chunk was taken, and 0 if there is none. */
static int take_next(const Follow *follow, const char *socket_path, Progress *progress, Error *error,
                     FollowRetry *ret_retry) {
        _cleanup_(varlink_message_deinit) VarlinkMessage reply = { 0 };
        _cleanup_json_ cJSON *result = NULL;

        int r = call_daemon_raw(socket_path, "NextChunk", progress->parameters, -1, error, &reply);
        if (r < 0) /* it may be restarting */
                return progress->has_answered ? FOLLOW_TRY_AGAIN : r;
        r = call_unpack_reply(reply.json, error, &result);
        if (r < 0)
                return r;
        progress->has_answered = true;

        const cJSON *chunk = json_member(result, "chunk");
        if (!chunk)
                return r;
        r = offer(follow, progress, &reply, result, error, ret_retry);
        if (r < 0)
                return r;
        if (cJSON_IsTrue(json_member(result, "missed")))
                log_warning("chunks from before %s left the store before they were taken. Raise MaxUse to "
                            "outlast longer outages.",
                            member_local_time(chunk, "start").text);

        cJSON_DeleteItemFromObjectCaseSensitive(progress->parameters, "cursor");
        if (!json_add_text(progress->parameters, "cursor", json_member_text(chunk, "name")))
                return -ENOMEM;
        progress->marked[0] = 0;
        return save_cursor(progress, error) ?: 1;
}

/* From half of the full pause to all of it, so that a fleet does not come back in step. */
static int64_t pause_after(unsigned failures) {
        int64_t full_ns = MIN(FIRST_PAUSE_NS << MIN(failures - 1, 16U), MAX_PAUSE_NS);
        uint8_t chance = 0;

        (void) !getrandom(&chance, sizeof chance, GRND_NONBLOCK);
        return full_ns / 2 + full_ns / 2 * chance / UINT8_MAX;
}

static void pause_for(int64_t span_ns) {
        (void) nanosleep(
                &(struct timespec){ .tv_sec = span_ns / NS_PER_SEC, .tv_nsec = span_ns % NS_PER_SEC }, NULL);
}

int follow_run(const Follow *follow, const Invocation *invocation, Error *error) {
        _cleanup_(progress_deinit) Progress progress = { .cursor_path = follow->cursor_path,
                                                         .parameters = cJSON_CreateObject() };
        const char *since = json_member_text(invocation->job_parameters, "since");
        bool once = json_member(invocation->own_parameters, "once");

        if (!json_add_text(progress.parameters, "follower", follow->name) ||
            (since && !json_add_text(progress.parameters, "since", since)))
                return -ENOMEM;

        int r = load_cursor(&progress, error);
        while (r >= 0 || r == FOLLOW_TRY_AGAIN) {
                FollowRetry retry = { 0 };
                r = take_next(follow, invocation->socket_path, &progress, error, &retry);
                progress.failures = r != FOLLOW_TRY_AGAIN ? 0
                                    : retry.has_advanced  ? 1
                                                          : progress.failures + 1;
                if (once && (r == 0 || progress.failures == MAX_FAILURES_ONCE))
                        return r;
                if (r == 0)
                        pause_for(IDLE_PAUSE_NS);
                if (r == FOLLOW_TRY_AGAIN) {
                        int64_t pause_ns = pause_after(progress.failures);
                        pause_ns = MAX(pause_ns, MIN(retry.pause_ns, MAX_ASKED_PAUSE_NS));
                        log_warning("%s Trying again in %s.", error->message, format_span(pause_ns).text);
                        error->message[0] = 0;
                        pause_for(pause_ns);
                }
        }
        return r;
}
