/* The downloaded symbol files, by URL, in one flat folder under $XDG_CACHE_HOME. Any of them may be deleted
 * at any time, and several processes may share them. */
#pragma once

#include "common/base/error.h"

/* A file that is being downloaded. */
typedef struct CacheDraft {
        int fd;
        char *path; /* NULL if it is only in memory */
} CacheDraft;

#define CACHE_DRAFT_NONE ((CacheDraft){ .fd = -1 })

/* Makes the folder if need be. The caller frees its path. The error's message is a clause. */
int cache_prepare(Error *error, char **ret_folder);

/* With a NULL folder, nothing is found and nothing is kept. These two return a descriptor or 0, or -errno. */
int cache_open(const char *folder, const char *url);
int cache_draft_init(CacheDraft *draft, const char *folder);
void cache_draft_deinit(CacheDraft *draft);

/* Also drops the files that were used longest ago, if the cache has grown too big. */
void cache_keep(const char *folder, const char *url, CacheDraft *draft);
