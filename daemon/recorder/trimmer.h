/* Holds the store and the events' share of it to the settings, also while nothing is recorded. All that it is
 * given is only lent. Zeroed, it can be deinited. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/records/flood-gate.h"
#include "daemon/settings/settings.h"
#include "daemon/store/store.h"

typedef struct Trimmer {
        Store *store;
        FloodGate *gate;
        const Settings *settings;
        sd_event_source *timer;
} Trimmer;

int trimmer_init(Trimmer *trimmer, sd_event *event, Store *store, FloodGate *gate, const Settings *settings);
void trimmer_deinit(Trimmer *trimmer);

/* To be called whenever the settings' limits may have changed. */
void trimmer_apply(Trimmer *trimmer);
