#include "ctl/view/run.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "common/base/io.h"
#include "ctl/cli/command-line.h"

/* A job may take long. But a daemon that works tells its status at once, even then. */
#define CHECK_DAEMON_AFTER_MS 2000
#define STATUS_TIMEOUT_MS 8000

/* The child has failed, and its exit code and last message tell how. */
#define ERROR_OF_CHILD (-EREMOTE)

typedef struct Failure {
        const char *kind;
        unsigned status;
} Failure;

void run_deinit(Run *run) {
        child_deinit(&run->child);
        view_command_deinit(&run->command);
        if (run->turn_fd >= 0)
                (void) eventfd_write(TAKE_FD(run->turn_fd), 1);
}

static int wait_within(const Run *run, int fd, int timeout_ms) {
        struct pollfd watched[] = { { run->socket_fd, POLLRDHUP }, { fd, POLLIN } };

        int count = (int) TEMP_FAILURE_RETRY(poll(watched, ELEMENTSOF(watched), timeout_ms));
        if (count < 0)
                return negative_errno();
        return watched[0].revents ? -ECANCELED : count == 0 ? -ETIMEDOUT : 0;
}

/* It asks through a child as well, so that the wait can be cancelled. */
static int wait_for_status(Run *run) {
        _cleanup_(view_command_deinit) ViewCommand command = { 0 };
        _cleanup_(child_deinit) Child child = CHILD_NONE;
        _cleanup_close_ int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
        if (null_fd < 0)
                return negative_errno();

        return view_command_init(&command, run->view, (const char *const[]){ "status", NULL }, ASK_STATE,
                                 &(WebRequest){ 0 }, NULL, &run->error)
                       ?: child_start(&child, &command.words, null_fd)
                       ?: wait_within(run, child.pid_fd, STATUS_TIMEOUT_MS);
}

int run_wait(Run *run, int fd) {
        for (;;) {
                int r = wait_within(run, fd, view_shows_daemon(run->view) ? CHECK_DAEMON_AFTER_MS : -1);
                if (r != -ETIMEDOUT)
                        return r;

                r = wait_for_status(run);
                if (r == -ECANCELED)
                        return r;
                if (r == -ETIMEDOUT && wait_within(run, fd, 0) == -ETIMEDOUT)
                        return error_set(
                                &run->error, r,
                                "nettraced at %s has not answered for %d seconds. Its log may say why: "
                                "`journalctl -u nettraced`.",
                                run->view->invocation->socket_path, STATUS_TIMEOUT_MS / 1000);
        }
}

int run_start(Run *run, Question question, int output_fd) {
        int turns_fd = question == ASK_TIMELINE ? run->view->timeline_turns_fd : run->view->job_turns_fd;
        eventfd_t one;

        /* What reads no samples is cheap, and must not wait behind what does. */
        while (!(question & (ASK_STATE | ASK_PIN)) && run->turn_fd < 0) {
                int r = run_wait(run, turns_fd);
                if (r < 0)
                        return r;
                if (eventfd_read(turns_fd, &one) == 0)
                        run->turn_fd = turns_fd;
        }

        int r = child_start(&run->child, &run->command.words, output_fd);
        return r < 0 ? error_set(&run->error, r,
                                 "cannot start tracectl: %m. Try again when the host is less loaded.")
                     : 0;
}

int run_finish(Run *run) {
        int r = run_wait(run, run->child.pid_fd);
        if (r < 0)
                return r;

        int exit_code = child_reap(&run->child);
        if (exit_code < 0)
                return error_set(&run->error, exit_code,
                                 "the command was ended by a signal: %s. If memory ran out, select less.",
                                 sigdescr_np(WTERMSIG(run->child.wait_status)) ?: "unknown");
        if (exit_code > 0)
                return error_set(&run->error, ERROR_OF_CHILD, "the command failed with exit code %d.",
                                 exit_code);
        return 0;
}

static Failure failure_of(const Run *run, int code) {
        int exit_code = code == ERROR_OF_CHILD ? WEXITSTATUS(run->child.wait_status) : 0;

        if (code == ERROR_USAGE || exit_code == EXIT_USAGE)
                return (Failure){ "usage", 400 };
        if (exit_code == EXIT_EMPTY)
                return (Failure){ "empty", 404 };
        if (exit_code == EXIT_UNREACHABLE && view_shows_daemon(run->view))
                return (Failure){ "unreachable", 503 };
        return code == -ETIMEDOUT ? (Failure){ "timeout", 504 } : (Failure){ "failed", 500 };
}

/* What every reply has. Takes the child's last message out of the warnings, unless `ret_last` is NULL. */
static cJSON *describe(const Run *run, cJSON **ret_last) {
        _cleanup_json_ cJSON *json = cJSON_CreateObject();
        const Buffer *command = &run->command.text;

        bool built = json_add_text(json, "command",
                                   command->size > 0 && !command->failed ? (const char *) command->data : "");
        cJSON *warnings = cJSON_AddArrayToObject(json, "warnings");
        if (!built || !warnings || !child_add_messages(&run->child, false, warnings))
                return NULL;
        if (ret_last)
                *ret_last = cJSON_DetachItemFromArray(warnings, cJSON_GetArraySize(warnings) - 1);
        return view_inputs_warn_of_changes(&run->view->inputs, warnings) &&
                               view_inputs_warn_of_changes(&run->view->base_inputs, warnings)
                       ? TAKE_PTR(json)
                       : NULL;
}

WebReply run_reply_with_failure(const Run *run, int code) {
        if (code == -ECANCELED)
                return (WebReply){ .fd = -1 };

        _cleanup_json_ cJSON *last = NULL, *json = describe(run, code == ERROR_OF_CHILD ? &last : NULL);
        const char *cause = cJSON_GetStringValue(last) ?: error_text(&run->error, code);
        const char *hint = strstr(cause, HINT_LINE);
        _cleanup_free_ char *message = strndup(cause, hint ? (size_t) (hint - cause) : strlen(cause));
        cJSON *error = cJSON_AddObjectToObject(json, "error");
        Failure failure = failure_of(run, code);

        bool built = error && json_add_text(error, "kind", failure.kind) &&
                     json_add_text(error, "message", message) &&
                     json_add_text(error, "hint", hint ? hint + strlen(HINT_LINE) : NULL);
        _cleanup_free_ char *text = built ? cJSON_PrintUnformatted(json) : NULL;
        return web_reply_with_text(failure.status, JSON_TYPE, text);
}

/* The child writes its result straight into the reply: it may be tens of megabytes. */
static int write_reply(Run *run, Question question, int fd) {
        static const char opening[] = "{\"result\":";

        int r = write_all(fd, opening, strlen(opening)) ?: run_start(run, question, fd) ?: run_finish(run);
        if (r < 0)
                return r;

        _cleanup_json_ cJSON *json = describe(run, NULL);
        _cleanup_free_ char *rest = json ? cJSON_PrintUnformatted(json) : NULL;
        if (!rest)
                return -ENOMEM;
        rest[0] = ',';
        return lseek(fd, 0, SEEK_END) < 0 ? negative_errno() : write_all(fd, rest, strlen(rest));
}

WebReply run_for_json(const View *view, const char *const *opening, Question question,
                      const WebRequest *request) {
        _cleanup_(run_deinit) Run run = RUN_INIT(view, request);
        _cleanup_close_ int fd = memfd_create("reply", MFD_CLOEXEC);

        int r = fd < 0 ? negative_errno()
                       : view_command_init(&run.command, view, opening, question, request, NULL, &run.error);
        if (r >= 0 && (question & (ASK_STATE | ASK_PIN)) && !view_shows_daemon(view)) {
                buffer_clear(&run.command.text);
                r = error_set(&run.error, ERROR_USAGE,
                              "only the daemon has pins and a status, and this page shows files.");
        }
        if (r >= 0)
                r = write_reply(&run, question, fd);
        return r < 0 ? run_reply_with_failure(&run, r)
                     : (WebReply){ .status = 200, .content_type = JSON_TYPE, .fd = TAKE_FD(fd) };
}
