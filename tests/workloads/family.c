/* Spends the time of a request in each of five relatives, one after another: a thread and a child that
 * are there from the start, and a thread, a child and a grandchild that are made for the request. */

#include <pthread.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

typedef void Work(uint64_t cpu_ns);

/* The two ends of the line to a relative that waits for work. */
typedef struct Line {
        int caller_fd;
        int worker_fd;
} Line;

PROFILED static void in_old_thread(uint64_t cpu_ns) {
        spin(cpu_ns);
}

PROFILED static void in_old_child(uint64_t cpu_ns) {
        spin(cpu_ns);
}

PROFILED static void *in_new_thread(void *cpu_ns) {
        spin(*(const uint64_t *) cpu_ns);
        return NULL;
}

PROFILED static void in_grandchild(uint64_t cpu_ns) {
        spin(cpu_ns);
}

static void require(bool condition) {
        if (!condition)
                abort();
}

static void run_in_child(Work *work, uint64_t cpu_ns) {
        pid_t child = fork();

        if (child == 0) {
                work(cpu_ns);
                _exit(0);
        }
        require(child > 0 && waitpid(child, NULL, 0) == child);
}

PROFILED static void in_new_child(uint64_t cpu_ns) {
        spin(cpu_ns);
        run_in_child(in_grandchild, cpu_ns);
}

static Line open_line(void) {
        int fds[2];

        require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds) == 0);
        return (Line){ .caller_fd = fds[0], .worker_fd = fds[1] };
}

static void serve(const Line *line, Work *work) {
        uint64_t cpu_ns = 0;

        while (read(line->worker_fd, &cpu_ns, sizeof cpu_ns) > 0) {
                work(cpu_ns);
                require(write(line->worker_fd, &cpu_ns, sizeof cpu_ns) > 0);
        }
}

static void *serve_in_thread(void *line) {
        serve(line, in_old_thread);
        return NULL;
}

static void call(const Line *line, uint64_t cpu_ns) {
        require(write(line->caller_fd, &cpu_ns, sizeof cpu_ns) > 0);
        require(read(line->caller_fd, &cpu_ns, sizeof cpu_ns) > 0);
}

int main(void) {
        Line to_child = open_line();
        pid_t old_child = fork();

        require(old_child >= 0);
        if (old_child == 0) {
                close(to_child.caller_fd);
                serve(&to_child, in_old_child);
                _exit(0);
        }

        Line to_thread = open_line();
        pthread_t old_thread = 0;
        require(pthread_create(&old_thread, NULL, serve_in_thread, &to_thread) == 0);

        uint64_t cpu_ns = 0;
        while (await_request(&cpu_ns)) {
                pthread_t new_thread = 0;

                call(&to_thread, cpu_ns);
                call(&to_child, cpu_ns);
                require(pthread_create(&new_thread, NULL, in_new_thread, &cpu_ns) == 0);
                require(pthread_join(new_thread, NULL) == 0);
                run_in_child(in_new_child, cpu_ns);
        }

        close(to_thread.caller_fd);
        close(to_child.caller_fd);
        require(pthread_join(old_thread, NULL) == 0);
        require(waitpid(old_child, NULL, 0) == old_child);
        return 0;
}
