#include "daemon/capture/allocations/prober.h"

#include <fcntl.h>
#include <stdatomic.h>

#include "common/base/thread.h"

/* Setting a probe visits every process that maps the file, and holds up forks meanwhile. So while processes
 * come and go, it rests between rounds: this long, and four times the CPU time that it took. */
#define MIN_REST_NS (10 * NS_PER_MS)
#define REST_FACTOR 4
#define SWEEP_INTERVAL_NS NS_PER_SEC

typedef struct Target {
        ProbedProcess process;
        uint64_t round;      /* the last in which it was a member */
        Shortfall shortfall; /* what it has had since the next */
        int64_t since_ns;
        unsigned told; /* a bit for each shortfall that was counted */
        unsigned swept_forks;
} Target;

struct Prober {
        atomic_uint references;

        pthread_mutex_t mutex;
        pthread_cond_t news;
        bool has_news, is_freed;
        MemberList next_members;
        ProberStatus status;

        /* These are the thread's. */
        ProbeKit kit;
        MemberList members;
        IdMap targets;
        uint64_t round;
        int64_t swept_ns;
        bool had_unsafe;
};

static void prober_unref(Prober *prober) {
        if (--prober->references > 0)
                return;

        ID_MAP_FOREACH(entry, &prober->targets) {
                probed_process_deinit(&((Target *) entry->pointer)->process, &prober->kit);
                free(entry->pointer);
        }
        id_map_deinit(&prober->targets);
        ARRAY_DEINIT(&prober->members);
        ARRAY_DEINIT(&prober->next_members);
        allocator_cache_deinit(&prober->kit.cache);
        closep(&prober->kit.entry_fd);
        closep(&prober->kit.return_fd);
        closep(&prober->kit.processes_fd);
        probe_guard_unref(prober->kit.guard);
        free(prober);
}

static void count_shortfall(Prober *prober, Shortfall shortfall, ShortfallCount first) {
        ShortfallCount *count = &prober->status.shortfalls[shortfall];

        pthread_mutex_lock(&prober->mutex);
        if (count->count == 0)
                *count = first;
        count->count++;
        pthread_mutex_unlock(&prober->mutex);
}

static void tell_of_shortfall(Prober *prober, Target *target, int64_t now_ns) {
        const ProbedProcess *process = &target->process;

        if (TAKE_GENERIC(target->shortfall, process->shortfall) != process->shortfall)
                target->since_ns = now_ns;
        bool is_settled = now_ns - target->since_ns >= SETTLE_NS ||
                          (prober->round == 1 && process->shortfall != SHORTFALL_NO_MAIN_THREAD);
        if (process->shortfall == SHORTFALL_NONE || !is_settled ||
            (target->told & (1U << process->shortfall)))
                return;
        target->told |= 1U << process->shortfall;
        count_shortfall(prober, process->shortfall,
                        (ShortfallCount){
                                .pid = process->member.pid, .name = process->name, .error = process->error });
}

static void remove_target(Prober *prober, uint32_t pid) {
        Target *target = id_map_remove(&prober->targets, pid);

        probed_process_deinit(&target->process, &prober->kit);
        free(target);
}

/* One that finds no memory is tried again in the next round. */
static void follow_members(Prober *prober) {
        _cleanup_(pid_list_deinit) PidList left = { 0 };

        ARRAY_FOREACH(member, &prober->members) {
                Target *target = id_map_get(&prober->targets, member->pid);
                if (target && target->process.member.start_ticks == member->start_ticks)
                        target->round = prober->round;
        }
        ID_MAP_FOREACH(entry, &prober->targets)
                if (((const Target *) entry->pointer)->round != prober->round)
                        (void) ARRAY_APPEND(&left, (uint32_t) entry->key);
        ARRAY_FOREACH(pid, &left)
                remove_target(prober, *pid);

        ARRAY_FOREACH(member, &prober->members) {
                if (member->pid == (uint32_t) getpid() || id_map_get(&prober->targets, member->pid))
                        continue;

                Target *target = malloc(sizeof *target);
                if (target && id_map_put(&prober->targets, member->pid, target) >= 0)
                        *target = (Target){ .process.member = *member, .round = prober->round };
                else
                        free(target);
        }
}

static Target *target_of(const Prober *prober, const Member *member) {
        Target *target = id_map_get(&prober->targets, member->pid);
        return target && target->round == prober->round ? target : NULL;
}

typedef ARRAY(ProbedProcess *) ProcessList;

/* The kernel keeps one probe for each place in a file. It changes the return address in every process that
 * hits it, if a return probe is there for any. */
static Shortfall why_no_returns(const Prober *prober, const ProbedProcess *process,
                                const ProcessList *unsafe) {
        if (kernel_version_has_unsafe_return_probes(prober->kit.kernel))
                return SHORTFALL_UNSAFE_KERNEL;
        if (process->is_unsafe)
                return SHORTFALL_UNSAFE_PROCESS;
        ARRAY_FOREACH(other, unsafe)
                if (probed_processes_share_a_file(process, *other))
                        return SHORTFALL_UNSAFE_NEIGHBOUR;
        return SHORTFALL_NONE;
}

/* Lists those that have an allocator, oldest first. */
static int examine_all(Prober *prober, ProcessList *all, ProcessList *unsafe) {
        ARRAY_FOREACH(member, &prober->members) {
                Target *target = target_of(prober, member);
                if (!target || probe_guard_has_stopped(prober->kit.guard))
                        continue;

                ProbedProcess *process = &target->process;
                probed_process_examine(process, member, &prober->kit);
                if (process->allocators.count > 0 &&
                    (ARRAY_APPEND(all, process) < 0 ||
                     (process->is_unsafe && ARRAY_APPEND(unsafe, process) < 0)))
                        return -ENOMEM;
        }
        return 0;
}

static void attach_all(Prober *prober) {
        ProcessList all = { 0 }, unsafe = { 0 };

        if (examine_all(prober, &all, &unsafe) >= 0) {
                ARRAY_FOREACH(process, &all)
                        if (why_no_returns(prober, *process, &unsafe) != SHORTFALL_NONE)
                                probed_process_give_up_returns(*process, &prober->kit);
                /* One that has just left the scope has its breakpoints until then, too. */
                if (TAKE_GENERIC(prober->had_unsafe, unsafe.count > 0) || unsafe.count > 0)
                        probe_guard_close_given_up(prober->kit.guard);
                ARRAY_FOREACH(process, &all)
                        probed_process_attach(*process, why_no_returns(prober, *process, &unsafe),
                                              &prober->kit);
        }
        ARRAY_DEINIT(&all);
        ARRAY_DEINIT(&unsafe);
}

/* Each sweep takes a while, and serves all processes that have those files. */
static void sweep(Prober *prober) {
        const ProbedProcess *swept = NULL;

        ARRAY_FOREACH(member, &prober->members) {
                Target *target = target_of(prober, member);
                if (!target || !target->process.is_admitted || target->swept_forks == member->forks)
                        continue;
                if (!swept || !probed_process_has_files_of(swept, &target->process)) {
                        swept = &target->process;
                        probed_process_sweep(swept, &prober->kit);
                }
                target->swept_forks = member->forks;
        }
}

static void run_round(Prober *prober) {
        prober->round++;
        follow_members(prober);
        attach_all(prober);

        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        ARRAY_FOREACH(member, &prober->members) {
                Target *target = target_of(prober, member);
                if (target)
                        tell_of_shortfall(prober, target, now_ns);
        }
        pthread_mutex_lock(&prober->mutex);
        prober->status.has_started = true;
        pthread_mutex_unlock(&prober->mutex);

        probe_guard_close_given_up(prober->kit.guard);
        if (now_ns - prober->swept_ns >= SWEEP_INTERVAL_NS && !probe_guard_has_stopped(prober->kit.guard)) {
                prober->swept_ns = now_ns;
                sweep(prober);
        }
}

/* Rests until the first time, and then waits for news until the second. Returns whether to go on. */
static bool await_round(Prober *prober, int64_t earliest_ns, int64_t latest_ns) {
        pthread_mutex_lock(&prober->mutex);
        for (int r = 0; r == 0 && !prober->is_freed;) {
                int64_t due_ns = prober->has_news ? earliest_ns : latest_ns;
                r = pthread_cond_clockwait(&prober->news, &prober->mutex, CLOCK_MONOTONIC,
                                           &(struct timespec){ due_ns / NS_PER_SEC, due_ns % NS_PER_SEC });
        }
        if (TAKE_GENERIC(prober->has_news, false))
                SWAP(prober->members, prober->next_members);
        bool is_freed = prober->is_freed;
        pthread_mutex_unlock(&prober->mutex);
        return !is_freed && !probe_guard_has_stopped(prober->kit.guard);
}

/* Without it the guard would be blind, so nothing is probed. */
static int measure_hit_cost(Prober *prober) {
        HitCosts costs = { 0 };
        int r = hit_cost_measure(prober->kit.attach_type, prober->kit.entry_fd, &prober->kit.cache, &costs);
        if (r < 0)
                count_shortfall(prober, SHORTFALL_FAILED, (ShortfallCount){ .error = r });

        probe_guard_set_costs(prober->kit.guard, costs);
        pthread_mutex_lock(&prober->mutex);
        prober->status.costs = costs;
        prober->status.has_started = r < 0;
        pthread_mutex_unlock(&prober->mutex);
        return r;
}

static void *run(void *userdata) {
        Prober *prober = userdata;
        int64_t earliest_ns = 0, latest_ns = clock_now_ns(CLOCK_MONOTONIC) + NS_PER_DAY;

        for (bool can_probe = measure_hit_cost(prober) >= 0;
             can_probe && await_round(prober, earliest_ns, latest_ns);) {
                int64_t cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
                run_round(prober);
                int64_t rest_ns = REST_FACTOR * (clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
                earliest_ns = clock_now_ns(CLOCK_MONOTONIC) + MAX(rest_ns, MIN_REST_NS);
                latest_ns = earliest_ns + SETTLE_NS;
        }
        prober_unref(prober);
        return NULL;
}

int prober_new(const ProbeKit *lent, Prober **ret) {
        Prober *prober = malloc(sizeof *prober);
        if (!prober)
                return -ENOMEM;
        *prober = (Prober){ .references = 2,
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .news = PTHREAD_COND_INITIALIZER,
                            .kit = { .attach_type = lent->attach_type,
                                     .entry_fd = fcntl(lent->entry_fd, F_DUPFD_CLOEXEC, 0),
                                     .return_fd = fcntl(lent->return_fd, F_DUPFD_CLOEXEC, 0),
                                     .processes_fd = fcntl(lent->processes_fd, F_DUPFD_CLOEXEC, 0),
                                     .guard = probe_guard_ref(lent->guard),
                                     .kernel = kernel_version_running() } };

        const ProbeKit *kit = &prober->kit;
        pthread_t thread;
        int r = kit->entry_fd < 0 || kit->return_fd < 0 || kit->processes_fd < 0
                        ? -EMFILE
                        : thread_start(run, prober, &thread);
        if (r < 0) {
                prober->references = 1;
                prober_unref(prober);
                return r;
        }
        pthread_detach(thread);
        *ret = prober;
        return 0;
}

void prober_free(Prober *prober) {
        if (!prober)
                return;
        pthread_mutex_lock(&prober->mutex);
        prober->is_freed = true;
        pthread_cond_signal(&prober->news);
        pthread_mutex_unlock(&prober->mutex);
        prober_unref(prober);
}

void prober_set_members(Prober *prober, MemberList members) {
        pthread_mutex_lock(&prober->mutex);
        SWAP(prober->next_members, members);
        prober->has_news = true;
        pthread_cond_signal(&prober->news);
        pthread_mutex_unlock(&prober->mutex);
        ARRAY_DEINIT(&members);
}

ProberStatus prober_status(Prober *prober) {
        pthread_mutex_lock(&prober->mutex);
        ProberStatus status = prober->status;
        pthread_mutex_unlock(&prober->mutex);
        return status;
}
