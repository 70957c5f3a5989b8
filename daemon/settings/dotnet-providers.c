#include "daemon/settings/dotnet-providers.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/nettrace/dotnet-ids.h"

#define THREAD_POOL_WORD "threadpool"
#define MAX_KEYWORD_DIGITS 16
#define EVENTS_OF_A_SET 8

/* These tell the command line, which is never stored. */
#define RUNTIME_START_EVENT 187
#define PROCESS_INFO_PROVIDER "Microsoft-DotNETCore-EventPipe"

// clang-format off
static const struct {
        const char *name;
        uint64_t keywords;
        uint32_t level;
        struct {
                uint32_t id;
                DotnetUse use;
        } events[EVENTS_OF_A_SET];
} sets[] = {
        { "gc", DOTNET_KEYWORD_GC, DOTNET_LEVEL_INFORMATIONAL, {
                { 1, DOTNET_USE_PLAIN }, { 2, DOTNET_USE_PLAIN }, /* start and stop */
                { 4, DOTNET_USE_PLAIN },                          /* heap sizes */
                { 9, DOTNET_USE_PLAIN }, { 8, DOTNET_USE_PLAIN }, /* threads are suspended */
                { 7, DOTNET_USE_PLAIN }, { 3, DOTNET_USE_PLAIN }, /* and restarted */
                { 35, DOTNET_USE_WITH_STACK } } },                /* what triggered it */
        { "jit", 0x10, DOTNET_LEVEL_VERBOSE, { { 145, DOTNET_USE_PLAIN }, { DOTNET_METHOD_LOAD, DOTNET_USE_WITH_CODE } } },
        { "exceptions", 0x8000, DOTNET_LEVEL_INFORMATIONAL, { { 80, DOTNET_USE_WITH_STACK } } },
        { "contention", 0x4000, DOTNET_LEVEL_INFORMATIONAL, { { 81, DOTNET_USE_WITH_STACK }, { 91, DOTNET_USE_PLAIN } } },
};
// clang-format on

static bool parse_keywords(const char **text, uint64_t *ret) {
        const char *digits = startswith(*text, "0x") ?: startswith(*text, "0X") ?: *text;
        size_t count = strspn(digits, "0123456789abcdefABCDEF");

        *ret = count > 0 ? strtoull(digits, NULL, 16) : UINT64_MAX;
        *text = digits + count;
        return count <= MAX_KEYWORD_DIGITS;
}

/* Keywords and a level that are left out take everything. */
static bool parse_provider(const char *word, DotnetProvider *ret) {
        const char *rest = strchr(word, ':');
        if (!rest || rest == word || rest - word > DOTNET_MAX_PROVIDER_NAME_BYTES)
                return false;

        *ret = (DotnetProvider){ .takes_all = true, .level = DOTNET_LEVEL_VERBOSE };
        for (size_t i = 0; word + i < rest; i++) {
                if (!isascii(word[i]) || !isgraph(word[i]) || word[i] == '*')
                        return false;
                ret->name[i] = word[i];
        }
        if (strcasecmp(ret->name, DOTNET_PROVIDER) == 0)
                memcpy(ret->name, DOTNET_PROVIDER, sizeof DOTNET_PROVIDER);

        rest++;
        if (!parse_keywords(&rest, &ret->keywords))
                return false;
        if (rest[0] != ':' || !rest[1])
                return !rest[0] || streq(rest, ":");
        ret->level = (uint32_t) (rest[1] - '0');
        return ret->level <= DOTNET_LEVEL_VERBOSE && !rest[2];
}

static bool parse_word(const char *word, DotnetProvider *ret) {
        for (unsigned i = 0; i < ELEMENTSOF(sets); i++)
                if (strcasecmp(word, sets[i].name) == 0) {
                        *ret = (DotnetProvider){ .name = DOTNET_PROVIDER,
                                                 .keywords = sets[i].keywords,
                                                 .level = sets[i].level,
                                                 .sets = 1U << i };
                        return true;
                }
        return parse_provider(word, ret);
}

bool dotnet_is_event_choice(const char *word) {
        DotnetProvider provider;
        return strcasecmp(word, THREAD_POOL_WORD) == 0 || parse_word(word, &provider);
}

bool dotnet_words_take_thread_pool(const TextList *words) {
        ARRAY_FOREACH(word, words)
                if (strcasecmp(*word, THREAD_POOL_WORD) == 0)
                        return true;
        return false;
}

bool dotnet_words_take_gc(const TextList *words) {
        DotnetProvider provider;

        ARRAY_FOREACH(word, words)
                if (parse_word(*word, &provider) && streq(provider.name, DOTNET_PROVIDER) &&
                    (provider.keywords & DOTNET_KEYWORD_GC) && provider.level >= DOTNET_LEVEL_INFORMATIONAL)
                        return true;
        return false;
}

int dotnet_providers_find(const DotnetProviders *providers, const char *name) {
        for (size_t i = 0; i < providers->count; i++)
                if (strcasecmp(providers->items[i].name, name) == 0)
                        return (int) i;
        return -ENOENT;
}

int dotnet_providers_parse(const TextList *words, Error *error, DotnetProviders *ret) {
        DotnetProviders providers = { 0 };

        ARRAY_FOREACH(word, words) {
                DotnetProvider more;
                if (strcasecmp(*word, THREAD_POOL_WORD) == 0)
                        continue;
                if (!parse_word(*word, &more))
                        return error_set(error, -EINVAL, "\"%.100s\" names no .NET events.", *word);

                int index = dotnet_providers_find(&providers, more.name);
                if (index >= 0) {
                        DotnetProvider *provider = &providers.items[index];
                        provider->keywords |= more.keywords;
                        provider->level = MAX(provider->level, more.level);
                        provider->takes_all |= more.takes_all;
                        provider->sets |= more.sets;
                } else if (providers.count < DOTNET_MAX_PROVIDERS)
                        providers.items[providers.count++] = more;
                else
                        return error_set(error, -EINVAL,
                                         "at most %d .NET providers can be recorded. Give --dotnet fewer.",
                                         DOTNET_MAX_PROVIDERS);
        }
        *ret = providers;
        return 0;
}

DotnetUse dotnet_provider_use(const DotnetProvider *provider, uint32_t event_id) {
        bool is_runtime = streq(provider->name, DOTNET_PROVIDER);

        if (provider->only_id != 0)
                return event_id == provider->only_id ? DOTNET_USE_WITH_STACK : DOTNET_USE_NONE;
        for (size_t i = 0; is_runtime && i < ELEMENTSOF(sets); i++)
                FOREACH_ARRAY(event, sets[i].events, EVENTS_OF_A_SET)
                        if (event->id == event_id && event->use != DOTNET_USE_NONE)
                                return provider->takes_all || provider->sets & 1U << i ? event->use
                                                                                       : DOTNET_USE_NONE;

        bool tells_command_line = strcasecmp(provider->name, PROCESS_INFO_PROVIDER) == 0 ||
                                  (event_id == RUNTIME_START_EVENT &&
                                   (is_runtime || strcasecmp(provider->name, DOTNET_RUNDOWN_PROVIDER) == 0));
        return provider->takes_all && !tells_command_line ? DOTNET_USE_WITH_STACK : DOTNET_USE_NONE;
}
