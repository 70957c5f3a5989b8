/* Turns the catalog's stacks into frames, `module!function`, for every writer that shows names. Frames are
 * numbered from 0 as they are first used. Use it only when the stream has ended. A zeroed one is empty. */
#pragma once

#include "convert/stream/catalog.h"

typedef struct Frames {
        Interner names;
        uint32_t *by_location; /* frame + 1, or 0 */
        ARRAY(uint32_t) stack; /* root first, and never empty; set by frames_name_stack() */
        Buffer scratch;
} Frames;

void frames_deinit(Frames *frames);
int frames_name_stack(Frames *frames, const Catalog *catalog, uint32_t stack_id);

bool location_marks_truncation(const Catalog *catalog, const Location *location);
