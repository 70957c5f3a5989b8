/* Where the configured settings come from: the config file, its drop-ins, and `-o`. */
#pragma once

#include "daemon/settings/settings.h"

/* The texts are not its own. */
typedef struct Config {
        const char *path; /* NULL for the default one, which need not be there */
        ARRAY(const char *) overrides;
} Config;

/* Reads all of it anew. A bad override is -EDOM. */
int config_load(const Config *config, Error *error, Settings *ret);
