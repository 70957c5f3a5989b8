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
/* Fields of the stat file, counted from 1. */
#define NAME_FIELD 2
#define START_TIME_FIELD 22

static int read_stat(Target *target) {
        _cleanup_free_ char *text = NULL;
        int r = read_text_file(AT_FDCWD, proc_path(target->pid, "stat").text, MAX_STATUS_BYTES, &text);
        if (r < 0)
                return r;

        const char *name = strchr(text, '('), *field = strrchr(text, ')');
        if (!name || !field)
                return -EBADMSG;
        target->name = comm_make(name + 1, (size_t) (field - name - 1));
        for (int number = NAME_FIELD; field && number < START_TIME_FIELD; number++)
                field = strchr(field + 1, ' ');
        if (!field)
                return -EBADMSG;

        target->start_ticks = strtoull(field, NULL, 10);
        int64_t age_ns = clock_now_ns(CLOCK_BOOTTIME) -
                         (int64_t) target->start_ticks * (NS_PER_SEC / sysconf(_SC_CLK_TCK));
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

static uint32_t find_other_thread(uint32_t pid) {
        _cleanup_(pid_list_deinit) PidList tids = { 0 };

        (void) procfs_list_threads(pid, &tids);
        ARRAY_FOREACH(tid, &tids)
                if (*tid != pid)
                        return *tid;
        return pid;
}

int target_read(uint32_t pid, Target *ret) {
        Target target = { .pid = pid };
        ProcessStatus status;
        int r = procfs_read_status(pid, &status);
        if (r < 0 || (r = read_credentials(&target)) < 0 || (r = read_stat(&target)) < 0)
                return r;

        target.namespace_pid = status.namespace_pid;
        target.tid = status.zombie ? find_other_thread(pid) : pid;
        *ret = target;
        return 0;
}

int target_refresh(Target *target) {
        Target now;
        if (target_read(target->pid, &now) < 0 || now.start_ticks != target->start_ticks)
                return -ESRCH;
        *target = now;
        return 0;
}

int target_read_own_tid(const Target *target, uint32_t tid, uint32_t *ret) {
        _cleanup_free_ char *text = NULL;
        int r = read_text_file(AT_FDCWD, proc_path(target->pid, "task/%u/status", tid).text, MAX_STATUS_BYTES,
                               &text);
        return r < 0 ? r : parse_own_id(text, ret) > 0 ? 0 : -EBADMSG;
}

int64_t target_read_clock_offset_ns(const Target *target) {
        _cleanup_free_ char *text = NULL;
        if (read_text_file(AT_FDCWD, proc_path(target->tid, "timens_offsets").text, MAX_STATUS_BYTES, &text) <
                    0 ||
            !startswith(text, "monotonic"))
                return 0;

        /* The kernel keeps it within half of what 64 bits of nanoseconds hold. */
        char *rest;
        int64_t seconds = strtoll(text + strlen("monotonic"), &rest, 10);
        return seconds * NS_PER_SEC + strtoll(rest, NULL, 10);
}

int target_open_root(const Target *target) {
        int fd = open(proc_path(target->tid, "root").text, O_PATH | O_DIRECTORY | O_CLOEXEC);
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
