/* Turns the catalog's stacks into frames, `module!function`, for every writer that shows names. Frames are
 * numbered from 0 as they are first used. Use it only when the stream has ended. A zeroed one is empty. */
#pragma once

#include "convert/stream/catalog.h"

/* Of a frame that stands for no code. */
#define NO_LOCATION UINT32_MAX

/* Globs for the frames to leave out; the texts are not owned. */
typedef ARRAY(const char *) Folds;

typedef struct Frames {
        const Folds *folds;     /* or NULL */
        bool folds_time_leaves; /* CPU_TIME and UNMANAGED_CODE_TIME */

        Interner names;
        uint32_t *by_location;     /* frame + 1, a mark of a folded one, or 0 */
        ARRAY(uint32_t) stack;     /* root first, and never empty; set by frames_name_stack() */
        ARRAY(uint32_t) locations; /* of each of those */
        Buffer scratch;
} Frames;

void frames_deinit(Frames *frames);
int frames_name_stack(Frames *frames, const Catalog *catalog, uint32_t stack_id);

bool location_marks_truncation(const Catalog *catalog, const Location *location);

/* Whether it is one of the leaves that tell a sample's kind of time. */
bool location_tells_time(const Catalog *catalog, const Location *location);
