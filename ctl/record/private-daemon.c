#include "ctl/record/private-daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/paths.h"
#include "common/base/programs.h"
#include "common/varlink/client.h"
#include "common/varlink/names.h"

/* Reached only by a hang. */
#define START_TIMEOUT_NS (60 * NS_PER_SEC)
#define POLL_INTERVAL_US 2000
/* The socket's path, which lies in the folder, must fit sockaddr_un. */
#define MAX_TMPDIR_BYTES 70
#define MAX_LOG_BYTES MIB
/* The end of the log says why it ended, and must fit an Error. */
#define LOG_TAIL_BYTES ((size_t) 1500)
#define EXIT_CANNOT_RUN 127

static int make_folder(PrivateDaemon *daemon, Error *error) {
        const char *parent = getenv("TMPDIR");
        if (!parent || parent[0] != '/' || strlen(parent) > MAX_TMPDIR_BYTES)
                parent = P_tmpdir;

        _cleanup_free_ char *folder = path_join(parent, "tracectl-XXXXXX");
        if (!folder)
                return -ENOMEM;
        if (!mkdtemp(folder))
                return error_set(error, errno,
                                 "cannot make a folder in %s: %m. Set $TMPDIR to one that is writable.",
                                 parent);

        daemon->folder = TAKE_PTR(folder);
        daemon->socket_path = path_join(daemon->folder, "control");
        daemon->store_path = path_join(daemon->folder, "store");
        daemon->log_path = path_join(daemon->folder, "log");
        return daemon->socket_path && daemon->store_path && daemon->log_path ? 0 : -ENOMEM;
}

static _Noreturn void become_daemon(const PrivateDaemon *daemon, const char *program,
                                    const char *backend_option, pid_t parent) {
        static const char *const service_variables[] = { "NOTIFY_SOCKET", "LISTEN_FDS", "LISTEN_PID",
                                                         "WATCHDOG_USEC" };
        sigset_t none;
        int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
        int log_fd = open(daemon->log_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

        /* In a group of its own, it outlasts the Ctrl-C that ends the command. */
        sigemptyset(&none);
        if (null_fd < 0 || log_fd < 0 || dup2(null_fd, STDIN_FILENO) < 0 || dup2(log_fd, STDOUT_FILENO) < 0 ||
            dup2(log_fd, STDERR_FILENO) < 0 || setpgid(0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 ||
            getppid() != parent || sigprocmask(SIG_SETMASK, &none, NULL) < 0)
                _exit(EXIT_CANNOT_RUN);

        FOREACH_ARRAY(name, service_variables, ELEMENTSOF(service_variables))
                (void) unsetenv(*name);
        /* It ends with its command, so names matter more than what a crash would cost. */
        execl(program, program, "--config", "/dev/null", "--socket", daemon->socket_path, "--store",
              daemon->store_path, "-o", "Autostart=no", "-o", "MaxCPU=100%", "-o", "MaxDelaySec=8", "-o",
              backend_option, NULL);
        perror(program);
        _exit(EXIT_CANNOT_RUN);
}

static int explain_end(const PrivateDaemon *daemon, int status, Error *error) {
        _cleanup_free_ char *log = NULL;
        (void) read_text_file(AT_FDCWD, daemon->log_path, MAX_LOG_BYTES, &log);

        size_t length = log ? strlen(log) : 0;
        if (length > 0 && log[length - 1] == '\n')
                log[--length] = 0;
        return error_set(error, -ECHILD, "the recorder %s %d%s%s",
                         WIFSIGNALED(status) ? "was killed by signal" : "exited with status",
                         WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status),
                         length > 0 ? ". It said:\n" : ".",
                         length > 0 ? log + length - MIN(length, LOG_TAIL_BYTES) : "");
}

static bool answers(const PrivateDaemon *daemon) {
        _cleanup_(varlink_message_deinit) VarlinkMessage reply = { 0 };
        _cleanup_(varlink_channel_deinit) VarlinkChannel channel;
        return varlink_connect(daemon->socket_path, &channel) >= 0 &&
               varlink_call(&channel, VARLINK_SERVICE_INTERFACE ".GetInfo", NULL, -1, &reply) >= 0;
}

static int wait_until_ready(PrivateDaemon *daemon, Error *error) {
        int64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + START_TIMEOUT_NS;

        while (!answers(daemon)) {
                int status;
                if (waitpid(daemon->pid, &status, WNOHANG) > 0) {
                        daemon->pid = 0;
                        return explain_end(daemon, status, error);
                }
                if (clock_now_ns(CLOCK_MONOTONIC) > deadline_ns)
                        return error_set(error, -ETIMEDOUT,
                                         "the recorder did not start within a minute. Try again.");
                usleep(POLL_INTERVAL_US);
        }
        return 0;
}

int private_daemon_start(PrivateDaemon *daemon, const char *backend, Error *error) {
        _cleanup_free_ char *program = NULL;
        char backend_option[32];
        pid_t parent = getpid();

        int r = find_program("nettraced", error, &program);
        if (r < 0)
                return r;
        r = make_folder(daemon, error);
        if (r < 0)
                return r;
        (void) snprintf(backend_option, sizeof backend_option, "Backend=%s", backend);

        pid_t pid = fork();
        if (pid < 0)
                return error_set(error, errno, "cannot start %s: %m.", program);
        if (pid == 0)
                become_daemon(daemon, program, backend_option, parent);
        daemon->pid = pid;
        return wait_until_ready(daemon, error);
}

/* Returns its wait status. */
static int end_process(PrivateDaemon *daemon, int signal_number) {
        int status = 0;
        if (daemon->pid > 0) {
                (void) kill(daemon->pid, signal_number);
                (void) TEMP_FAILURE_RETRY(waitpid(daemon->pid, &status, 0));
        }
        daemon->pid = 0;
        return status;
}

int private_daemon_stop(PrivateDaemon *daemon, Error *error) {
        int status = end_process(daemon, SIGTERM);
        return status == 0 ? 0 : explain_end(daemon, status, error);
}

void private_daemon_deinit(PrivateDaemon *daemon) {
        (void) end_process(daemon, SIGKILL);
        if (daemon->folder)
                remove_folder_tree(daemon->folder);
        free(daemon->folder);
        free(daemon->socket_path);
        free(daemon->store_path);
        free(daemon->log_path);
        *daemon = (PrivateDaemon){ 0 };
}
