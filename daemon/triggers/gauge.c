#include "daemon/triggers/gauge.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/capture/sampler/cgroup-watch.h"

/* Both files have what is needed in their first line, and /proc/stat can be very long. */
#define HEAD_BYTES 512

/* The host, or one cgroup. */
typedef struct Account {
        uint64_t id;
        int dir_fd;
        uint64_t used, elapsed; /* at the last reading, in one unit; 0 before the first */
} Account;

struct Gauge {
        const TriggerRule *rule;
        char file[32];
        CgroupWatch *cgroups; /* NULL for the host */
        ARRAY(Account) accounts;
};

DEFINE_CLEANUP(Gauge *, gauge_free)

void gauge_free(Gauge *gauge) {
        if (!gauge)
                return;
        cgroup_watch_free(gauge->cgroups);
        ARRAY_FOREACH(account, &gauge->accounts)
                closep(&account->dir_fd);
        ARRAY_DEINIT(&gauge->accounts);
        free(gauge);
}

static int on_cgroup_added(uint64_t id, int dir_fd, void *userdata, Error *error) {
        Gauge *gauge = userdata;
        Account account = { .id = id, .dir_fd = fcntl(dir_fd, F_DUPFD_CLOEXEC, 3) };

        int r = account.dir_fd < 0 ? negative_errno() : ARRAY_APPEND(&gauge->accounts, account);
        if (r < 0)
                closep(&account.dir_fd);
        return r;
}

static void on_cgroup_removed(uint64_t id, void *userdata) {
        Gauge *gauge = userdata;
        size_t kept = 0;

        ARRAY_FOREACH(account, &gauge->accounts)
                if (account->id == id)
                        closep(&account->dir_fd);
                else
                        gauge->accounts.items[kept++] = *account;
        gauge->accounts.count = kept;
}

/* user nice system idle iowait irq softirq steal */
static void read_host_times(char *text, Account *account) {
        account->used = account->elapsed = 0;
        for (int column = 0; column < 8; column++) {
                uint64_t ticks = strtoull(text, &text, 10);
                account->elapsed += ticks;
                account->used += column == 3 || column == 4 || column == 7 ? 0 : ticks;
        }
}

static int read_account(const Gauge *gauge, Account *account) {
        const char *key = gauge->rule->pressure_of ? "total=" : gauge->cgroups ? "usage_usec " : "cpu ";
        _cleanup_close_ int fd = openat(account->dir_fd, gauge->file, O_RDONLY | O_CLOEXEC);
        char head[HEAD_BYTES] = "";
        if (fd < 0 || read(fd, head, sizeof head - 1) < 0)
                return negative_errno();

        char *text = strstr(head, key);
        if (!text)
                return -EBADMSG;
        text += strlen(key);
        if (gauge->rule->pressure_of || gauge->cgroups) {
                account->used = strtoull(text, NULL, 10);
                account->elapsed = (uint64_t) (clock_now_ns(CLOCK_MONOTONIC) / NS_PER_US);
        } else
                read_host_times(text, account);
        return 0;
}

static int watch_unit(Gauge *gauge, Error *error) {
        _cleanup_(scope_deinit) Scope scope = { 0 };

        int r = text_list_add(&scope.cgroups[CGROUP_BY_UNIT], gauge->rule->unit);
        if (r < 0)
                return r;
        r = cgroup_watch_new(&scope,
                             &(CgroupHandlers){ .on_added = on_cgroup_added,
                                                .on_removed = on_cgroup_removed,
                                                .userdata = gauge },
                             error, &gauge->cgroups);
        if (r < 0)
                return r;
        return cgroup_watch_scan(gauge->cgroups, error);
}

int gauge_new(const TriggerRule *rule, Error *error, Gauge **ret) {
        _cleanup_(gauge_freep) Gauge *gauge = calloc(1, sizeof *gauge);
        _cleanup_free_ char *probe = NULL;
        if (!gauge)
                return -ENOMEM;
        if (rule->pressure_of && read_text_file(AT_FDCWD, "/proc/pressure/cpu", KIB, &probe) < 0)
                return error_set(error, -EOPNOTSUPP,
                                 "this kernel does not measure pressure. It needs CONFIG_PSI, and perhaps "
                                 "psi=1 on its command line.");

        gauge->rule = rule;
        if (rule->pressure_of)
                (void) snprintf(gauge->file, sizeof gauge->file,
                                rule->unit[0] ? "%s.pressure" : "/proc/pressure/%s", rule->pressure_of);
        else
                (void) snprintf(gauge->file, sizeof gauge->file, "%s",
                                rule->unit[0] ? "cpu.stat" : "/proc/stat");

        int r = rule->unit[0] ? watch_unit(gauge, error)
                              : ARRAY_APPEND(&gauge->accounts, (Account){ .dir_fd = -1 });
        if (r < 0)
                return r;
        *ret = TAKE_PTR(gauge);
        return 0;
}

double gauge_read_percent(Gauge *gauge) {
        double percent = 0;

        if (gauge->cgroups &&
            poll(&(struct pollfd){ .fd = cgroup_watch_fd(gauge->cgroups), .events = POLLIN }, 1, 0) > 0)
                (void) cgroup_watch_scan(gauge->cgroups, &(Error){ 0 });

        ARRAY_FOREACH(account, &gauge->accounts) {
                const Account before = *account;
                if (read_account(gauge, account) < 0 || before.elapsed == 0 ||
                    account->elapsed <= before.elapsed || account->used < before.used)
                        continue;

                /* The CPU times of several units add up; their pressures do not. */
                double share = 100.0 * (double) (account->used - before.used) /
                               (double) (account->elapsed - before.elapsed);
                percent = gauge->rule->pressure_of ? MAX(percent, share) : percent + share;
        }
        return percent;
}
