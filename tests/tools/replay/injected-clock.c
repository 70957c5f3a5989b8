#include "tests/tools/replay/injected-clock.h"

#include <dirent.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <systemd/sd-event.h>

#include "tests/tools/replay/script.h"

/* Ahead of any host's own, so that no timer of the kernel's fires. */
#define FIRST_MONOTONIC_NS (10000 * NS_PER_DAY)
/* 2024-03-01 00:00:00 UTC */
#define FIRST_WALL_NS (INT64_C(1709251200) * NS_PER_SEC)
/* So that flushes fall at no round times. */
#define STRIDE_NS INT64_C(19999999)
#define LOOK_INTERVAL_US 1000

static _Atomic int64_t now_ns = FIRST_MONOTONIC_NS, offset_ns = FIRST_WALL_NS - FIRST_MONOTONIC_NS;
static int64_t goal_ns;
static void (*on_goal)(void);
static int step_timer_fd = -1;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
int clock_gettime(clockid_t clock, struct timespec *ret) {
        int64_t time_ns = 0;

        if (clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME)
                time_ns = now_ns + (clock == CLOCK_REALTIME ? offset_ns : 0);
        else if (clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID)
                return (int) syscall(SYS_clock_gettime, clock, ret);
        *ret = (struct timespec){ .tv_sec = time_ns / NS_PER_SEC, .tv_nsec = time_ns % NS_PER_SEC };
        return 0;
}

int nanosleep(const struct timespec *duration, struct timespec *rest) {
        if (gettid() != getpid())
                return (int) syscall(SYS_nanosleep, duration, rest);
        now_ns += duration->tv_sec * NS_PER_SEC + duration->tv_nsec;
        return 0;
}

int timerfd_settime(int fd, int flags, const struct itimerspec *timer, struct itimerspec *old) {
        if (flags & TFD_TIMER_CANCEL_ON_SET)
                step_timer_fd = fd;
        return (int) syscall(SYS_timerfd_settime, fd, flags, timer, old);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

void injected_clock_run(int64_t duration_ns, void (*on_passed)(void)) {
        goal_ns = now_ns + duration_ns;
        on_goal = on_passed;
}

void injected_clock_skip(int64_t duration_ns) {
        now_ns += duration_ns;
}

void injected_clock_step(int64_t by_ns) {
        offset_ns += by_ns;
        if (step_timer_fd < 0)
                return;

        /* A time in the past makes it readable, as a step would. */
        (void) timerfd_settime(step_timer_fd, TFD_TIMER_ABSTIME,
                               &(struct itimerspec){ .it_value.tv_nsec = 1 }, NULL);
        (void) poll(&(struct pollfd){ .fd = step_timer_fd, .events = POLLIN }, 1, -1);
}

int64_t injected_clock_offset_ns(void) {
        return offset_ns;
}

static bool is_at_work(const char *tid) {
        char path[PATH_MAX], line[256];

        (void) snprintf(path, sizeof path, "/proc/self/task/%s/stat", tid);
        FILE *file = fopen(path, "re");
        if (!file)
                return false;
        const char *name_end = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
        (void) fclose(file);
        return name_end && name_end[2] != 'S';
}

static bool other_threads_are_at_work(void) {
        DIR *tasks = opendir("/proc/self/task");
        bool found = false;

        if (!tasks)
                abort();
        for (const struct dirent *task; !found && (task = readdir(tasks));)
                found = task->d_name[0] != '.' && strtol(task->d_name, NULL, 10) != getpid() &&
                        is_at_work(task->d_name);
        closedir(tasks);
        return found;
}

static int run_one_source(sd_event *event, uint64_t timeout_us) {
        int r = sd_event_prepare(event) ?: sd_event_wait(event, timeout_us);
        return r > 0 ? sd_event_dispatch(event) : r;
}

/* sd-event reads the clock at each turn, and then runs the timers that are due. */
int sd_event_run(sd_event *event, uint64_t usec) {
        script_listen(event);
        if (!on_goal)
                return run_one_source(event, usec);
        if (other_threads_are_at_work())
                return run_one_source(event, LOOK_INTERVAL_US);

        int r = run_one_source(event, 0);
        if (r != 0)
                return r;
        if (now_ns < goal_ns)
                now_ns = MIN(now_ns + STRIDE_NS, goal_ns);
        else
                TAKE_PTR(on_goal)();
        return 0;
}
