#include "daemon/capture/sampler/unsampled-time.h"

#include "common/base/clock.h"
#include "daemon/capture/sampler/family-walk.h"

/* Reading a clock takes a few microseconds. */
#define PAUSE_PER_CLOCK_NS (2 * NS_PER_MS)

void unsampled_time_deinit(UnsampledTime *time) {
        ARRAY_DEINIT(&time->escapees);
        id_map_deinit(&time->exec_ns_by_pid);
}

static int add_cpu_time(uint32_t pid, void *userdata, Error *error) {
        ProcessStat stat;

        if (procfs_read_stat(pid, &stat) >= 0)
                *(int64_t *) userdata += stat.cpu_ns;
        return 0;
}

/* The kernel reports an exit when it takes a process's events away. It does so too when another thread
 * executes a program and takes the main one's place; but then an exec follows. */
void unsampled_time_observe(UnsampledTime *time, const CapturedRecord *record) {
        ProcessStat stat;

        if (record->kind == RECORD_EXEC)
                (void) id_map_put_number(&time->exec_ns_by_pid, record->pid, (uint64_t) record->time_ns);
        if (record->kind == RECORD_EXIT && record->tid == record->pid &&
            procfs_read_stat(record->pid, &stat) >= 0 && !stat.is_exiting)
                (void) ARRAY_APPEND(
                        &time->escapees,
                        (Escapee){ .pid = record->pid, .since_ns = record->time_ns, .cpu_ns = stat.cpu_ns });
}

/* Returns whether it is still there. */
static bool measure_escapee(UnsampledTime *time, Escapee *escapee) {
        _cleanup_(pid_list_deinit) PidList found = { 0 };
        int64_t cpu_ns = 0;

        (void) family_walk(&(PidList){ .items = &escapee->pid, .count = 1 }, add_cpu_time, &cpu_ns, NULL,
                           &found);
        time->escaped_ns += MAX(cpu_ns - escapee->cpu_ns, 0);
        time->new_escapees += !TAKE_GENERIC(escapee->is_counted, true);
        escapee->cpu_ns = MAX(cpu_ns, escapee->cpu_ns);
        return procfs_read_stat(escapee->pid, &(ProcessStat){ 0 }) >= 0;
}

static void measure_escapees(UnsampledTime *time) {
        size_t kept = 0;

        ARRAY_FOREACH(escapee, &time->escapees)
                if ((int64_t) id_map_get_number(&time->exec_ns_by_pid, escapee->pid) < escapee->since_ns &&
                    measure_escapee(time, escapee))
                        time->escapees.items[kept++] = *escapee;
        time->escapees.count = kept;
        id_map_clear(&time->exec_ns_by_pid);
}

void unsampled_time_measure(UnsampledTime *time, const PerfStream *samples, bool urgent) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        measure_escapees(time);
        if (!urgent &&
            now_ns - time->measured_ns < (int64_t) perf_stream_event_count(samples) * PAUSE_PER_CLOCK_NS)
                return;
        time->measured_ns = now_ns;
        time->clocks_ns = perf_stream_thread_clocks_ns(samples);
}

LossCount unsampled_time_take(UnsampledTime *time, int64_t period_ns) {
        int64_t periods = (time->clocks_ns + time->escaped_ns - time->explained_ns) / period_ns;
        if (periods < MIN_UNSAMPLED_PERIODS)
                periods = 0;

        time->explained_ns += periods * period_ns;
        return (LossCount){ .samples = (uint64_t) periods,
                            .other_records = TAKE_GENERIC(time->new_escapees, 0) };
}
