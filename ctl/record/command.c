#include "ctl/record/command.h"

#include <sys/socket.h>
#include <sys/wait.h>

#define EXIT_CANNOT_RUN 127

static sigset_t awaited_signals(void) {
        static const int numbers[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM };
        sigset_t set;

        sigemptyset(&set);
        FOREACH_ARRAY(number, numbers, ELEMENTSOF(numbers))
                sigaddset(&set, *number);
        return set;
}

void command_block_signals(sigset_t *ret_before) {
        sigset_t set = awaited_signals();
        sigaddset(&set, SIGPIPE);
        sigprocmask(SIG_BLOCK, &set, ret_before);
        /* If it is ignored, as a parent can leave it, children vanish without a status. */
        (void) signal(SIGCHLD, SIG_DFL);
}

static _Noreturn void become_command(char **argv, int fd, const sigset_t *signal_mask, bool stdout_is_taken) {
        char byte;

        if (read(fd, &byte, 1) == 1) {
                if (stdout_is_taken)
                        (void) dup2(STDERR_FILENO, STDOUT_FILENO);
                sigprocmask(SIG_SETMASK, signal_mask, NULL);
                execvp(argv[0], argv);
                int code = errno;
                (void) send(fd, &code, sizeof code, MSG_NOSIGNAL);
        }
        _exit(EXIT_CANNOT_RUN);
}

int command_fork(char **argv, const sigset_t *signal_mask, bool stdout_is_taken, Error *error, Command *ret) {
        int fds[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0)
                return error_set(error, errno, "cannot start %s: %m.", argv[0]);

        _cleanup_close_ int own_fd = fds[0], child_fd = fds[1];
        pid_t pid = fork();
        if (pid < 0)
                return error_set(error, errno, "cannot start %s: %m.", argv[0]);
        if (pid == 0) {
                closep(&own_fd);
                become_command(argv, child_fd, signal_mask, stdout_is_taken);
        }
        *ret = (Command){ .argv = argv, .pid = pid, .fd = TAKE_FD(own_fd) };
        return 0;
}

static int wait_for_end(Command *command) {
        sigset_t set = awaited_signals();
        int status = 0;

        while (waitpid(command->pid, &status, WNOHANG) == 0) {
                /* What the terminal sends has reached the command already. */
                siginfo_t info;
                if (sigwaitinfo(&set, &info) > 0 && info.si_signo != SIGCHLD && info.si_code != SI_KERNEL)
                        (void) kill(command->pid, info.si_signo);
        }
        command->pid = 0;
        return status;
}

int command_run(Command *command, Error *error, int *ret_status) {
        int code = 0;

        (void) send(command->fd, "", 1, MSG_NOSIGNAL);
        bool failed = TEMP_FAILURE_RETRY(read(command->fd, &code, sizeof code)) == sizeof code;
        int status = wait_for_end(command);
        if (failed)
                return error_set(error, code, "cannot run %s: %m. %s", command->argv[0],
                                 code == ENOENT ? "Check its name and $PATH."
                                                : "Check that it is an executable program.");
        *ret_status = status;
        return 0;
}

void command_deinit(Command *command) {
        closep(&command->fd);
        if (command->pid > 0)
                (void) TEMP_FAILURE_RETRY(waitpid(command->pid, NULL, 0));
}
