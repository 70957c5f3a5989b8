#include "daemon/control/converter.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "common/base/io.h"
#include "common/base/programs.h"
#include "common/varlink/client.h"
#include "common/varlink/names.h"

#define CONVERTER_NAME "nettraced-convert"
#define NOBODY 65534
#define CONVERTER_NICE 10
#define SOCKET_VARIABLE "NETTRACED_CONVERT_SOCKET"
#define PROGRAM_FD (JOB_SOCKET_FD + 1)
#define EXIT_CANNOT_RUN 127

/* Raw system calls: the C library's would try to reach threads that the child does not have. */
static bool drop_privileges(void) {
        struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
        struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

        /* This needs CAP_SETPCAP. Without it, no_new_privs alone keeps capabilities from coming back. */
        for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) >= 0; capability++)
                ;
        if (geteuid() == 0 &&
            (syscall(SYS_setgroups, 0, NULL) < 0 || syscall(SYS_setresgid, NOBODY, NOBODY, NOBODY) < 0 ||
             syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY) < 0))
                return false;
        return syscall(SYS_capset, &header, none) >= 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) >= 0;
}

static bool arrange_descriptors(int socket_fd, int program_fd) {
        int socket_copy = fcntl(socket_fd, F_DUPFD, PROGRAM_FD + 1),
            program_copy = fcntl(program_fd, F_DUPFD, PROGRAM_FD + 1);
        int null_fd = open("/dev/null", O_RDWR);

        return null_fd >= 0 && dup2(null_fd, STDIN_FILENO) >= 0 && dup2(null_fd, STDOUT_FILENO) >= 0 &&
               dup2(socket_copy, JOB_SOCKET_FD) >= 0 && dup3(program_copy, PROGRAM_FD, O_CLOEXEC) >= 0 &&
               syscall(SYS_close_range, PROGRAM_FD + 1, ~0U, 0) >= 0;
}

static _Noreturn void become_converter(int socket_fd, int program_fd) {
        char *arguments[] = { CONVERTER_NAME, NULL };
        sigset_t none;

        sigemptyset(&none);
        (void) setpriority(PRIO_PROCESS, 0, CONVERTER_NICE);
        volunteer_for_oom();
        if (arrange_descriptors(socket_fd, program_fd) && chdir("/") >= 0 && drop_privileges() &&
            prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) >= 0 && sigprocmask(SIG_SETMASK, &none, NULL) >= 0)
                fexecve(PROGRAM_FD, arguments, environ);
        _exit(EXIT_CANNOT_RUN);
}

static int spawn(int socket_fd, Error *error, pid_t *ret_pid) {
        _cleanup_free_ char *path = NULL;
        int r = find_program(CONVERTER_NAME, error, &path);
        if (r < 0)
                return r;

        /* Opened first, since a build tree may lie where the unprivileged user can't go. */
        _cleanup_close_ int program_fd = open(path, O_PATH | O_CLOEXEC);
        pid_t pid = program_fd < 0 ? -1 : fork();
        if (pid < 0)
                return error_set(error, errno, "cannot start %s: %m. Try again when the host is less loaded.",
                                 path);
        if (pid == 0)
                become_converter(socket_fd, program_fd);
        *ret_pid = pid;
        return 0;
}

static int connect_to_unit(const char *path, Error *error) {
        struct sockaddr_un address;
        _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

        int r = fd < 0 ? negative_errno() : varlink_socket_address(path, &address);
        if (r >= 0 && connect(fd, (const struct sockaddr *) &address, sizeof address) < 0)
                r = negative_errno();
        if (r < 0)
                return error_set(error, r,
                                 "cannot reach the converter at %s: %m. Run `sudo systemctl restart "
                                 "nettraced-convert.socket`.",
                                 path);
        return TAKE_FD(fd);
}

int converter_start(Error *error, pid_t *ret_pid) {
        const char *path = getenv(SOCKET_VARIABLE);
        if (path) {
                *ret_pid = 0;
                return connect_to_unit(path, error);
        }

        int pair[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
                return negative_errno();

        _cleanup_close_ int ours = pair[0], theirs = pair[1];
        int r = fcntl(ours, F_SETFL, O_NONBLOCK) < 0 ? negative_errno() : spawn(theirs, error, ret_pid);
        return r < 0 ? r : TAKE_FD(ours);
}
