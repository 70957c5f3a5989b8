#include "ctl/view/child.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/programs.h"
#include "ctl/cli/command-line.h"

#define EXIT_CANNOT_RUN 127
#define MAX_MESSAGE_BYTES (4 * MIB)
#define NEXT_LINE "\n  "

/* `view` has threads, so only what is safe in a signal handler may be called here. */
static _Noreturn void become_child(pid_t parent, char **argv, int output_fd, int messages_fd) {
        int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
        sigset_t none;

        sigemptyset(&none);
        volunteer_for_oom();
        (void) signal(SIGPIPE, SIG_DFL);
        /* A Ctrl-C is for `view` to handle. /proc/self/exe is this version even after an upgrade. */
        if (dup2(null_fd, STDIN_FILENO) >= 0 && dup2(output_fd, STDOUT_FILENO) >= 0 &&
            dup2(messages_fd, STDERR_FILENO) >= 0 && setpgid(0, 0) >= 0 &&
            prctl(PR_SET_PDEATHSIG, SIGKILL) >= 0 && getppid() == parent &&
            sigprocmask(SIG_SETMASK, &none, NULL) >= 0)
                execv("/proc/self/exe", argv);
        _exit(EXIT_CANNOT_RUN);
}

int child_start(Child *child, const Buffer *words, int output_fd) {
        _cleanup_free_ char **argv = calloc(words->size + 1, sizeof *argv);
        pid_t parent = getpid();
        if (!argv)
                return -ENOMEM;

        for (size_t offset = 0, count = 0; offset < words->size; offset += strlen(argv[count++]) + 1)
                argv[count] = (char *) words->data + offset;
        child->messages_fd = memfd_create("messages", MFD_CLOEXEC);
        pid_t pid = child->messages_fd < 0 ? -1 : fork();
        if (pid < 0)
                return negative_errno();
        if (pid == 0)
                become_child(parent, argv, output_fd, child->messages_fd);

        child->pid = pid;
        child->pid_fd = (int) syscall(SYS_pidfd_open, pid, 0);
        return child->pid_fd < 0 ? negative_errno() : 0;
}

int child_reap(Child *child) {
        if (child->pid > 0 && TEMP_FAILURE_RETRY(waitpid(child->pid, &child->wait_status, 0)) < 0)
                child->wait_status = W_EXITCODE(EXIT_CANNOT_RUN, 0);
        child->pid = 0;
        return WIFEXITED(child->wait_status) ? WEXITSTATUS(child->wait_status) : -ECHILD;
}

/* Not its group: the reader of LTTng traces ends when it finds the child gone, and has files to remove. */
void child_deinit(Child *child) {
        if (child->pid > 0)
                (void) kill(child->pid, SIGKILL);
        (void) child_reap(child);
        closep(&child->pid_fd);
        closep(&child->messages_fd);
}

static char *read_messages(const Child *child, Buffer *all) {
        return lseek(child->messages_fd, 0, SEEK_SET) < 0 ||
                               read_all(child->messages_fd, MAX_MESSAGE_BYTES, all) < 0
                       ? NULL
                       : buffer_text(all);
}

/* The form is that of log_write_to_stderr(). Gives the text, valid as long as `*rest` is; NULL at the end. */
static const char *take_message(char **rest, bool *ret_is_warning) {
        char *start = *rest, *from = start, *to = start;
        if (!*start)
                return NULL;

        while (*from && (*from != '\n' || startswith(from, NEXT_LINE))) {
                *to++ = *from;
                from += *from == '\n' ? strlen(NEXT_LINE) : 1;
        }
        *rest = *from ? from + 1 : from;
        *to = 0;

        const char *warning = startswith(start, "tracectl: warning: ");
        *ret_is_warning = warning;
        return warning ?: startswith(start, "tracectl: ") ?: start;
}

void child_repeat_messages(const Child *child, bool only_warnings) {
        _cleanup_(buffer_deinit) Buffer all = { 0 };
        char *rest = read_messages(child, &all);
        bool is_warning;

        /* Its hints are already complete. */
        for (const char *text; rest && (text = take_message(&rest, &is_warning));)
                if (is_warning || !only_warnings)
                        log_write_to_stderr(&(LogEntry){ .priority = is_warning ? LOG_WARNING : LOG_ERR },
                                            text);
}

bool child_add_messages(const Child *child, bool only_warnings, cJSON *messages) {
        _cleanup_(buffer_deinit) Buffer all = { 0 };
        bool is_warning;

        if (child->messages_fd < 0)
                return true;
        char *rest = read_messages(child, &all);
        if (!rest)
                return json_add_text(messages, NULL,
                                     "its messages cannot be read. Run the command to see them.");

        for (const char *text; (text = take_message(&rest, &is_warning));)
                if (*text && (is_warning || !only_warnings) && !json_add_text(messages, NULL, text))
                        return false;
        return true;
}
