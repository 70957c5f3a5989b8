/* The tables that a report may have beside its functions. Each adds its members to the result. */
#pragma once

#include "convert/write/reports/rows.h"

typedef enum Direction {
        TO_CALLERS,
        TO_CALLEES,
} Direction;

static inline const char *direction_name(Direction direction) {
        return direction == TO_CALLERS ? "callers" : "callees";
}

/* For each function that matches, those that call it or that it calls. */
int neighbours_to_json(const Profile *profile, Direction direction, const char *glob, cJSON *result,
                       Error *error);

/* From the functions that match, or with no glob from the roots. */
int call_tree_to_json(const Profile *profile, Direction direction, const char *glob, cJSON *result,
                      Error *error);

int source_lines_to_json(const Profile *profile, const char *glob, cJSON *result, Error *error);
int wait_sites_to_json(const Profile *profile, cJSON *result);

/* For an event: the program's functions in which it happened, each with the type that is its leaf, if any. */
int event_sites_to_json(const Profile *profile, cJSON *result);
/* Likewise for growth, whose leaves are mostly memset and the allocator. */
int growth_sites_to_json(const Profile *profile, cJSON *result);
