/* Puts one recording in the place of another: for a start, a boost, a stop, or a change of the host. */

#include <assert.h>
#include <systemd/sd-daemon.h>

#include "common/base/log.h"
#include "daemon/base/timer.h"
#include "daemon/base/wall-clock.h"
#include "daemon/capture/allocations/allocations.h"
#include "daemon/recorder/recorder-private.h"
#include "daemon/settings/scope-change.h"

#define RENEWAL_RETRY_NS (10 * NS_PER_SEC)

/* The guard has taken the probes off by itself. This ends the rest of the boost. */
static void heed_guard(Recorder *recorder) {
        const char *note = allocation_boost_end_note(recording_status(recorder->recording).allocations);

        if (!note || recorder->guard_note.message[0])
                return;
        error_format(&recorder->guard_note, "%s", note);
        recorder->boost.end_ns = clock_now_ns(CLOCK_MONOTONIC);
        timer_set_at(recorder->renewal_timer, 0);
}

static void on_tick(void *userdata) {
        Recorder *recorder = userdata;

        recording_let_go_of_moved(recorder->recording, &recorder->plan.settings.scope);
        heed_guard(recorder);
        bool needs_renewal = recorder_govern(recorder);
        if (cpu_watch_has_news(&recorder->cpus) || needs_renewal)
                timer_set_at(recorder->renewal_timer, 0);
        if (recorder->notify_tick)
                recorder->notify_tick(recorder->tick_userdata);
}

/* Takes `next`, which may be NULL. */
static void hand_over(Recorder *recorder, LiveRecording *next) {
        int64_t wall_ns = wall_clock_await_millisecond();

        if (recorder->recording) {
                recording_end(recorder->recording, next, wall_ns);
                recorder->ended_kernel_ns += MAX(recording_status(recorder->recording).kernel_time_ns, 0);
        }
        recording_free(recorder->recording);
        recorder->recording = next;
        if (next)
                recording_begin(next, wall_ns);
        else
                line_finder_give_up(recorder->services.lines);
        recorder_notify_flushed(recorder);
}

/* On success it takes both. `boost` is zeroed for none. */
static int follow_plan(Recorder *recorder, Plan *plan, Boost *boost, StartFlags flags, Error *error) {
        RecordingOptions options = plan_options(plan, flags & START_WITH_WHAT_WORKS);
        Extras extras = plan->settings.extras;
        LiveRecording *next;

        extras.off_cpu &= !(recorder->governor.shedding & SHED_WAITS);
        extras.allocation_scope = plan_allocation_scope(plan);
        options.capture.extras = &extras;
        options.predecessor = recorder->recording;
        options.on_flushed = recorder_notify_flushed;
        options.on_tick = on_tick;
        options.capture.errands = options.runtimes.errands = recorder->services.errands;
        options.runtimes.budget = recorder->services.memory;
        options.userdata = recorder;
        _cleanup_(cpu_watch_deinit) CpuWatch cpus = cpu_watch_make();
        int r = recording_new(recorder->event, &recorder->services, &options, error, &next);
        if (r < 0)
                return r;

        hand_over(recorder, next);
        if (!(flags & START_BY_ITSELF))
                recorder->guard_note.message[0] = 0;
        SWAP(recorder->plan, *plan);
        SWAP(recorder->boost, *boost);
        SWAP(recorder->cpus, cpus);
        recorder->leaves_out_waits = extras.off_cpu != recorder->plan.settings.extras.off_cpu;
        governor_restart(&recorder->governor, recorder_measure_cpu(recorder));
        recorder_allow_lines(recorder);
        recording_shed(next, recorder->governor.shedding);
        if (recorder->boost.is_on)
                timer_set_at(recorder->renewal_timer, recorder->boost.end_ns);
        else
                timer_cancel(recorder->renewal_timer);

        recorder_announce(recorder);
        const char *note = recording_status(next).note;
        if (note)
                log_warning("%s", note);
        return 0;
}

static void boost_deinit(Boost *boost) {
        pid_list_deinit(&boost->base_roots);
}

bool recorder_records_for_good(const Recorder *recorder) {
        return recorder->boost.is_on ? recorder->boost.was_recording : recorder->recording != NULL;
}

static int list_living(Recorder *recorder, const Scope *scope, PidList *pids) {
        assert(recorder->recording);

        recording_flush(recorder->recording, 0);
        return recording_list_pid_scope(recorder->recording, scope, pids);
}

/* The processes that are recorded for the sake of the settings' pids, and not of a boost's. */
static int list_base_roots(Recorder *recorder, PidList *roots) {
        int r = recorder_records_for_good(recorder) ? list_living(recorder, &recorder->settings.scope, roots)
                                                    : 0;
        if (recorder->boost.is_on)
                pid_list_keep_only(roots, &recorder->boost.base_roots);
        return r;
}

int recorder_start(Recorder *recorder, const Settings *settings, StartFlags flags, Error *error) {
        _cleanup_(settings_deinit) Settings copy = { 0 };
        _cleanup_(plan_deinit) Plan plan = { 0 };
        _cleanup_(boost_deinit) Boost none = { 0 };
        const Scope *old = recorder_records_for_good(recorder) && !(flags & START_REPLACE)
                                   ? &recorder->settings.scope
                                   : NULL;

        int r = settings_copy(settings, &copy) ?: settings_copy(settings, &plan.settings);
        if (r < 0)
                return r;
        r = old ? list_base_roots(recorder, &plan.roots) : 0;
        if (r < 0)
                return r;
        r = scope_change_find_roots(old, &settings->scope, error, &plan.roots);
        if (r < 0)
                return r;
        r = follow_plan(recorder, &plan, &none, flags, error);
        if (r < 0)
                return r;
        settings_replace(&recorder->settings, &copy);
        return 0;
}

int recorder_boost(Recorder *recorder, const Settings *settings, int64_t duration_ns, StartFlags flags,
                   Error *error) {
        _cleanup_(plan_deinit) Plan plan = { 0 };
        _cleanup_(boost_deinit)
                Boost boost = { .is_on = true, .was_recording = recorder_records_for_good(recorder) };
        const Scope *base = boost.was_recording ? &recorder->settings.scope : NULL;

        int r = settings_copy(settings, &plan.settings);
        if (r < 0)
                return r;
        r = list_base_roots(recorder, &boost.base_roots);
        if (r < 0)
                return r;
        r = scope_change_add_roots(base, &settings->scope, error, &plan.roots);
        if (r < 0)
                return r;
        r = base ? plan_keep_recording(&plan, &recorder->settings, &boost.base_roots) : 0;
        if (r < 0)
                return r;
        r = follow_plan(recorder, &plan, &boost, flags, error);
        if (r < 0)
                return r;

        /* From now, since a start can take seconds. */
        recorder->boost.end_ns = clock_now_ns(CLOCK_MONOTONIC) + duration_ns;
        timer_set_at(recorder->renewal_timer, recorder->boost.end_ns);
        return 0;
}

void recorder_stop(Recorder *recorder) {
        if (!recorder->recording)
                return;

        hand_over(recorder, NULL);
        plan_deinit(&recorder->plan);
        boost_deinit(&recorder->boost);
        recorder->boost.is_on = false;
        timer_cancel(recorder->renewal_timer);
        memory_give_back();
        log_with_fields(LOG_INFO, LOG_EVENT("stopped"), "stopped recording");
        (void) sd_notify(false, "STATUS=Not recording");
}

/* The same plan again, on the CPUs that are there now. */
static int start_afresh(Recorder *recorder, Error *error) {
        Plan *plan = &recorder->plan;

        plan->roots.count = 0;
        return list_living(recorder, &plan->settings.scope, &plan->roots)
                       ?: follow_plan(recorder, plan, &recorder->boost,
                                      START_WITH_WHAT_WORKS | START_BY_ITSELF, error);
}

static int on_renewal_timer(sd_event_source *source, uint64_t usec, void *userdata) {
        Recorder *recorder = userdata;

        heed_guard(recorder);

        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        Error error = { 0 };
        int r = 0;

        recorder->is_own_turn = true;
        if (!recorder->boost.is_on || now_ns < recorder->boost.end_ns)
                r = start_afresh(recorder, &error);
        else if (recorder->boost.was_recording)
                r = recorder_start(recorder, &recorder->settings, START_WITH_WHAT_WORKS | START_BY_ITSELF,
                                   &error);
        else
                recorder_stop(recorder);
        if (r >= 0)
                return 0;

        log_warning("cannot renew the recording for a new CPU, MaxCPU or the end of a boost: %s It goes on "
                    "as it is, "
                    "and this is tried again.",
                    error_text(&error, r));
        cpu_watch_deinit(&recorder->cpus);
        recorder->cpus = cpu_watch_make();
        timer_set_at(recorder->renewal_timer, now_ns + RENEWAL_RETRY_NS);
        return 0;
}

int recorder_add_renewal_timer(Recorder *recorder) {
        return timer_new(recorder->event, on_renewal_timer, recorder, &recorder->renewal_timer);
}
