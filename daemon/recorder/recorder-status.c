/* What the recorder tells of itself: to the log, to systemd and to its clients. */

#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "common/base/log.h"
#include "daemon/base/wall-clock.h"
#include "daemon/capture/allocations/allocations.h"
#include "daemon/recorder/recorder-private.h"

static unsigned frequency_in_force(const Recorder *recorder) {
        return slowed_frequency(recorder->plan.settings.frequency, recorder->governor.slowdown);
}

void recorder_announce(const Recorder *recorder) {
        CaptureStatus status = recording_status(recorder->recording);
        const char *scope = scope_is_whole_host(&recorder->plan.settings.scope) ? "the whole host"
                                                                                : "the processes in scope";
        const char *remark = recorder->governor.slowdown > 1 ? ", slowed to keep within MaxCPU"
                             : recorder->boost.is_on         ? ", with a boost"
                                                             : "";
        char frequency[16];

        (void) snprintf(frequency, sizeof frequency, "%u", frequency_in_force(recorder));
        log_with_fields(
                LOG_INFO,
                LOG_EVENT("recording", "NETTRACED_BACKEND", status.backend, "NETTRACED_FREQUENCY", frequency),
                "recording %s at %s Hz with the %s back end%s", scope, frequency, status.backend, remark);
        (void) sd_notifyf(false, "STATUS=Recording %s at %s Hz (%s)%s", scope, frequency, status.backend,
                          remark);
}

void recorder_notify_flushed(void *userdata) {
        const Recorder *recorder = userdata;
        if (recorder->notify_flushed)
                recorder->notify_flushed(recorder->notify_userdata);
}

void recorder_on_flushed(Recorder *recorder, void (*notify)(void *userdata), void *userdata) {
        recorder->notify_flushed = notify;
        recorder->notify_userdata = userdata;
}

void recorder_on_tick(Recorder *recorder, void (*notify)(void *userdata), void *userdata) {
        recorder->notify_tick = notify;
        recorder->tick_userdata = userdata;
}

static Shedding shedding_in_force(const Recorder *recorder) {
        return (recorder->governor.shedding & ~SHED_WAITS) | (recorder->leaves_out_waits ? SHED_WAITS : 0);
}

static CaptureStatus capture_status_of(const Recorder *recorder) {
        if (!recorder->recording)
                return (CaptureStatus){ .kernel_time_ns = -1 };

        _cleanup_(pid_list_deinit) PidList living = { 0 };
        const Scope *scope = &recorder->plan.settings.scope;
        CaptureStatus status = recording_status(recorder->recording);
        status.note = store_failure(recorder->services.store) ?: status.note;
        if (!status.note && store_summarize(recorder->services.store).budget.disk_is_short)
                status.note = "the store's disk has less room than KeepFree asks for, so little history is "
                              "kept. Free some space, or lower KeepFree.";
        if (status.note || scope->pids.count == 0 || scope_has_cgroups(scope))
                return status;

        ProcessStatus process;
        ARRAY_FOREACH(pid, &scope->pids)
                if (procfs_read_status(*pid, &process) >= 0 && !process.has_exited)
                        return status;
        if (recording_list_pid_scope(recorder->recording, scope, &living) >= 0 && living.count == 0)
                status.note = "every process in scope has exited. Start with another scope, or return to the "
                              "configured one with --reset.";
        return status;
}

static const char *names_note_of(const Services *services) {
        if (mapped_files_hang(services->files) || errands_count_hung(services->errands) > 0)
                return "a file system or a process does not answer, so frames in its files have no names "
                       "until it does. Look for a stopped FUSE server or a lost network mount.";
        return memory_budget_note(services->memory);
}

RecorderStatus recorder_status(const Recorder *recorder) {
        CaptureStatus capture = capture_status_of(recorder);

        if (recorder->ended_kernel_ns > 0)
                capture.kernel_time_ns = MAX(capture.kernel_time_ns, 0) + recorder->ended_kernel_ns;

        return (RecorderStatus){
                .recording = recorder->recording != NULL,
                .settings = recorder->recording ? &recorder->plan.settings : &recorder->settings,
                .boost = recorder->boost.is_on ? &recorder->plan : NULL,
                .boost_end_ns = recorder->boost.end_ns + wall_clock_offset_ns(),
                .slowdown = recorder->recording ? recorder->governor.slowdown : 1,
                .shedding = recorder->recording ? shedding_in_force(recorder) : 0,
                .capture = capture,
                .names_note = recorder->recording ? names_note_of(&recorder->services) : NULL,
                .allocations_note = allocation_boost_note(capture.allocations)
                                            ?: recorder->guard_note.message[0] ? recorder->guard_note.message
                                                                               : NULL,
                .kernel_buffer_bytes =
                        capture.buffer_bytes + kernel_symbols_buffer_bytes(recorder->services.kernel),
                .max_memory_bytes = memory_max_bytes(recorder->settings.max_memory_bytes),
                .totals = recorder->totals,
                .oom_kills = recorder->oom_kills,
                .lines_cpu_ns = line_finder_cpu_ns(recorder->services.lines),
                .lines_resident_bytes = line_finder_resident_bytes(recorder->services.lines),
                .uptime_ns = clock_now_ns(CLOCK_MONOTONIC) - recorder->born_ns,
        };
}
