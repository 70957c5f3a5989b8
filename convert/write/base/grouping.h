/* What `--by` chooses: which samples share a profile, a track or a row of the timeline. */
#pragma once

#include "common/base/cgroup-path.h"
#include "common/base/json.h"
#include "convert/stream/catalog.h"

typedef enum Grouping {
        BY_PROCESS,
        BY_THREAD,
        BY_ALL,
        /* From here on, a group is all the processes that share a name. */
        BY_PROGRAM,
        BY_UNIT,
        BY_CONTAINER,
        BY_HOST,
        GROUPING_COUNT,
} Grouping;

/* As `--by` takes them. */
extern const char *const grouping_names[GROUPING_COUNT];

static inline bool grouping_is_by_name(Grouping by) {
        return by >= BY_PROGRAM;
}

/* The name of the process's unit, container or host, or for any other grouping its own; empty if it has none.
 * It may lie in `room`. */
Bytes group_name(const Catalog *catalog, const Process *process, Grouping by, ContainerName *room);

/* Whether that name, as JSON gives it, is `name`. */
bool group_has_name(const Catalog *catalog, const Process *process, Grouping by, const char *name);

/* Puts it as JSON gives it. Returns as interner_put() does. */
int group_put_name(const Catalog *catalog, const Process *process, Grouping by, Interner *names,
                   uint32_t *ret_id);

/* Adds the `name` that is shown for the group, and its `select`. */
bool group_to_json(cJSON *object, Grouping by, const char *name);

/* Adds `select`: the flag of tracectl and the value that select just this. It is null without a flag. */
bool select_to_json(cJSON *object, const char *flag, const char *value);

/* As group_name(), but "[no unit]" and the like in place of an empty one. */
Bytes group_label(const Catalog *catalog, const Process *process, Grouping by, ContainerName *room);
