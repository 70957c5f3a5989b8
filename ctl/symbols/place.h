/* One value of --symbols: a folder or a server. Opening one checks it, and reads or fetches nothing. */
#pragma once

#include <fcntl.h>

#include "common/base/array.h"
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

typedef ARRAY(Place *) Places;

/* In their order, until the search is done. */
static inline int places_look(const Places *places, Search *search, Warnings *warnings) {
        ARRAY_FOREACH(place, places)
                if (!search_is_done(search) && (*place)->look(*place, search, warnings) < 0)
                        return -ENOMEM;
        return 0;
}

/* Gives a descriptor of the file that is the goal, or -ENOENT. */
static inline int places_open(const Places *places, const Identity *identity, SearchGoal goal,
                              Warnings *warnings) {
        _cleanup_(search_freep) Search *search = NULL;
        const char *path;

        if (search_new(identity, goal, &search) < 0 || places_look(places, search, warnings) < 0 ||
            !search_is_done(search))
                return -ENOENT;

        int fd = fcntl(search_file(search, &path), F_DUPFD_CLOEXEC, 0);
        return fd < 0 ? negative_errno() : fd;
}

/* The path must outlive the place. */
int folder_open(const char *path, Error *error, Place **ret);

/* `patience_ns` is for all its downloads together. Returns -EINVAL for a URL that is of no use. */
int server_open(const char *url, int64_t patience_ns, Error *error, Place **ret);
