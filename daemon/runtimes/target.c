#include "daemon/runtimes/target.h"

#include <fcntl.h>
#include <signal.h>

#include "common/base/clock.h"
#include "common/base/cursor.h"
#include "common/base/io.h"

/* A status file lists up to 65536 groups. */
#define MAX_STATUS_BYTES MIB
/* The kernel allows 6 MiB for arguments and environment together. */
#define MAX_ENVIRONMENT_BYTES (6 * MIB)

static uint64_t tick_ns(void) {
        return (uint64_t) (NS_PER_SEC / sysconf(_SC_CLK_TCK));
}

static int read_stat(Target *target) {
        ProcessStat stat;
        int r = procfs_read_stat(target->pid, &stat);
        if (r < 0)
                return r;

        target->name = stat.name;
        target->start_ticks = stat.start_ticks;
        /* Unsigned, as the kernel has it: a start before our namespace's boot time wraps around. */
        int64_t age_ns = clock_to_local_ns(CLOCK_BOOTTIME, clock_now_ns(CLOCK_BOOTTIME)) -
                         (int64_t) (target->start_ticks * tick_ns());
        target->start_ns = clock_now_ns(CLOCK_MONOTONIC) - age_ns;
        target->start_realtime_ns = clock_now_ns(CLOCK_REALTIME) - age_ns;
        return 0;
}

/* A status file has an id for each pid namespace, from ours inwards. Returns how many there are. */
static size_t parse_own_id(const char *status, uint32_t *ret) {
        char *rest = strstr(status, "\nNSpid:");
        size_t count = 0;

        for (rest = rest ? strchr(rest, ':') + 1 : NULL; rest && *rest == '\t'; count++)
                *ret = (uint32_t) strtoul(rest + 1, &rest, 10);
        return count;
}

static int read_credentials(Target *target) {
        _cleanup_free_ char *text = NULL;
        int r = read_text_file(AT_FDCWD, proc_path(target->pid, "status").text, MAX_STATUS_BYTES, &text);
        if (r < 0)
                return r;

        char *uids = strstr(text, "\nUid:"), *ignored = strstr(text, "\nSigIgn:");
        if (!uids || !ignored)
                return -EBADMSG;
        target->real_uid = (uint32_t) strtoul(uids + strlen("\nUid:"), &uids, 10);
        for (int left = 3; left > 0; left--) /* effective, saved, file system */
                target->file_uid = (uint32_t) strtoul(uids, &uids, 10);
        target->ignores_sigpipe = strtoull(ignored + strlen("\nSigIgn:"), NULL, 16) >> (SIGPIPE - 1) & 1;
        target->in_pid_namespace = parse_own_id(text, &(uint32_t){ 0 }) > 1;
        return 0;
}

int target_read(uint32_t pid, Target *ret) {
        Target target = { .pid = pid };
        ProcessStatus status;
        int r = procfs_read_status(pid, &status);
        if (r < 0)
                return r;
        r = read_credentials(&target);
        if (r < 0)
                return r;
        r = read_stat(&target);
        if (r < 0)
                return r;

        target.namespace_pid = status.namespace_pid;
        target.tid = procfs_living_thread(pid, pid);
        target.clock_offsets = clock_read_offsets(proc_path(target.tid, "timens_offsets").text);
        *ret = target;
        return 0;
}

int target_refresh(Target *target) {
        Target now;
        if (target_read(target->pid, &now) < 0 || now.start_ticks != target->start_ticks)
                return -ESRCH;
        now.clock_offsets = target->clock_offsets; /* one that has exited shows none */
        *target = now;
        return 0;
}

int target_read_own_tid(const Target *target, uint32_t tid, uint32_t *ret) {
        _cleanup_free_ char *text = NULL;
        int r = read_text_file(AT_FDCWD, proc_path(target->pid, "task/%u/status", tid).text, MAX_STATUS_BYTES,
                               &text);
        return r < 0 ? r : parse_own_id(text, ret) > 0 ? 0 : -EBADMSG;
}

TickRange target_own_start_ticks(const Target *target) {
        uint64_t start_ns = target->start_ticks * tick_ns() -
                            (uint64_t) clock_to_local_ns(CLOCK_BOOTTIME, 0) +
                            (uint64_t) target->clock_offsets.boottime_ns;
        return (TickRange){ .earliest = start_ns / tick_ns(),
                            .latest = (start_ns + tick_ns() - 1) / tick_ns() };
}

/* A path that leads out of our cgroup namespace can't be told. */
static bool may_be_in(uint32_t tid, const Scope *scope) {
        _cleanup_free_ char *cgroup = NULL;
        int r = procfs_read_cgroup(tid, &cgroup);
        return r < 0 ? r != -ESRCH : startswith(cgroup, "/..") || scope_takes_cgroup(scope, cgroup);
}

bool target_has_left_cgroups(const Target *target, const Scope *scope) {
        _cleanup_(pid_list_deinit) PidList tids = { 0 };
        if (may_be_in(target->tid, scope) || procfs_list_threads(target->pid, &tids) < 0)
                return false;

        ARRAY_FOREACH(tid, &tids)
                if (may_be_in(*tid, scope))
                        return false;
        /* One that has ended may have streams that are still to be read. */
        ProcessStatus status;
        return procfs_read_status(target->pid, &status) >= 0 && !status.has_exited;
}

int target_open_root(const Target *target) {
        uint32_t tid = procfs_living_thread(target->pid, target->tid);
        int fd = open(proc_path(tid, "root").text, O_PATH | O_DIRECTORY | O_CLOEXEC);
        return fd < 0 ? negative_errno() : fd;
}

bool target_trusts(const Target *target, uint32_t uid) {
        return uid == 0 || uid == target->real_uid || uid == target->file_uid;
}

static void wipe(Buffer *buffer) {
        if (buffer->data)
                explicit_bzero(buffer->data, buffer->size);
        buffer_deinit(buffer);
}

int target_getenv(const Target *target, const char *name, char **ret_value) {
        _cleanup_(wipe) Buffer environment = { 0 };
        _cleanup_close_ int fd = open(proc_path(target->tid, "environ").text, O_RDONLY | O_CLOEXEC);
        int r = fd < 0 ? negative_errno() : read_all(fd, MAX_ENVIRONMENT_BYTES, &environment);
        if (r < 0)
                return r;

        for (Cursor rest = cursor_make(environment.data, environment.size, 0); cursor_remaining(&rest) > 0;) {
                const char *after_name = startswith(cursor_string(&rest), name);
                if (!after_name || *after_name != '=')
                        continue;
                char *value = strdup(after_name + 1);
                if (!value)
                        return -ENOMEM;
                *ret_value = value;
                return 0;
        }
        return -ENOENT;
}
