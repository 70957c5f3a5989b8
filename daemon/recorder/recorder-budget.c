/* Counts the CPU time that is charged to MaxCPU, and carries out what the governor decides. */

#include <assert.h>

#include "common/base/log.h"
#include "daemon/recorder/recorder-private.h"
#include "relay/client.h"

CpuUse recorder_measure_cpu(const Recorder *recorder) {
        CpuUse use = { .time_ns = clock_now_ns(CLOCK_MONOTONIC),
                       .total_ns = clock_now_ns(CLOCK_PROCESS_CPUTIME_ID) - recorder->served_ns +
                                   recorder->ended_kernel_ns + relay_measure().cpu_ns,
                       .lines_ns = line_finder_cpu_ns(recorder->services.lines) };

        if (recorder->recording) {
                use.total_ns += MAX(recording_status(recorder->recording).kernel_time_ns, 0);
                recording_measure(recorder->recording, &use);
        }
        return use;
}

static double budget_cpus(const Recorder *recorder) {
        return recorder->settings.max_cpu_percent / 100 * (double) recorder->cpus.life_by_cpu.count;
}

void recorder_allow_lines(Recorder *recorder) {
        const Governor *governor = &recorder->governor;
        double cpus = budget_cpus(recorder);

        line_finder_allow(recorder->services.lines,
                          governor->last.lines_ns + governor_spare_ns(governor, cpus), cpus);
}

bool recorder_govern(Recorder *recorder) {
        assert(recorder->recording);

        Governor *governor = &recorder->governor;
        const Governor before = *governor;
        const Plan *plan = &recorder->plan;

        governor_update(governor, recorder_measure_cpu(recorder), budget_cpus(recorder),
                        MAX(plan->settings.frequency, plan->fast_frequency));
        recorder_allow_lines(recorder);
        if (governor->slowdown != before.slowdown) {
                recording_slow_down(recorder->recording, governor->slowdown);
                recorder_announce(recorder);
        }
        recording_shed(recorder->recording, governor->shedding);
        recorder->gate.is_shut = governor->shedding & SHED_READING;
        workers_ration(recorder->services.workers, governor->shedding & SHED_READING);

        Shedding changed = governor->shedding ^ before.shedding;
        if (!plan->settings.extras.off_cpu)
                changed &= ~SHED_WAITS;

        /* Rests come every few seconds, and the log tells of the first. */
        if (before.rest_deadline_ns > governor->last.time_ns)
                changed &= ~SHED_ALL;
        for (Shedding what = 1; what <= SHED_ALL; what <<= 1)
                if (what & changed & governor->shedding)
                        log_warning("to keep within MaxCPU, %s.", shedding_describe(what));
        return changed & SHED_WAITS;
}

void recorder_end_turn(Recorder *recorder) {
        int64_t now_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID), sampling_ns = 0;
        int64_t turn_ns = now_ns - TAKE_GENERIC(recorder->turn_began_ns, now_ns);
        bool was_own = TAKE_GENERIC(recorder->is_own_turn, false);

        was_own |= recorder->recording && recording_take_turn(recorder->recording, &sampling_ns);
        recorder->store_serves = !was_own;
        if (!was_own)
                recorder->served_ns += turn_ns - sampling_ns;
}

void recorder_charge_store(Recorder *recorder) {
        int64_t cpu_ns = store_cpu_ns(recorder->services.store);
        int64_t used_ns = cpu_ns - TAKE_GENERIC(recorder->store_cpu_ns, cpu_ns);

        recorder->is_own_turn = !recorder->store_serves;
        recorder->served_ns += recorder->store_serves ? used_ns : 0;
}
