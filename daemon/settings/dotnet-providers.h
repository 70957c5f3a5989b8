/* Which of the .NET runtime's events the user has asked for. */
#pragma once

#include "common/base/error.h"
#include "daemon/settings/scope.h"

/* All of them must fit one command to the runtime, whose size has 16 bits. */
#define DOTNET_MAX_PROVIDERS 32
#define DOTNET_MAX_PROVIDER_NAME_BYTES 200

#define DOTNET_KEYWORD_GC 0x1
#define DOTNET_LEVEL_INFORMATIONAL 4
#define DOTNET_LEVEL_VERBOSE 5

typedef struct DotnetProvider {
        char name[DOTNET_MAX_PROVIDER_NAME_BYTES + 1];
        uint64_t keywords;
        uint32_t level;
        const char *arguments; /* static, or NULL */
        bool takes_all; /* that its keywords and level give; else only the events of `sets`, and `only_id` */
        unsigned sets;
        uint32_t only_id; /* or 0 */
} DotnetProvider;

typedef struct DotnetProviders {
        DotnetProvider items[DOTNET_MAX_PROVIDERS];
        size_t count;
} DotnetProviders;

/* Whether it is the name of a set, or Provider:keywords:level. */
bool dotnet_is_event_choice(const char *word);

/* The thread pool has sessions of its own, so its word adds no provider. */
int dotnet_providers_parse(const TextList *words, Error *error, DotnetProviders *ret);

/* Returns the index, or -ENOENT. */
int dotnet_providers_find(const DotnetProviders *providers, const char *name);

/* Whether the words ask for the starts and pauses of garbage collections. */
bool dotnet_words_take_gc(const TextList *words);
bool dotnet_words_take_thread_pool(const TextList *words);

typedef enum DotnetUse {
        DOTNET_USE_NONE,
        DOTNET_USE_PLAIN,
        DOTNET_USE_WITH_STACK,
        DOTNET_USE_WITH_CODE, /* the method that it announces stands for its stack, and so gets a name */
} DotnetUse;

DotnetUse dotnet_provider_use(const DotnetProvider *provider, uint32_t event_id);

/* No event is asked for by this id or a higher one. */
#define DOTNET_SET_ID_LIMIT 512
