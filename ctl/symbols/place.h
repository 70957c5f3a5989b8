/* One value of --symbols: a folder or a server. Opening one checks it, and reads or fetches nothing. */
#pragma once

#include "common/base/error.h"
#include "convert/stream/warnings.h"
#include "ctl/symbols/search.h"

typedef struct Place Place;

/* An implementation starts with this struct. */
struct Place {
        /* Offers files until the search is done. Only a lack of memory fails it. */
        int (*look)(Place *place, Search *search, Warnings *warnings);
        void (*free)(Place *place);
};

/* The path must outlive the place. */
int folder_open(const char *path, Error *error, Place **ret);

/* `patience_ns` is for all its downloads together. Returns -EINVAL for a URL that is of no use. */
int server_open(const char *url, int64_t patience_ns, Error *error, Place **ret);
