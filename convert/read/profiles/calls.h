/* Weighs the stacks of one thread, from calls that begin and end. A zeroed one is empty. */
#pragma once

#include "convert/read/profiles/profile.h"

typedef struct CallNode {
        uint32_t caller; /* an index + 1, or 0 */
        uint32_t location;
        Weight weight;
} CallNode;

typedef struct Calls {
        ARRAY(CallNode) nodes;
        IdMap callees;    /* by caller and location, to an index + 1 */
        uint32_t current; /* an index + 1; 0 while no call is open */
        uint64_t now;
} Calls;

void calls_deinit(Calls *calls);

/* Gives the time since the last event to the open stack, as that many samples; with -1, as one if any time
 * has passed. Returns false if time runs backwards. */
bool calls_advance(Calls *calls, uint64_t now, int64_t samples);

int calls_begin(Calls *calls, uint32_t location);

/* Returns false unless that is the innermost open call. */
bool calls_end(Calls *calls, uint32_t location);

/* Adds the stacks to the profile. */
int calls_finish(const Calls *calls, Profile *profile, uint32_t thread, Error *error);
