/* The names and layouts of events whose files give none, or wrong ones. */
#pragma once

#include "common/base/macro.h"

typedef struct KnownEvent {
        uint32_t id;
        const char *name;   /* NULL where the file knows better */
        const char *fields; /* for layout_init_described() */
} KnownEvent;

/* NULL if there is none. */
const KnownEvent *known_event_find(const char *provider, uint32_t id);

/* Whether the fields that its events declare must be ignored. */
bool known_provider_misdeclares(const char *provider);
