#include "daemon/capture/allocations/probe-guard.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/sysinfo.h>

#include "bpf/allocator-calls.h"
#include "common/base/thread.h"
#include "daemon/capture/allocations/cpu-pace.h"
#include "daemon/capture/allocations/probe-meter.h"

#define LOOK_INTERVAL_NS (50 * NS_PER_MS)
#define MAX_ACCOUNTS 4096
#define GIVEN_UP 0

typedef struct Account {
        uint32_t pid;
        bool is_probed;      /* at this look */
        uint64_t counted_ns; /* of all its hits so far */
        int64_t cost_ns;     /* since the last look */
        CpuPace pace;
        ProbeMeter meter;
} Account;

struct ProbeGuard {
        atomic_uint references;
        int processes_fd;
        double share;

        pthread_mutex_t mutex; /* never held across a call that may wait */
        pthread_cond_t stopped;
        bool has_stopped, has_acted;
        GuardFinding finding;
        HitCosts costs;
        ProbeLinks links;
        ARRAY(Account) accounts;
        ProbeMeter all;
};

ProbeGuard *probe_guard_ref(ProbeGuard *guard) {
        guard->references++;
        return guard;
}

void probe_guard_unref(ProbeGuard *guard) {
        if (!guard || --guard->references > 0)
                return;
        closep(&guard->processes_fd);
        ARRAY_DEINIT(&guard->links);
        ARRAY_DEINIT(&guard->accounts);
        free(guard);
}

static Account *get_account(ProbeGuard *guard, uint32_t pid) {
        ARRAY_FOREACH(account, &guard->accounts)
                if (account->pid == pid)
                        return account;
        if (guard->accounts.count >= MAX_ACCOUNTS ||
            ARRAY_APPEND(&guard->accounts, (Account){ .pid = pid }) < 0)
                return NULL;
        return &guard->accounts.items[guard->accounts.count - 1];
}

/* A key that is removed meanwhile starts the walk again, hence the bound. */
static void count_hits(ProbeGuard *guard) {
        uint32_t pid = 0;

        for (int step = 0; guard->processes_fd >= 0 && step < 2 * MAX_PROBED_PROCESSES &&
                           bpf_map_get_next_key(guard->processes_fd, step > 0 ? &pid : NULL, &pid) >= 0;
             step++) {
                struct probed_process probed;
                Account *account = get_account(guard, pid);
                if (!account || bpf_map_lookup_elem(guard->processes_fd, &pid, &probed) < 0)
                        continue;

                uint64_t stepped = probed.entries - MIN(probed.entries, probed.emulated);
                uint64_t all_ns = stepped * (uint64_t) guard->costs.stepped_ns +
                                  (probed.emulated + probed.returns) * (uint64_t) guard->costs.plain_ns;
                account->cost_ns += (int64_t) (all_ns - MIN(all_ns, account->counted_ns));
                account->counted_ns = all_ns;
                account->is_probed = true;
        }
}

static void judge(ProbeGuard *guard, ProbeMeter *meter, uint32_t pid, int64_t cost_ns, int64_t span_ns) {
        if (!probe_meter_add(meter, cost_ns, span_ns, guard->share) || guard->share >= 1 || guard->has_acted)
                return;
        guard->has_acted = guard->has_stopped = true;
        guard->finding = (GuardFinding){ .wall_ns = clock_now_ns(CLOCK_REALTIME),
                                         .pid = pid,
                                         .percent = MIN(100, 100 * (double) meter->cost_ns /
                                                                     (double) meter->span_ns) };
}

/* A process is held to a share of the wall time however many threads it has, since one of them may take all
 * the hits. The sum is for many processes, or brief ones, that are each within theirs. */
static void look(ProbeGuard *guard, int64_t span_ns, int cpu_count) {
        int64_t all_ns = 0;
        size_t kept = 0;

        count_hits(guard);
        ARRAY_FOREACH(account, &guard->accounts) {
                all_ns += account->cost_ns;
                judge(guard, &account->meter, account->pid,
                      cpu_pace_stretch(&account->pace, account->pid, TAKE_GENERIC(account->cost_ns, 0)),
                      span_ns);
                if (TAKE_GENERIC(account->is_probed, false) || account->meter.cost_ns > 0)
                        guard->accounts.items[kept++] = *account;
        }
        guard->accounts.count = kept;
        judge(guard, &guard->all, 0, all_ns / cpu_count, span_ns);
}

/* What hurts most goes first. */
static int compare_links(const void *a, const void *b, void *worst_pid) {
        const ProbeLink *left = a, *right = b;
        uint32_t pid = *(const uint32_t *) worst_pid;

        return CMP(left->pid != pid, right->pid != pid) ?: CMP(left->rank, right->rank);
}

/* Their frees are about to go unseen. */
static void dismiss_all(const ProbeGuard *guard) {
        uint32_t pid;

        while (guard->processes_fd >= 0 && bpf_map_get_next_key(guard->processes_fd, NULL, &pid) >= 0 &&
               (bpf_map_delete_elem(guard->processes_fd, &pid) >= 0 || errno == ENOENT))
                ;
}

static void *run(void *userdata) {
        ProbeGuard *guard = userdata;
        int64_t looked_ns = clock_now_ns(CLOCK_MONOTONIC);
        int cpu_count = get_nprocs();

        pthread_mutex_lock(&guard->mutex);
        while (!guard->has_stopped) {
                int64_t due_ns = looked_ns + LOOK_INTERVAL_NS;
                if (pthread_cond_clockwait(&guard->stopped, &guard->mutex, CLOCK_MONOTONIC,
                                           &(struct timespec){ due_ns / NS_PER_SEC, due_ns % NS_PER_SEC }) ==
                    0)
                        continue;

                int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
                look(guard, now_ns - TAKE_GENERIC(looked_ns, now_ns), cpu_count);
        }
        ProbeLinks links = TAKE_STRUCT(guard->links);
        uint32_t worst_pid = guard->finding.pid;
        pthread_mutex_unlock(&guard->mutex);

        if (links.count > 1)
                qsort_r(links.items, links.count, sizeof *links.items, compare_links, &worst_pid);
        dismiss_all(guard);
        probe_links_close(&links);
        probe_guard_unref(guard);
        return NULL;
}

int probe_guard_new(int processes_fd, double max_percent, ProbeGuard **ret) {
        ProbeGuard *guard = malloc(sizeof *guard);
        if (!guard)
                return -ENOMEM;
        *guard =
                (ProbeGuard){ .references = 2,
                              .processes_fd = processes_fd < 0 ? -1 : fcntl(processes_fd, F_DUPFD_CLOEXEC, 0),
                              .share = max_percent / 100,
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .stopped = PTHREAD_COND_INITIALIZER };

        pthread_t thread;
        int r = processes_fd >= 0 && guard->processes_fd < 0 ? -EMFILE : thread_start(run, guard, &thread);
        if (r < 0) {
                closep(&guard->processes_fd);
                free(guard);
                return r;
        }
        pthread_detach(thread);
        *ret = guard;
        return 0;
}

void probe_guard_stop(ProbeGuard *guard) {
        pthread_mutex_lock(&guard->mutex);
        guard->has_stopped = true;
        pthread_cond_signal(&guard->stopped);
        pthread_mutex_unlock(&guard->mutex);
}

bool probe_guard_has_stopped(ProbeGuard *guard) {
        pthread_mutex_lock(&guard->mutex);
        bool has_stopped = guard->has_stopped;
        pthread_mutex_unlock(&guard->mutex);
        return has_stopped;
}

bool probe_guard_has_acted(ProbeGuard *guard, GuardFinding *ret) {
        pthread_mutex_lock(&guard->mutex);
        bool has_acted = guard->has_acted;
        *ret = guard->finding;
        pthread_mutex_unlock(&guard->mutex);
        return has_acted;
}

void probe_guard_set_costs(ProbeGuard *guard, HitCosts costs) {
        pthread_mutex_lock(&guard->mutex);
        guard->costs = costs;
        pthread_mutex_unlock(&guard->mutex);
}

void probe_guard_charge(ProbeGuard *guard, uint32_t pid, int64_t cost_ns) {
        pthread_mutex_lock(&guard->mutex);
        Account *account = get_account(guard, pid);
        if (account)
                account->cost_ns += cost_ns;
        pthread_mutex_unlock(&guard->mutex);
}

size_t probe_guard_count_room(ProbeGuard *guard) {
        pthread_mutex_lock(&guard->mutex);
        size_t room = MAX_PROBE_LINKS - MIN(guard->links.count, MAX_PROBE_LINKS);
        pthread_mutex_unlock(&guard->mutex);
        return room;
}

int probe_guard_hold(ProbeGuard *guard, ProbeLink link) {
        pthread_mutex_lock(&guard->mutex);
        int r = guard->has_stopped ? -ECANCELED : ARRAY_APPEND(&guard->links, link);
        pthread_mutex_unlock(&guard->mutex);
        if (r < 0)
                close(link.fd);
        return r;
}

void probe_guard_give_up(ProbeGuard *guard, uint64_t group) {
        pthread_mutex_lock(&guard->mutex);
        ARRAY_FOREACH(link, &guard->links)
                if (link->group == group)
                        link->group = GIVEN_UP;
        pthread_mutex_unlock(&guard->mutex);
}

void probe_guard_close_given_up(ProbeGuard *guard) {
        ProbeLinks closing = { 0 };
        size_t kept = 0;

        pthread_mutex_lock(&guard->mutex);
        ARRAY_FOREACH(link, &guard->links)
                if (link->group != GIVEN_UP || ARRAY_APPEND(&closing, *link) < 0)
                        guard->links.items[kept++] = *link;
        guard->links.count = kept;
        pthread_mutex_unlock(&guard->mutex);
        probe_links_close(&closing);
}
