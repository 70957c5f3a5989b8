#include "daemon/recorder/trimmer.h"

#include "common/base/clock.h"

/* For chunks that age while nothing is written. */
#define MIN_TRIM_INTERVAL_NS NS_PER_SEC
#define MAX_TRIM_INTERVAL_NS (60 * NS_PER_SEC)
/* By default, events alone take this many days to fill the store. */
#define DAYS_OF_EVENTS 8

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata) {
        const Trimmer *trimmer = userdata;
        const Settings *settings = trimmer->settings;
        Store *store = trimmer->store;

        store_trim(store, clock_now_ns(CLOCK_REALTIME));
        StoreSummary summary = store_summarize(store);
        trimmer->gate->daily_bytes = settings->max_event_use_bytes != SIZE_AUTO
                                             ? settings->max_event_use_bytes
                                             : summary.budget.max_use_bytes / DAYS_OF_EVENTS;

        int64_t interval_ns = settings->retention.max_age_ns > 0 ? settings->retention.max_age_ns / 10
                                                                 : MAX_TRIM_INTERVAL_NS;
        (void) sd_event_source_set_time_relative(
                source,
                (uint64_t) MIN(MAX(interval_ns, MIN_TRIM_INTERVAL_NS), MAX_TRIM_INTERVAL_NS) / NS_PER_US);
        (void) sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
        return 0;
}

int trimmer_init(Trimmer *trimmer, sd_event *event, Store *store, FloodGate *gate, const Settings *settings) {
        *trimmer = (Trimmer){ .store = store, .gate = gate, .settings = settings };
        return sd_event_add_time(event, &trimmer->timer, CLOCK_MONOTONIC, 0, 0, on_timer, trimmer);
}

void trimmer_deinit(Trimmer *trimmer) {
        trimmer->timer = sd_event_source_disable_unref(trimmer->timer);
}

void trimmer_apply(Trimmer *trimmer) {
        store_set_retention(trimmer->store, &trimmer->settings->retention);
        on_timer(trimmer->timer, 0, trimmer);
}
