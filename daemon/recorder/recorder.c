#include "daemon/recorder/recorder.h"

#include "daemon/base/debug-log.h"
#include "daemon/base/journal.h"
#include "daemon/recorder/recorder-private.h"
#include "daemon/recorder/saved-settings.h"

static int on_jobs_done(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Recorder *recorder = userdata;

        workers_finish_jobs(recorder->services.workers);
        if (recorder->recording)
                recording_resume(recorder->recording);
        return 0;
}

static int on_store_jobs_done(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Recorder *recorder = userdata;

        recorder_charge_store(recorder);
        store_finish_jobs(recorder->services.store);
        recorder_notify_flushed(recorder);
        return 0;
}

static void on_oom_kill(const OomKill *kill, void *userdata) {
        Recorder *recorder = userdata;
        OomKill own = *kill;

        own.has_growth =
                recorder->recording && (recording_status(recorder->recording).recorded & RECORDED_GROWTH);
        recorder->oom_kills++;
        if (recorder->notify_oom_kill)
                recorder->notify_oom_kill(recorder, &own);
}

void recorder_on_oom_kill(Recorder *recorder, void (*notify)(Recorder *recorder, const OomKill *kill)) {
        recorder->notify_oom_kill = notify;
}

static void apply_log_settings(const Settings *settings) {
        journal_set_level(settings->log_level);
        debug_log_pids = settings->log_level == LOG_DEBUG ? &settings->log_pids : NULL;
}

static int open_services(Services *services, const char *store_path, Error *error) {
        int r = store_open(store_path, error, &services->store);
        if (r < 0)
                return r;
        r = memory_budget_new(&services->memory);
        if (r < 0)
                return r;
        r = errands_new(&services->errands);
        if (r < 0)
                return r;
        r = workers_new(&services->workers);
        if (r < 0)
                return r;
        r = mapped_files_new(services->workers, services->errands, services->memory, &services->files);
        if (r < 0)
                return r;
        r = line_finder_new(services->workers, services->memory, &services->lines);
        if (r < 0)
                return r;
        return kernel_symbols_new(services->workers, &services->kernel);
}

static int watch(Recorder *recorder) {
        const Services *services = &recorder->services;
        sd_event *event = recorder->event;

        int r = trimmer_init(&recorder->trimmer, event, services->store, &recorder->gate,
                             &recorder->settings);
        if (r < 0)
                return r;
        r = recorder_add_renewal_timer(recorder);
        if (r < 0)
                return r;
        r = sd_event_add_io(event, &recorder->jobs_done, workers_fd(services->workers), EPOLLIN, on_jobs_done,
                            recorder);
        if (r < 0)
                return r;
        return sd_event_add_io(event, &recorder->store_jobs_done, store_fd(services->store), EPOLLIN,
                               on_store_jobs_done, recorder);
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
                                .services.on_oom_kill = on_oom_kill,
                                .services.userdata = recorder,
                                .born_ns = clock_now_ns(CLOCK_MONOTONIC) };

        int r = config_load(config, error, &recorder->configured);
        if (r < 0)
                return r;
        r = settings_copy(&recorder->configured, &recorder->settings);
        if (r < 0)
                return r;
        r = open_services(&recorder->services, store_path, error);
        if (r < 0)
                return r;
        r = watch(recorder);
        if (r < 0)
                return r;

        apply_log_settings(&recorder->configured);
        saved_settings_load(store_path, &recorder->settings);
        if (settings_copy(&recorder->settings, &recorder->lasting) < 0)
                return -ENOMEM;
        trimmer_apply(&recorder->trimmer);
        store_settle(recorder->services.store);
        recorder->governor = governor_make(recorder_measure_cpu(recorder));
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
        line_finder_stop(recorder->services.lines);
        bool all_ended = workers_free(recorder->services.workers);
        line_finder_free(recorder->services.lines);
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

static int apply_over(const Settings *configured, const Settings *started, Settings *settings) {
        return settings_copy(configured, settings) ?: settings_take(settings, started, SOURCE_START);
}

int recorder_reload(Recorder *recorder, Error *error) {
        _cleanup_(settings_deinit) Settings configured = { 0 }, settings = { 0 }, lasting = { 0 };
        double max_cpu_percent_before = recorder->settings.max_cpu_percent;

        int r = config_load(recorder->config, error, &configured);
        if (r >= 0)
                r = apply_over(&configured, &recorder->settings, &settings);
        if (r >= 0)
                r = apply_over(&configured, &recorder->lasting, &lasting);

        /* The pids that `start` named carry over as they are; the config's scope is meant as it stands. */
        if (r >= 0 && recorder_records_for_good(recorder) &&
            !settings_record_alike(&settings, &recorder->settings))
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
        settings_replace(&recorder->configured, &configured);
        settings_replace(&recorder->settings, &settings);
        settings_replace(&recorder->lasting, &lasting);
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

int64_t recorder_flush(Recorder *recorder, FlushFlags flags) {
        return recorder->recording ? recording_flush(recorder->recording, flags)
                                   : clock_now_ns(CLOCK_MONOTONIC);
}

bool recorder_has_flushed(const Recorder *recorder, int64_t mark) {
        return !recorder->recording || recording_has_stored(recorder->recording, mark);
}

int64_t recorder_settled_until(const Recorder *recorder) {
        return recorder->recording ? recording_stored_until(recorder->recording)
                                   : clock_now_ns(CLOCK_REALTIME);
}
