#include "daemon/recorder.h"

#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "common/base/log.h"
#include "daemon/saved-settings.h"
#include "daemon/wall-clock.h"

/* For chunks that age while nothing is written. */
#define MIN_TRIM_INTERVAL_NS NS_PER_SEC
#define MAX_TRIM_INTERVAL_NS (60 * NS_PER_SEC)
/* By default, events alone take this many days to fill the store. */
#define DAYS_OF_EVENTS 8

struct Recorder {
        sd_event *event;
        const Config *config;
        Settings configured, settings;
        Settings lasting; /* what a restart would come back with */
        Services services;
        Totals totals;
        FloodGate gate;
        Recording *recording;
        sd_event_source *jobs_done, *trim_timer;
        int64_t born_ns;
        void (*notify_flushed)(void *userdata);
        void *notify_userdata;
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

static int on_trim_timer(sd_event_source *source, uint64_t usec, void *userdata) {
        Recorder *recorder = userdata;
        const Settings *settings = &recorder->settings;
        Store *store = recorder->services.store;

        store_trim(store, clock_now_ns(CLOCK_REALTIME));
        StoreSummary summary = store_summarize(store);
        recorder->gate.daily_bytes = settings->max_event_use_bytes != SIZE_AUTO
                                             ? settings->max_event_use_bytes
                                             : summary.budget.max_use_bytes / DAYS_OF_EVENTS;

        int64_t interval_ns = summary.size_bytes > summary.budget.room_bytes ? 0 : settings->retention.max_age_ns / 10 ?: MAX_TRIM_INTERVAL_NS;
        (void) sd_event_source_set_time_relative(
                source,
                (uint64_t) MIN(MAX(interval_ns, MIN_TRIM_INTERVAL_NS), MAX_TRIM_INTERVAL_NS) / NS_PER_US);
        (void) sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
        return 0;
}

static void apply_limits(Recorder *recorder) {
        store_set_retention(recorder->services.store, &recorder->settings.retention);
        on_trim_timer(recorder->trim_timer, 0, recorder);
}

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
            (r = sd_event_add_time(event, &recorder->trim_timer, CLOCK_MONOTONIC, 0, 0, on_trim_timer,
                                   recorder)) < 0 ||
            (r = workers_new(&services->workers)) < 0 ||
            (r = mapped_files_new(services->workers, &services->files)) < 0 ||
            (r = kernel_symbols_new(services->workers, &services->kernel)) < 0 ||
            (r = sd_event_add_io(event, &recorder->jobs_done, workers_fd(services->workers), EPOLLIN,
                                 on_jobs_done, recorder)) < 0)
                return r;

        saved_settings_load(store_path, &recorder->settings);
        if (settings_copy(&recorder->settings, &recorder->lasting) < 0)
                return -ENOMEM;
        apply_limits(recorder);
        *ret = TAKE_PTR(recorder);
        return 0;
}

void recorder_free(Recorder *recorder) {
        if (!recorder)
                return;

        recorder_stop(recorder);
        sd_event_source_disable_unref(recorder->jobs_done);
        sd_event_source_disable_unref(recorder->trim_timer);
        workers_free(recorder->services.workers);
        kernel_symbols_free(recorder->services.kernel);
        mapped_files_free(recorder->services.files);
        store_free(recorder->services.store);
        flood_gate_deinit(&recorder->gate);
        settings_deinit(&recorder->settings);
        settings_deinit(&recorder->lasting);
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

static int check_nothing_ends(const Recorder *recorder, const Settings *settings, const PidList *living,
                              Error *error) {
        if (scope_is_whole_host(&settings->scope))
                return 0;
        if (scope_is_whole_host(&recorder->settings.scope))
                return error_set(error, -EEXIST,
                                 "the whole host is being recorded, and this scope would end that. To look "
                                 "at one process, "
                                 "select it at export with --pid. To record nothing else, add --replace.");

        ARRAY_FOREACH(pid, &recorder->settings.scope.pids)
                if (!pid_list_contains(&settings->scope.pids, *pid) && pid_list_contains(living, *pid))
                        return error_set(error, -EEXIST,
                                         "process %u is being recorded, and this scope would end that. Name "
                                         "it too, or add --replace.",
                                         *pid);
        for (CgroupPatternKind kind = 0; kind < CGROUP_PATTERN_KIND_COUNT; kind++)
                ARRAY_FOREACH(pattern, &recorder->settings.scope.cgroups[kind])
                        if (!text_list_contains(&settings->scope.cgroups[kind], *pattern))
                                return error_set(error, -EEXIST,
                                                 "%s is being recorded, and this scope would end that. Name "
                                                 "it too, or add --replace.",
                                                 *pattern);
        return 0;
}

static int check_process(uint32_t pid, Error *error) {
        ProcessStatus status;
        int r = procfs_read_status(pid, &status);
        if (r == -ESRCH)
                return error_set(error, r,
                                 "there is no process %u. Give --pid a running one, or return to the "
                                 "configured scope with --reset.",
                                 pid);
        if (r < 0)
                return error_set(error, r, "cannot read process %u: %m. Run as root.", pid);
        if (status.pid != pid)
                return error_set(error, -ESRCH,
                                 "%u is a thread of process %u. Record that process, and select the thread "
                                 "at export with --tid.",
                                 pid, status.pid);
        return 0;
}

/* Those being recorded carry over as they are: some are no longer descendants of anything that is named, and
 * a named pid may have passed to a stranger. */
static int list_roots(Recorder *recorder, const Settings *settings, bool replace, Error *error,
                      PidList *roots) {
        bool carry_over = recorder->recording && !replace;
        int r;

        if (carry_over) {
                recording_flush(recorder->recording);
                if ((r = recording_list_pid_scope(recorder->recording, &recorder->settings.scope, roots)) <
                            0 ||
                    (r = check_nothing_ends(recorder, settings, roots, error)) < 0)
                        return r;
        }
        ARRAY_FOREACH(pid, &settings->scope.pids) {
                if (carry_over && pid_list_contains(&recorder->settings.scope.pids, *pid))
                        continue;
                if ((r = check_process(*pid, error)) < 0 || (r = ARRAY_APPEND(roots, *pid)) < 0)
                        return r;
        }
        return 0;
}

static void announce(const Recorder *recorder) {
        CaptureStatus status = recording_status(recorder->recording);
        const char *scope =
                scope_is_whole_host(&recorder->settings.scope) ? "the whole host" : "the processes in scope";

        char frequency[16];
        (void) snprintf(frequency, sizeof frequency, "%u", recorder->settings.frequency);
        log_with_fields(
                LOG_INFO,
                LOG_EVENT("recording", "NETTRACED_BACKEND", status.backend, "NETTRACED_FREQUENCY", frequency),
                "recording %s at %u Hz with the %s back end", scope, recorder->settings.frequency,
                status.backend);
        if (status.note)
                log_warning("%s", status.note);
        (void) sd_notifyf(false, "STATUS=Recording %s at %u Hz (%s)", scope, recorder->settings.frequency,
                          status.backend);
}

/* Takes `next`, which may be NULL. */
static void hand_over(Recorder *recorder, Recording *next) {
        int64_t wall_ns = wall_clock_await_millisecond();

        if (recorder->recording)
                recording_end(recorder->recording, wall_ns);
        recording_free(recorder->recording);
        recorder->recording = next;
        if (next)
                recording_begin(next, wall_ns);
        on_flushed(recorder);
}

int recorder_start(Recorder *recorder, const Settings *settings, StartFlags flags, Error *error) {
        _cleanup_(settings_deinit) Settings copy = { 0 };
        _cleanup_(pid_list_deinit) PidList roots = { 0 };
        int r = settings_copy(settings, &copy);
        if (r < 0 || (r = list_roots(recorder, settings, flags & START_REPLACE, error, &roots)) < 0)
                return r;

        const RecordingOptions options = {
                .capture = { settings->backend, (NS_PER_SEC + settings->frequency / 2) / settings->frequency,
                             &settings->scope, &roots, &settings->extras, flags & START_WITH_WHAT_WORKS },
                .runtimes = { settings->attach_dotnet, &settings->extras.dotnet },
                .chunk_ns = settings->chunk_ns,
                .on_flushed = on_flushed,
                .userdata = recorder,
        };
        Recording *next;
        r = recording_new(recorder->event, &recorder->services, &options, error, &next);
        if (r < 0)
                return r;

        hand_over(recorder, next);
        settings_deinit(&recorder->settings);
        recorder->settings = TAKE_STRUCT(copy);
        announce(recorder);
        return 0;
}

void recorder_stop(Recorder *recorder) {
        if (!recorder->recording)
                return;

        hand_over(recorder, NULL);
        store_settle(recorder->services.store);
        log_with_fields(LOG_INFO, LOG_EVENT("stopped"), "stopped recording");
        (void) sd_notify(false, "STATUS=Not recording");
}

static int apply_over(const Settings *configured, const Settings *started, Settings *settings) {
        return settings_copy(configured, settings) ?: settings_take(settings, started, SOURCE_START);
}

static void replace_settings(Settings *settings, Settings *next) {
        settings_deinit(settings);
        *settings = TAKE_STRUCT(*next);
}

int recorder_reload(Recorder *recorder, Error *error) {
        _cleanup_(settings_deinit) Settings configured = { 0 }, settings = { 0 }, lasting = { 0 };

        int r = config_load(recorder->config, error, &configured);
        if (r >= 0 && (r = apply_over(&configured, &recorder->settings, &settings)) >= 0)
                r = apply_over(&configured, &recorder->lasting, &lasting);

        /* The pids that `start` named carry over as they are; the config's scope is meant as it stands. */
        if (r >= 0 && recorder->recording && !settings_record_alike(&settings, &recorder->settings))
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

        replace_settings(&recorder->configured, &configured);
        replace_settings(&recorder->settings, &settings);
        replace_settings(&recorder->lasting, &lasting);
        apply_limits(recorder);
        log_with_fields(LOG_INFO, LOG_EVENT("reloaded"), "read the config again");
        return 0;
}

int recorder_remember(Recorder *recorder, Error *error) {
        Settings *settings = &recorder->settings, *lasting = &recorder->lasting, next;
        const Settings *configured = &recorder->configured;

        /* After a restart, a pid may mean another process. Without its pids, a scope of nothing else would be
         * the whole host, so neither that start nor its settings last. */
        bool only_pids = settings->scope.pids.count > 0 && !scope_has_cgroups(&settings->scope);
        bool started_pids = settings->sources[SETTING_PIDS] == SOURCE_START;
        if (settings_copy(only_pids && started_pids ? lasting : settings, &next) < 0)
                return -ENOMEM;
        if (next.sources[SETTING_PIDS] == SOURCE_START)
                next.scope.pids.count = 0;

        next.autostart =
                recorder->recording && (!only_pids || (started_pids ? lasting : configured)->autostart);
        next.sources[SETTING_AUTOSTART] = next.autostart == configured->autostart
                                                  ? configured->sources[SETTING_AUTOSTART]
                                                  : SOURCE_START;
        settings->autostart = next.autostart;
        settings->sources[SETTING_AUTOSTART] = next.sources[SETTING_AUTOSTART];
        settings_deinit(lasting);
        *lasting = next;
        return saved_settings_save(store_path(recorder->services.store), lasting, error);
}

int64_t recorder_flush(Recorder *recorder) {
        int64_t mark = clock_now_ns(CLOCK_MONOTONIC);
        if (recorder->recording)
                recording_flush(recorder->recording);
        return mark;
}

bool recorder_has_flushed(const Recorder *recorder, int64_t mark) {
        return !recorder->recording || recording_has_stored(recorder->recording, mark);
}

void recorder_on_flushed(Recorder *recorder, void (*notify)(void *userdata), void *userdata) {
        recorder->notify_flushed = notify;
        recorder->notify_userdata = userdata;
}

int64_t recorder_settled_until(const Recorder *recorder) {
        return recorder->recording ? recording_stored_until(recorder->recording)
                                   : clock_now_ns(CLOCK_REALTIME);
}

static CaptureStatus capture_status_of(const Recorder *recorder) {
        if (!recorder->recording)
                return (CaptureStatus){ .kernel_time_ns = -1 };

        _cleanup_(pid_list_deinit) PidList living = { 0 };
        const Scope *scope = &recorder->settings.scope;
        CaptureStatus status = recording_status(recorder->recording);
        if (!status.note && store_summarize(recorder->services.store).budget.disk_is_short)
                status.note = "the store's disk has less room than KeepFree asks for, so little history is "
                              "kept. Free some space, or lower KeepFree.";
        if (status.note || scope->pids.count == 0 || scope_has_cgroups(scope))
                return status;

        ProcessStatus process;
        ARRAY_FOREACH(pid, &scope->pids)
                if (procfs_read_status(*pid, &process) >= 0 && !process.zombie)
                        return status;
        if (recording_list_pid_scope(recorder->recording, scope, &living) >= 0 && living.count == 0)
                status.note = "every process in scope has exited. Start with another scope, or return to the "
                              "configured one with --reset.";
        return status;
}

RecorderStatus recorder_status(const Recorder *recorder) {
        return (RecorderStatus){
                .recording = recorder->recording != NULL,
                .capture = capture_status_of(recorder),
                .totals = recorder->totals,
                .uptime_ns = clock_now_ns(CLOCK_MONOTONIC) - recorder->born_ns,
        };
}
