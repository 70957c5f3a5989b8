/* Which samples a job is about, as the user gave it. Plain data; a zeroed selection takes everything. */
#pragma once

#include "common/base/array.h"
#include "common/base/cgroup-path.h"
#include "convert/read/sources/sources.h"
#include "convert/write/base/grouping.h"

typedef enum BoundKind {
        BOUND_NONE,
        BOUND_WALL,       /* a wall time */
        BOUND_FROM_START, /* a span from the start of the input */
} BoundKind;

typedef struct Bound {
        BoundKind kind;
        int64_t ns;
} Bound;

typedef enum TimeKind {
        TIME_CPU,
        TIME_BLOCKED,
        TIME_WALL,
} TimeKind;

typedef ARRAY(uint32_t) IdList;
typedef ARRAY(const char *) PatternList; /* the texts are not owned */

/* A sample must match every list that is not empty, in any of its items. The pids and the cgroups are one
 * list: they name processes as a recording's scope does. */
typedef struct Selection {
        Bound since, until;
        int64_t last_ns;
        TimeKind time;
        MemoryKind memory;
        const char *event_name;   /* or NULL; not owned. With a kind of memory that has stacks, its name. */
        const char *weight_field; /* of that event, or NULL to count it; not owned */
        bool is_native;           /* an interpreter's own frames stay, and .NET's raw names */
        IdList pids, tids;
        PatternList cgroups[CGROUP_PATTERN_KIND_COUNT];
        PatternList comms, hosts;
        PatternList only[GROUPING_COUNT]; /* exact names of groups */
        PatternList focus, ignore;        /* a stack must have a frame of the first, and none of the second */
        bool may_keep_no_stack;           /* for a side of a diff, in which a function may be new or gone */
        int64_t default_last_ns;          /* of the daemon's store, if not a minute */
} Selection;

void selection_deinit(Selection *selection);

typedef struct Window {
        Span span;       /* an open side is INT64_MIN or INT64_MAX */
        int64_t last_ns; /* if not 0, the window is this long and ends with the input, wherever that is */
} Window;

Window selection_window(const Selection *selection, const Sources *sources);

bool selection_takes_thread(const Selection *selection, const Catalog *catalog, const Thread *thread);
/* As for its main thread. The process need not be the catalog's own. */
bool selection_takes_process(const Selection *selection, const Catalog *catalog, const Process *process);
bool selection_takes_host(const Selection *selection, const Catalog *catalog, uint32_t host);

/* Whether it needs what may come late with a process's name. */
bool selection_asks_of_names(const Selection *selection);

static inline bool selection_asks_of_frames(const Selection *selection) {
        return selection->focus.count > 0 || selection->ignore.count > 0;
}

/* Whether a chunk's summary, which has only CPU time by names and cgroups, can tell what is selected. */
bool selection_suits_summaries(const Selection *selection);
