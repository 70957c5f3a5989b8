/* nettraced-convert: one export or report for the daemon, with no privileges and only descriptors. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "build-config.h"
#include "common/base/log.h"
#include "common/varlink/names.h"
#include "convert/job/daemon-job.h"
#include "convert/sandbox.h"

#define EXIT_USAGE 2
#define PURPOSE                                                                                        \
        "nettraced starts this program for each export and report, so that traces are parsed without " \
        "privileges.\nIt is not run by hand. To convert a file, run: tracectl convert FILE"

int main(int argc, char **argv) {
        struct stat status;
        Error error = { 0 };

        /* Other processes of the same unprivileged user must not read the traces in its memory. */
        (void) prctl(PR_SET_DUMPABLE, 0);
        (void) signal(SIGPIPE, SIG_IGN);

        if (argc == 2 && (streq(argv[1], "--help") || streq(argv[1], "--version")))
                return puts(streq(argv[1], "--help") ? PURPOSE : "nettraced-convert " PROJECT_VERSION) < 0;
        if (argc > 1 || fstat(JOB_SOCKET_FD, &status) < 0 || !S_ISSOCK(status.st_mode)) {
                log_error(PURPOSE);
                return EXIT_USAGE;
        }

        static Watcher watcher;
        int r = sandbox_enter();
        if (r < 0)
                r = error_set(
                        &error, r,
                        "cannot filter its system calls: %m. It needs a kernel with CONFIG_SECCOMP_FILTER.");
        else
                r = watcher_start(&watcher, JOB_SOCKET_FD);
        if (r >= 0)
                r = daemon_job_run(&watcher, &error);
        if (r < 0)
                log_error("%s", error_text(&error, r));
        return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
