/* A key of a chunk's Trace block: which events were being recorded, though the chunk may have none of them.
 * Its value is "none", or words between spaces:
 *
 *   user:GLOB                  a --user-event
 *   dotnet:PROVIDER/ID         one event
 *   dotnet:PROVIDER:KEYWORDS   all that these give, in hex */
#pragma once

#include "common/base/buffer.h"

#define NETTRACE_KEY_EVENTS "nettraced.events"
#define EVENT_CHOICES_NONE "none"

#define USER_EVENTS_PROVIDER "user_events"

typedef struct ChosenEvent {
        const char *provider, *name;
        uint32_t id;
        uint64_t keyword; /* 0 if it is not known */
} ChosenEvent;

void event_choices_add_user(Buffer *choices, const char *glob);
void event_choices_add_dotnet_event(Buffer *choices, const char *provider, uint32_t id);
void event_choices_add_dotnet_provider(Buffer *choices, const char *provider, uint64_t keywords);

bool event_choices_take(const char *choices, const ChosenEvent *event);
