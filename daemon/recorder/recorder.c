#include "daemon/recorder/recorder.h"

#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "daemon/base/debug-log.h"
#include "daemon/base/journal.h"
#include "daemon/base/wall-clock.h"
#include "daemon/capture/sampler/cpu-watch.h"
#include "daemon/recorder/saved-settings.h"
#include "daemon/recorder/trimmer.h"
#include "daemon/settings/scope-change.h"

#define RENEWAL_RETRY_NS (10 * NS_PER_SEC)

/* What a boost goes back to. */
typedef struct Boost {
        bool is_on;
        bool was_recording;
        PidList base_roots;
        int64_t end_ns;
} Boost;

struct Recorder {
        sd_event *event;
        const Config *config;
        Settings configured, settings;
        Settings lasting; /* what a restart would come back with */
        Services services;
        Totals totals;
        FloodGate gate;
        Recording *recording;
        Plan plan; /* the recording's */
        Boost boost;
        Governor governor;
        CpuWatch cpus;
        Trimmer trimmer;
        sd_event_source *jobs_done, *store_jobs_done, *renewal_timer;
        int64_t born_ns;
        int64_t turn_began_ns, served_ns; /* the loop's CPU time, and what it has spent on clients */
        int64_t store_cpu_ns;
        bool is_own_turn;
        bool store_serves;       /* its jobs are a client's doing */
        bool leaves_out_waits;   /* which the plan asks for */
        int64_t ended_kernel_ns; /* what the BPF programs of earlier recordings took */
        void (*notify_flushed)(void *userdata);
        void *notify_userdata;
        void (*notify_tick)(void *userdata);
        void *tick_userdata;
};

static void on_flushed(void *userdata) {
        const Recorder *recorder = userdata;
        if (recorder->notify_flushed)
                recorder->notify_flushed(recorder->notify_userdata);
}

static int on_jobs_done(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Recorder *recorder = userdata;

        workers_finish_jobs(recorder->services.workers);
        if (recorder->recording)
                recording_resume(recorder->recording);
        return 0;
}

static int on_store_jobs_done(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Recorder *recorder = userdata;
        int64_t cpu_ns = store_cpu_ns(recorder->services.store);
        int64_t used_ns = cpu_ns - TAKE_GENERIC(recorder->store_cpu_ns, cpu_ns);

        recorder->is_own_turn = !recorder->store_serves;
        recorder->served_ns += recorder->store_serves ? used_ns : 0;
        store_finish_jobs(recorder->services.store);
        on_flushed(recorder);
        return 0;
}

static CpuUse measure_cpu_use(const Recorder *recorder) {
        CpuUse use = { clock_now_ns(CLOCK_MONOTONIC), clock_now_ns(CLOCK_PROCESS_CPUTIME_ID) -
                                                              recorder->served_ns +
                                                              recorder->ended_kernel_ns };

        if (recorder->recording) {
                use.total_ns += MAX(recording_status(recorder->recording).kernel_time_ns, 0);
                recording_measure(recorder->recording, &use);
        }
        return use;
}

static void apply_log_settings(const Settings *settings) {
        journal_set_level(settings->log_level);
        debug_log_pids = settings->log_level == LOG_DEBUG ? &settings->log_pids : NULL;
}

static int on_renewal_timer(sd_event_source *source, uint64_t usec, void *userdata);

int recorder_new(sd_event *event, const Config *config, const char *store_path, Error *error,
                 Recorder **ret) {
        _cleanup_(recorder_freep) Recorder *recorder = malloc(sizeof *recorder);
        if (!recorder)
                return -ENOMEM;
        *recorder = (Recorder){ .event = event,
                                .config = config,
                                .services.totals = &recorder->totals,
                                .services.gate = &recorder->gate,
                                .born_ns = clock_now_ns(CLOCK_MONOTONIC) };

        Services *services = &recorder->services;
        int r = config_load(config, error, &recorder->configured);
        if (r < 0 || (r = store_open(store_path, error, &services->store)) < 0 ||
            (r = settings_copy(&recorder->configured, &recorder->settings)) < 0 ||
            (r = trimmer_init(&recorder->trimmer, event, services->store, &recorder->gate,
                              &recorder->settings)) < 0 ||
            (r = sd_event_add_time(event, &recorder->renewal_timer, CLOCK_MONOTONIC, UINT64_MAX, 1,
                                   on_renewal_timer, recorder)) < 0 ||
            (r = memory_budget_new(&services->memory)) < 0 || (r = errands_new(&services->errands)) < 0 ||
            (r = workers_new(&services->workers)) < 0 ||
            (r = mapped_files_new(services->workers, services->errands, services->memory, &services->files)) <
                    0 ||
            (r = kernel_symbols_new(services->workers, &services->kernel)) < 0 ||
            (r = sd_event_add_io(event, &recorder->jobs_done, workers_fd(services->workers), EPOLLIN,
                                 on_jobs_done, recorder)) < 0 ||
            (r = sd_event_add_io(event, &recorder->store_jobs_done, store_fd(services->store), EPOLLIN,
                                 on_store_jobs_done, recorder)) < 0)
                return r;

        apply_log_settings(&recorder->configured);
        saved_settings_load(store_path, &recorder->settings);
        if (settings_copy(&recorder->settings, &recorder->lasting) < 0)
                return -ENOMEM;
        trimmer_apply(&recorder->trimmer);
        store_settle(services->store);
        recorder->governor = governor_make(measure_cpu_use(recorder));
        *ret = TAKE_PTR(recorder);
        return 0;
}

void recorder_free(Recorder *recorder) {
        if (!recorder)
                return;

        recorder_stop(recorder);
        sd_event_source_disable_unref(recorder->jobs_done);
        sd_event_source_disable_unref(recorder->store_jobs_done);
        trimmer_deinit(&recorder->trimmer);
        sd_event_source_disable_unref(recorder->renewal_timer);
        cpu_watch_deinit(&recorder->cpus);
        bool all_ended = workers_free(recorder->services.workers);
        kernel_symbols_free(recorder->services.kernel);
        mapped_files_free(recorder->services.files);
        errands_free(recorder->services.errands);
        if (all_ended)
                memory_budget_free(recorder->services.memory);
        store_free(recorder->services.store);
        flood_gate_deinit(&recorder->gate);
        settings_deinit(&recorder->settings);
        settings_deinit(&recorder->lasting);
        debug_log_pids = NULL;
        settings_deinit(&recorder->configured);
        free(recorder);
}

const Settings *recorder_settings(const Recorder *recorder) {
        return &recorder->settings;
}

const Settings *recorder_configured_settings(const Recorder *recorder) {
        return &recorder->configured;
}

Store *recorder_store(const Recorder *recorder) {
        return recorder->services.store;
}

static unsigned frequency_in_force(const Recorder *recorder) {
        return slowed_frequency(recorder->plan.settings.frequency, recorder->governor.slowdown);
}

static void announce(const Recorder *recorder) {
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

static void renew_at(Recorder *recorder, int64_t time_ns) {
        (void) sd_event_source_set_time(recorder->renewal_timer, clock_deadline_us(time_ns));
        (void) sd_event_source_set_enabled(recorder->renewal_timer, SD_EVENT_ONESHOT);
}

static Shedding shedding_in_force(const Recorder *recorder) {
        return (recorder->governor.shedding & ~SHED_WAITS) | (recorder->leaves_out_waits ? SHED_WAITS : 0);
}

static void govern(Recorder *recorder) {
        Governor *governor = &recorder->governor;
        const Governor before = *governor;
        const Plan *plan = &recorder->plan;

        governor_update(governor, measure_cpu_use(recorder),
                        recorder->settings.max_cpu_percent / 100 * (double) recorder->cpus.life_by_cpu.count,
                        MAX(plan->settings.frequency, plan->fast_frequency));
        if (governor->slowdown != before.slowdown) {
                recording_slow_down(recorder->recording, governor->slowdown);
                announce(recorder);
        }
        recording_shed(recorder->recording, governor->shedding);
        recorder->gate.is_shut = governor->shedding & SHED_READING;
        workers_ration(recorder->services.workers, governor->shedding & SHED_READING);

        Shedding changed = governor->shedding ^ before.shedding;
        if (!plan->settings.extras.off_cpu)
                changed &= ~SHED_WAITS;
        if (changed & SHED_WAITS)
                renew_at(recorder, 0);

        /* Rests come every few seconds, and the log tells of the first. */
        if (before.rest_deadline_ns > governor->last.time_ns)
                changed &= ~SHED_ALL;
        for (Shedding what = 1; what <= SHED_ALL; what <<= 1)
                if (what & changed & governor->shedding)
                        log_warning("to keep within MaxCPU, %s.", shedding_describe(what));
}

static void on_tick(void *userdata) {
        Recorder *recorder = userdata;

        recording_let_go_of_moved(recorder->recording, &recorder->plan.settings.scope);
        govern(recorder);
        if (cpu_watch_has_news(&recorder->cpus))
                renew_at(recorder, 0);
        if (recorder->notify_tick)
                recorder->notify_tick(recorder->tick_userdata);
}

/* Takes `next`, which may be NULL. */
static void hand_over(Recorder *recorder, Recording *next) {
        int64_t wall_ns = wall_clock_await_millisecond();

        if (recorder->recording) {
                recording_end(recorder->recording, wall_ns);
                recorder->ended_kernel_ns += MAX(recording_status(recorder->recording).kernel_time_ns, 0);
        }
        recording_free(recorder->recording);
        recorder->recording = next;
        if (next)
                recording_begin(next, wall_ns);
        on_flushed(recorder);
}

/* On success it takes both. `boost` is zeroed for none. */
static int follow_plan(Recorder *recorder, Plan *plan, Boost *boost, StartFlags flags, Error *error) {
        RecordingOptions options = plan_options(plan, flags & START_WITH_WHAT_WORKS);
        Extras extras = plan->settings.extras;
        Recording *next;

        extras.off_cpu &= !(recorder->governor.shedding & SHED_WAITS);
        options.capture.extras = &extras;
        options.predecessor = recorder->recording;
        options.on_flushed = on_flushed;
        options.on_tick = on_tick;
        options.capture.errands = options.runtimes.errands = recorder->services.errands;
        options.runtimes.budget = recorder->services.memory;
        options.userdata = recorder;
        _cleanup_(cpu_watch_deinit) CpuWatch cpus = cpu_watch_make();
        int r = recording_new(recorder->event, &recorder->services, &options, error, &next);
        if (r < 0)
                return r;

        hand_over(recorder, next);
        SWAP(recorder->plan, *plan);
        SWAP(recorder->boost, *boost);
        SWAP(recorder->cpus, cpus);
        recorder->leaves_out_waits = extras.off_cpu != recorder->plan.settings.extras.off_cpu;
        governor_restart(&recorder->governor, measure_cpu_use(recorder));
        recording_shed(next, recorder->governor.shedding);
        if (recorder->boost.is_on)
                renew_at(recorder, recorder->boost.end_ns);
        else
                (void) sd_event_source_set_enabled(recorder->renewal_timer, SD_EVENT_OFF);

        announce(recorder);
        const char *note = recording_status(next).note;
        if (note)
                log_warning("%s", note);
        return 0;
}

static void boost_deinit(Boost *boost) {
        pid_list_deinit(&boost->base_roots);
}

/* Whether it would be recording without a boost. */
static bool records_for_good(const Recorder *recorder) {
        return recorder->boost.is_on ? recorder->boost.was_recording : recorder->recording != NULL;
}

static int list_living(Recorder *recorder, const Scope *scope, PidList *pids) {
        recording_flush(recorder->recording, false);
        return recording_list_pid_scope(recorder->recording, scope, pids);
}

/* The processes that are recorded for the sake of the settings' pids, and not of a boost's. */
static int list_base_roots(Recorder *recorder, PidList *roots) {
        int r = records_for_good(recorder) ? list_living(recorder, &recorder->settings.scope, roots) : 0;
        if (recorder->boost.is_on)
                pid_list_keep_only(roots, &recorder->boost.base_roots);
        return r;
}

static void replace_settings(Settings *settings, Settings *next) {
        settings_deinit(settings);
        *settings = TAKE_STRUCT(*next);
}

int recorder_start(Recorder *recorder, const Settings *settings, StartFlags flags, Error *error) {
        _cleanup_(settings_deinit) Settings copy = { 0 };
        _cleanup_(plan_deinit) Plan plan = { 0 };
        _cleanup_(boost_deinit) Boost none = { 0 };
        const Scope *old =
                records_for_good(recorder) && !(flags & START_REPLACE) ? &recorder->settings.scope : NULL;

        int r = settings_copy(settings, &copy) ?: settings_copy(settings, &plan.settings);
        if (r < 0 || (old && (r = list_base_roots(recorder, &plan.roots)) < 0) ||
            (r = scope_change_find_roots(old, &settings->scope, error, &plan.roots)) < 0 ||
            (r = follow_plan(recorder, &plan, &none, flags, error)) < 0)
                return r;
        replace_settings(&recorder->settings, &copy);
        return 0;
}

int recorder_boost(Recorder *recorder, const Settings *settings, int64_t duration_ns, StartFlags flags,
                   Error *error) {
        _cleanup_(plan_deinit) Plan plan = { 0 };
        _cleanup_(boost_deinit) Boost boost = { true, records_for_good(recorder) };
        const Scope *base = boost.was_recording ? &recorder->settings.scope : NULL;

        int r = settings_copy(settings, &plan.settings);
        if (r < 0 || (r = list_base_roots(recorder, &boost.base_roots)) < 0 ||
            (r = scope_change_add_roots(base, &settings->scope, error, &plan.roots)) < 0 ||
            (base && (r = plan_keep_recording(&plan, &recorder->settings, &boost.base_roots)) < 0) ||
            (r = follow_plan(recorder, &plan, &boost, flags, error)) < 0)
                return r;

        /* From now, since a start can take seconds. */
        recorder->boost.end_ns = clock_now_ns(CLOCK_MONOTONIC) + duration_ns;
        renew_at(recorder, recorder->boost.end_ns);
        return 0;
}

void recorder_stop(Recorder *recorder) {
        if (!recorder->recording)
                return;

        hand_over(recorder, NULL);
        plan_deinit(&recorder->plan);
        boost_deinit(&recorder->boost);
        recorder->boost.is_on = false;
        (void) sd_event_source_set_enabled(recorder->renewal_timer, SD_EVENT_OFF);
        memory_give_back();
        log_with_fields(LOG_INFO, LOG_EVENT("stopped"), "stopped recording");
        (void) sd_notify(false, "STATUS=Not recording");
}

/* The same plan again, on the CPUs that are there now. */
static int start_afresh(Recorder *recorder, Error *error) {
        Plan *plan = &recorder->plan;

        plan->roots.count = 0;
        return list_living(recorder, &plan->settings.scope, &plan->roots)
                       ?: follow_plan(recorder, plan, &recorder->boost, START_WITH_WHAT_WORKS, error);
}

static int on_renewal_timer(sd_event_source *source, uint64_t usec, void *userdata) {
        Recorder *recorder = userdata;
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        Error error = { 0 };
        int r = 0;

        recorder->is_own_turn = true;
        if (!recorder->boost.is_on || now_ns < recorder->boost.end_ns)
                r = start_afresh(recorder, &error);
        else if (recorder->boost.was_recording)
                r = recorder_start(recorder, &recorder->settings, START_WITH_WHAT_WORKS, &error);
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
        renew_at(recorder, now_ns + RENEWAL_RETRY_NS);
        return 0;
}

static int apply_over(const Settings *configured, const Settings *started, Settings *settings) {
        return settings_copy(configured, settings) ?: settings_take(settings, started, SOURCE_START);
}

int recorder_reload(Recorder *recorder, Error *error) {
        _cleanup_(settings_deinit) Settings configured = { 0 }, settings = { 0 }, lasting = { 0 };
        double max_cpu_percent_before = recorder->settings.max_cpu_percent;

        int r = config_load(recorder->config, error, &configured);
        if (r >= 0 && (r = apply_over(&configured, &recorder->settings, &settings)) >= 0)
                r = apply_over(&configured, &recorder->lasting, &lasting);

        /* The pids that `start` named carry over as they are; the config's scope is meant as it stands. */
        if (r >= 0 && records_for_good(recorder) && !settings_record_alike(&settings, &recorder->settings))
                r = recorder_start(
                        recorder, &settings,
                        START_WITH_WHAT_WORKS |
                                (settings.sources[SETTING_PIDS] == SOURCE_START ? 0 : START_REPLACE),
                        error);
        if (r < 0) {
                r = error_set(error, r, "%s\nThe old settings stay in force.", error_text(error, r));
                log_with_fields(LOG_ERR, LOG_EVENT("reload-failed"), "%s", error->message);
                return r;
        }

        if (settings.max_cpu_percent > max_cpu_percent_before)
                governor_refill(&recorder->governor);
        replace_settings(&recorder->configured, &configured);
        replace_settings(&recorder->settings, &settings);
        replace_settings(&recorder->lasting, &lasting);
        apply_log_settings(&recorder->configured);
        trimmer_apply(&recorder->trimmer);
        log_with_fields(LOG_INFO, LOG_EVENT("reloaded"), "read the config again");
        return 0;
}

void recorder_remember(Recorder *recorder) {
        if (saved_settings_update(&recorder->lasting, &recorder->settings, &recorder->configured,
                                  recorder->recording) < 0)
                saved_file_replace(store_settings_file(recorder->services.store), NULL);
        else
                saved_settings_save(recorder->services.store, &recorder->lasting);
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

int64_t recorder_flush(Recorder *recorder, bool with_open_waits) {
        return recorder->recording ? recording_flush(recorder->recording, with_open_waits)
                                   : clock_now_ns(CLOCK_MONOTONIC);
}

bool recorder_has_flushed(const Recorder *recorder, int64_t mark) {
        return !recorder->recording || recording_has_stored(recorder->recording, mark);
}

void recorder_on_flushed(Recorder *recorder, void (*notify)(void *userdata), void *userdata) {
        recorder->notify_flushed = notify;
        recorder->notify_userdata = userdata;
}

void recorder_on_tick(Recorder *recorder, void (*notify)(void *userdata), void *userdata) {
        recorder->notify_tick = notify;
        recorder->tick_userdata = userdata;
}

int64_t recorder_settled_until(const Recorder *recorder) {
        return recorder->recording ? recording_stored_until(recorder->recording)
                                   : clock_now_ns(CLOCK_REALTIME);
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
                .kernel_buffer_bytes =
                        capture.buffer_bytes + kernel_symbols_buffer_bytes(recorder->services.kernel),
                .max_memory_bytes = memory_max_bytes(recorder->settings.max_memory_bytes),
                .totals = recorder->totals,
                .uptime_ns = clock_now_ns(CLOCK_MONOTONIC) - recorder->born_ns,
        };
}
