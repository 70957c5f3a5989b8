#include "common/nettrace/event-choices.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/text.h"

#define USER_PREFIX "user:"
#define DOTNET_PREFIX "dotnet:"
#define MAX_WORD_BYTES 512

static const char *separator(const Buffer *choices) {
        return choices->size > 0 ? " " : "";
}

void event_choices_add_user(Buffer *choices, const char *glob) {
        buffer_printf(choices, "%s" USER_PREFIX "%s", separator(choices), glob);
}

void event_choices_add_dotnet_event(Buffer *choices, const char *provider, uint32_t id) {
        buffer_printf(choices, "%s" DOTNET_PREFIX "%s/%" PRIu32, separator(choices), provider, id);
}

void event_choices_add_dotnet_provider(Buffer *choices, const char *provider, uint64_t keywords) {
        buffer_printf(choices, "%s" DOTNET_PREFIX "%s:%" PRIx64, separator(choices), provider, keywords);
}

/* A tracepoint's name may go on: NAME.1 for one of several formats, PROVIDER_L4K1 for EventHeader. */
static bool glob_takes(const char *glob, const ChosenEvent *event) {
        bool is_plain = streq(event->provider, USER_EVENTS_PROVIDER);
        const char *name = is_plain ? event->name : event->provider, *rest = startswith(glob, name);

        return fnmatch(glob, name, 0) == 0 || (rest && startswith(rest, is_plain ? "." : "_"));
}

static bool dotnet_takes(const char *choice, const ChosenEvent *event) {
        size_t size = strlen(event->provider);

        if (strncasecmp(choice, event->provider, size) != 0)
                return false;
        if (choice[size] == '/')
                return strtoull(choice + size + 1, NULL, 10) == event->id;
        return choice[size] == ':' &&
               (event->keyword == 0 || (strtoull(choice + size + 1, NULL, 16) & event->keyword));
}

bool event_choices_take(const char *choices, const ChosenEvent *event) {
        for (size_t size; *choices; choices += size + (choices[size] == ' ')) {
                char word[MAX_WORD_BYTES];

                size = strcspn(choices, " ");
                (void) snprintf(word, sizeof word, "%.*s", (int) MIN(size, sizeof word - 1), choices);
                const char *glob = startswith(word, USER_PREFIX), *dotnet = startswith(word, DOTNET_PREFIX);
                if (glob ? glob_takes(glob, event) : dotnet && dotnet_takes(dotnet, event))
                        return true;
        }
        return false;
}
