/* Which of the .NET runtime's events the user has asked for. */
#pragma once

#include "common/base/error.h"
#include "daemon/settings/scope.h"

/* All of them must fit one command to the runtime, whose size has 16 bits. */
#define DOTNET_MAX_PROVIDERS 32
#define DOTNET_MAX_PROVIDER_NAME_BYTES 200

typedef struct DotnetProvider {
        char name[DOTNET_MAX_PROVIDER_NAME_BYTES + 1];
        uint64_t keywords;
        uint32_t level;
        bool takes_all; /* that its keywords and level give; else only the events of `sets` */
        unsigned sets;
} DotnetProvider;

typedef struct DotnetProviders {
        DotnetProvider items[DOTNET_MAX_PROVIDERS];
        size_t count;
} DotnetProviders;

/* Whether it is the name of a set, or Provider:keywords:level. */
bool dotnet_is_event_choice(const char *word);

int dotnet_providers_parse(const TextList *words, Error *error, DotnetProviders *ret);

/* Returns the index, or -ENOENT. */
int dotnet_providers_find(const DotnetProviders *providers, const char *name);

/* Whether the words ask for the starts and pauses of garbage collections. */
bool dotnet_words_take_gc(const TextList *words);

typedef enum DotnetUse {
        DOTNET_USE_NONE,
        DOTNET_USE_PLAIN,
        DOTNET_USE_WITH_STACK,
        DOTNET_USE_WITH_CODE, /* the method that it announces stands for its stack, and so gets a name */
} DotnetUse;

DotnetUse dotnet_provider_use(const DotnetProvider *provider, uint32_t event_id);

/* No set has an event with this id or a higher one. */
#define DOTNET_SET_ID_LIMIT 256
