#include "convert/lttng/child.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* Damage can make babeltrace2 allocate an array of any length. */
#define MAX_DATA_BYTES GIB

/* In memory that the child shares. */
typedef struct Outcome {
        int code;
        Error error;
} Outcome;

static void limit_child(void) {
        struct rlimit files;

        (void) prctl(PR_SET_PDEATHSIG, SIGKILL);
        (void) prctl(PR_SET_DUMPABLE, 0);
#ifndef __SANITIZE_ADDRESS__
        (void) setrlimit(RLIMIT_DATA,
                         &(struct rlimit){ .rlim_cur = MAX_DATA_BYTES, .rlim_max = MAX_DATA_BYTES });
#endif
        /* All streams are open at once. */
        if (getrlimit(RLIMIT_NOFILE, &files) == 0)
                (void) setrlimit(RLIMIT_NOFILE,
                                 &(struct rlimit){ .rlim_cur = files.rlim_max, .rlim_max = files.rlim_max });

        /* What babeltrace2 prints as it aborts is of no use to the user. */
        _cleanup_close_ int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
        (void) dup2(null_fd, STDOUT_FILENO);
        (void) dup2(null_fd, STDERR_FILENO);
}

static int cannot_start(Error *error) {
        return error_set(error, errno, "holds LTTng events, but their reader cannot be started: %m");
}

static int run_child(const Reading *reading, unsigned max_seconds, Outcome *outcome, Error *error) {
        int status;
        (void) signal(SIGCHLD, SIG_DFL);
        pid_t child = fork();

        if (child == 0) {
                limit_child();
                alarm(max_seconds);
                outcome->code = graph_read(reading, &outcome->error);
                _exit(EXIT_SUCCESS);
        }
        if (child < 0 || waitpid(child, &status, 0) < 0)
                return cannot_start(error);
        if (status == 0)
                return outcome->code >= 0 ? 0
                                          : error_set(error, outcome->code, "%.*s", ERROR_MESSAGE_BYTES - 1,
                                                      error_text(&outcome->error, outcome->code));

        int killer = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        if (killer == SIGALRM)
                return -ETIME;
        return error_set(error, -EBADMSG, "babeltrace2 %s",
                         killer == SIGPROF ? "makes no progress on it" : "crashes on it");
}

int child_read(const Reading *reading, unsigned max_seconds, Error *error) {
        Outcome *outcome =
                mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (outcome == MAP_FAILED)
                return cannot_start(error);

        int r = run_child(reading, max_seconds, outcome, error);
        (void) munmap(outcome, sizeof *outcome);
        return r;
}
