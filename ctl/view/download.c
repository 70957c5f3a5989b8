#include "ctl/view/download.h"

#include <ctype.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "common/base/time-format.h"
#include "common/base/time-parse.h"
#include "convert/write/formats/formats.h"
#include "ctl/view/about.h"
#include "ctl/view/run.h"

/* Room is left for "-change" and the suffix. */
#define MAX_PART_BYTES 48
#define MAX_STEM_BYTES 170
#define MAX_KEPT_DOWNLOADS 16

typedef struct Download {
        WebStream stream;
        Run run;
        int pipe_fd;
        char file_name[sizeof((WebReply){ 0 }).file_name];
} Download;

/* A file has no place for its warnings, and its headers are gone by the time they are known. So they wait
 * here, oldest first and by the file's name, for the page to ask. */
static cJSON *kept_warnings;
static pthread_mutex_t kept_warnings_lock = PTHREAD_MUTEX_INITIALIZER;

static int keep_warnings(const Download *download) {
        _cleanup_json_ cJSON *reply = cJSON_CreateObject();
        cJSON *warnings = cJSON_AddArrayToObject(reply, "result");
        if (!warnings || !child_add_messages(&download->run.child, true, warnings))
                return -ENOMEM;

        pthread_mutex_lock(&kept_warnings_lock);
        kept_warnings = kept_warnings ?: cJSON_CreateObject();
        cJSON_DeleteItemFromObjectCaseSensitive(kept_warnings, download->file_name);
        if (cJSON_GetArraySize(kept_warnings) == MAX_KEPT_DOWNLOADS)
                cJSON_DeleteItemFromArray(kept_warnings, 0);
        if (cJSON_AddItemToObject(kept_warnings, download->file_name, reply))
                reply = NULL;
        pthread_mutex_unlock(&kept_warnings_lock);
        return reply ? -ENOMEM : 0;
}

WebReply download_serve_warnings(const WebRequest *request) {
        pthread_mutex_lock(&kept_warnings_lock);
        const cJSON *reply =
                cJSON_GetObjectItemCaseSensitive(kept_warnings, web_request_argument(request, "file") ?: "");
        _cleanup_free_ char *text = reply ? cJSON_PrintUnformatted(reply) : NULL;
        pthread_mutex_unlock(&kept_warnings_lock);

        return text ? web_reply_with_text(200, JSON_TYPE, text)
                    : web_reply_with_text(404, "text/plain", "No recent download has that name.\n");
}

static void download_free(Download *download) {
        run_deinit(&download->run);
        closep(&download->pipe_fd);
        free(download);
}
DEFINE_CLEANUP(Download *, download_free)

static void free_stream(WebStream *stream) {
        download_free((Download *) stream);
}

static ssize_t read_stream(WebStream *stream, char *data, size_t size) {
        Download *download = (Download *) stream;

        int r = run_wait(&download->run, download->pipe_fd);
        if (r < 0)
                return r;
        ssize_t length = read(download->pipe_fd, data, size);
        if (length != 0)
                return length;

        r = run_finish(&download->run);
        child_repeat_messages(&download->run.child, r == 0);
        return r ?: keep_warnings(download);
}

/* Only what is harmless in a file's name and in a header. */
static void append_part(Buffer *name, const char *text) {
        bool is_parted = true;

        for (size_t kept = 0; *text && kept < MAX_PART_BYTES; text++) {
                if (!isalnum((unsigned char) *text) && (is_parted || !strchr("._", *text))) {
                        is_parted = true;
                        continue;
                }
                buffer_printf(name, "%s%c", is_parted && name->size > 0 ? "-" : "", *text);
                is_parted = false;
                kept++;
        }
}

/* 2026-12-25T03:10:00.250Z becomes 20261225T031000.250Z. */
static void append_bound(Buffer *name, const char *word, const char *text) {
        ShortText compact = { 0 };
        int64_t time_ns;

        if (!text)
                return;
        append_part(name, word);
        if (text[0] == '+' || parse_time(text, clock_now_ns(CLOCK_REALTIME), &time_ns) < 0) {
                append_part(name, text);
                return;
        }

        ShortText moment = format_moment(time_ns);
        for (size_t from = 0, to = 0; moment.text[from]; from++)
                if (!strchr("-:", moment.text[from]))
                        compact.text[to++] = moment.text[from];
        append_part(name, compact.text);
}

/* The host or file, the window, what narrows it, and the format. */
static int make_name(const View *view, const WebRequest *request, bool is_change, const OutputFormat *format,
                     WebReply *reply) {
        static const char *const narrowing[] = { "pin", "only", "comm",   "unit",  "container", "host", "pid",
                                                 "tid", "time", "memory", "event", "weight",    "focus" };
        _cleanup_(buffer_deinit) Buffer source = { 0 }, name = { 0 };
        const char *last = web_request_argument(request, "last"),
                   *until = web_request_argument(request, "until");

        about_append_name(view, &source);
        append_part(&name, buffer_text(&source) ?: "");
        append_bound(&name, "", web_request_argument(request, "since"));
        append_part(&name, last ?: "");
        append_bound(&name, "to",
                     until
                             ?: last && view_shows_daemon(view)
                                ? format_moment(clock_now_ns(CLOCK_REALTIME) / NS_PER_SEC * NS_PER_SEC).text
                                : NULL);
        ARRAY_FOREACH(argument, &request->arguments)
                FOREACH_ARRAY(flag, narrowing, ELEMENTSOF(narrowing))
                        if (streq(argument->name, *flag))
                                append_part(&name, argument->value);
        if (!buffer_text(&name))
                return -ENOMEM;

        (void) snprintf(reply->file_name, sizeof reply->file_name, "%.*s%s%s", MAX_STEM_BYTES,
                        name.size > 0 ? buffer_text(&name) : "profile", is_change ? "-change" : "",
                        format ? format->suffixes[0] : "");
        return 0;
}

/* Returns once there is something to send, so that a failure before that can have a reply of its own. */
static int start(Download *download, Question question) {
        int ends[2], waiting_bytes = 0;

        if (pipe2(ends, O_CLOEXEC) < 0)
                return negative_errno();
        download->pipe_fd = ends[0];
        int r = run_start(&download->run, question, ends[1]);
        closep(&ends[1]);
        r = r ?: run_wait(&download->run, download->pipe_fd);
        if (r < 0)
                return r;
        return ioctl(download->pipe_fd, FIONREAD, &waiting_bytes) == 0 && waiting_bytes > 0
                       ? 0
                       : run_finish(&download->run);
}

WebReply download_serve(const View *view, const WebRequest *request, bool is_change) {
        _cleanup_(download_freep) Download *download = malloc(sizeof *download);
        const char *asked = web_request_argument(request, "format");
        const char *format = asked ?: is_change ? "svg" : output_format_default()->name;
        const char *verb = is_change ? "diff" : view_shows_daemon(view) ? "export" : "convert";
        Question question = is_change ? ASK_CHANGE_PROFILE : ASK_PROFILE;
        WebReply reply = { .status = 200, .content_type = "application/octet-stream", .fd = -1 };
        if (!download)
                return reply;

        *download = (Download){ { read_stream, free_stream }, RUN_INIT(view, request), -1 };
        Run *run = &download->run;
        int r = make_name(view, request, is_change, output_format_by_name(format), &reply)
                        ?: view_command_init(&run->command, view, (const char *const[]){ verb, asked ? NULL : "--format", format, NULL },
                                             question, request, reply.file_name, &run->error)
                        ?: start(download, question);
        if (r < 0)
                return run_reply_with_failure(run, r);
        memcpy(download->file_name, reply.file_name, sizeof download->file_name);
        reply.stream = &TAKE_PTR(download)->stream;
        return reply;
}
