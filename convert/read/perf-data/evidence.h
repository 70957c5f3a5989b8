/* What tells whether this host's files are those that a recording saw. */
#pragma once

#include <limits.h>

#include "convert/read/perf-data/header.h"

typedef struct Evidence {
        const PerfDataHeader *header;
        int64_t written_ns; /* the wall time at which the input was last written; INT64_MAX for a pipe */
} Evidence;

typedef struct CachePath {
        char text[PATH_MAX];
} CachePath;

/* A recording that was cut short names no host, and counts as this one's. */
bool evidence_allows_this_host(const Evidence *evidence);
/* It names this host, and the kernel's release that runs here. */
bool evidence_shows_this_release(const Evidence *evidence);

/* Bounds on the wall time of a record, if it is of this host. Its time may be 0. */
int64_t evidence_earliest_ns(const Evidence *evidence, int64_t time_ns);
int64_t evidence_latest_ns(const Evidence *evidence, int64_t time_ns);

/* Whether a wall time lies between a record and the recording's end. False if that can't be told. */
bool evidence_is_in_rest(const Evidence *evidence, int64_t time_ns, int64_t wall_ns);

/* Where perf keeps its copy of a build: `name` is elf, debug, vdso or kallsyms. Empty if there is no such
 * place. */
CachePath evidence_cache_path(const PerfBuildId *build, const char *name);
