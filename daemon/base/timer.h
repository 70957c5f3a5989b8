/* Timers of the event loop that fire once each time that they are set. Times are monotonic. */
#pragma once

#include <systemd/sd-event.h>

#include "common/base/clock.h"

/* An exact one that is not set yet. */
static inline int timer_new(sd_event *event, sd_event_time_handler_t handler, void *userdata,
                            sd_event_source **ret) {
        int r = sd_event_add_time(event, ret, CLOCK_MONOTONIC, UINT64_MAX, 1, handler, userdata);
        return r < 0 ? r : sd_event_source_set_enabled(*ret, SD_EVENT_OFF);
}

static inline void timer_set_at(sd_event_source *timer, int64_t time_ns) {
        (void) sd_event_source_set_time(timer, clock_deadline_us(time_ns));
        (void) sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

static inline void timer_set_after(sd_event_source *timer, int64_t delay_ns) {
        timer_set_at(timer, clock_now_ns(CLOCK_MONOTONIC) + delay_ns);
}

static inline void timer_cancel(sd_event_source *timer) {
        (void) sd_event_source_set_enabled(timer, SD_EVENT_OFF);
}
