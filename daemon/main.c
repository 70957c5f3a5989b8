/* nettraced: reads the command line and the config, and runs the daemon. */

#include <getopt.h>
#include <stdio.h>

#include "build-config.h"
#include "common/base/log.h"
#include "common/varlink/names.h"
#include "daemon/base/journal.h"
#include "daemon/daemon.h"

#define EXIT_USAGE 2

typedef struct Arguments {
        const char *socket_path, *store_path;
        Config config;
} Arguments;

static const char help[] =
        "Usage: nettraced [--config FILE] [--socket PATH] [--store DIR] [-o Key=Value]...\n"
        "\n"
        "Samples processes all the time, and keeps the history for `tracectl export`.\n"
        "It runs in the foreground, with or without systemd.\n"
        "\n"
        "  --config FILE   the settings, with the drop-ins in FILE.d (default " DEFAULT_CONFIG_PATH ")\n"
        "  --socket PATH   the control socket (default " DEFAULT_SOCKET_PATH ")\n"
        "  --store DIR     the history (default " DEFAULT_STORE_PATH ")\n"
        "  -o Key=Value    overrides a setting. nettraced.conf(5) has them all; the usual ones are:\n"
        "                    Autostart=yes|no        record from the start (yes)\n"
        "                    Frequency=HZ            samples a second on each CPU (99)\n"
        "                    Backend=auto|bpf|perf   how to sample (auto)\n"
        "                    MaxUse=SIZE             the store's limit (10% of its disk, at most 4G)\n"
        "                  and the scope, which is the whole host if all four are empty:\n"
        "                    Pids=PID...             these processes and their descendants\n"
        "                    Units=NAME...           these systemd units\n"
        "                    Cgroups=PATH...         these cgroups and all below them\n"
        "                    Containers=ID...        the containers whose ids start so\n"
        "  -h, --help      this text\n"
        "  --version       the version\n"
        "\n"
        "Example:\n"
        "  sudo nettraced --socket /tmp/demo/control --store /tmp/demo/store -o Pids=4242\n";

static void arguments_deinit(Arguments *arguments) {
        ARRAY_DEINIT(&arguments->config.overrides);
}

/* Returns 1 to go on, and 0 if all is done. */
static int parse_arguments(int argc, char **argv, Arguments *arguments, Error *error) {
        static const struct option options[] = {
                { "config", required_argument, NULL, 'c' }, { "socket", required_argument, NULL, 's' },
                { "store", required_argument, NULL, 'd' },  { "help", no_argument, NULL, 'h' },
                { "version", no_argument, NULL, 'V' },      { 0 },
        };

        for (int option; (option = getopt_long(argc, argv, ":ho:", options, NULL)) >= 0;) {
                switch (option) {
                case 'c':
                        arguments->config.path = optarg;
                        break;
                case 's':
                        arguments->socket_path = optarg;
                        break;
                case 'd':
                        arguments->store_path = optarg;
                        break;
                case 'o':
                        if (ARRAY_APPEND(&arguments->config.overrides, optarg) < 0)
                                return -ENOMEM;
                        break;
                case 'h':
                        (void) fputs(help, stdout);
                        return 0;
                case 'V':
                        (void) puts("nettraced " PROJECT_VERSION);
                        return 0;
                default:
                        return error_set(error, -EINVAL, "%s %s. See `nettraced --help`.", argv[optind - 1],
                                         option == ':' ? "needs a value" : "is not an option");
                }
        }
        if (optind < argc)
                return error_set(error, -EINVAL,
                                 "\"%s\" is not an option; verbs belong to tracectl. See `nettraced --help`.",
                                 argv[optind]);
        return 1;
}

static int fail(const Error *error, int code, int exit_status) {
        log_error("%s", error_text(error, code));
        return exit_status;
}

int main(int argc, char **argv) {
        _cleanup_(arguments_deinit) Arguments arguments = { .socket_path = DEFAULT_SOCKET_PATH,
                                                            .store_path = DEFAULT_STORE_PATH };
        Error error = { 0 };

        journal_take_over_log();
        int r = parse_arguments(argc, argv, &arguments, &error);
        if (r <= 0)
                return r < 0 ? fail(&error, r, EXIT_USAGE) : EXIT_SUCCESS;

        r = daemon_run(&arguments.config, arguments.socket_path, arguments.store_path, &error);
        return r < 0 ? fail(&error, r, r == -EDOM ? EXIT_USAGE : EXIT_FAILURE) : EXIT_SUCCESS;
}
