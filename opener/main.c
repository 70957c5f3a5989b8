/* nettraced-opener: holds the capabilities that the daemon must not have, and reads nothing that it opens. */
#include <stdio.h>
#include <sys/stat.h>

#include "build-config.h"
#include "common/base/log.h"
#include "opener/capabilities.h"
#include "opener/request.h"
#include "opener/serve.h"

#define EXIT_USAGE 2
#define PURPOSE                                                                                            \
        "This program opens perf events and .NET sockets for nettraced, which lacks the right to.\nIt is " \
        "not run by hand."
/* The last two are for a process's root folder, and for the addresses of BPF programs. */
#define NEEDED                                                                                   \
        (CAPABILITY(CAP_SYS_ADMIN) | CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_SYS_PTRACE) | \
         CAPABILITY(CAP_SYSLOG))

int main(int argc, char **argv) {
        struct stat status;

        if (argc == 2 && (streq(argv[1], "--help") || streq(argv[1], "--version")))
                return puts(streq(argv[1], "--help") ? PURPOSE : "nettraced-opener " PROJECT_VERSION) < 0;
        if (argc > 1 || fstat(OPENER_SOCKET_FD, &status) < 0 || !S_ISSOCK(status.st_mode)) {
                log_error(PURPOSE);
                return EXIT_USAGE;
        }

        int r = capabilities_drop(~NEEDED);
        if (r >= 0)
                r = opener_serve(OPENER_SOCKET_FD);
        if (r < 0)
                log_error("cannot serve nettraced: %s.", strerror(-r));
        return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
