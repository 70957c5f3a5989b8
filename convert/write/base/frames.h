/* Turns the catalog's stacks into frames, `module!function`, for every writer that shows names. Frames are
 * numbered from 0 as they are first used. An inlined function is a frame like any other. A zeroed one is
 * empty. */
#pragma once

#include "convert/stream/catalog.h"

/* Of a frame that stands for no code. */
#define NO_LOCATION UINT32_MAX

/* Globs for the frames to leave out; the texts are not owned. */
typedef ARRAY(const char *) Folds;

/* One frame of a stack. */
typedef struct Call {
        uint32_t frame;
        uint32_t location; /* or NO_LOCATION */
        uint32_t line;     /* an index in the location's lines */
} Call;

/* Where a frame's function is written. */
typedef struct FrameSource {
        uint32_t file; /* a text; none if it is unknown, or if functions of several files share the name */
        uint32_t line; /* the first of those that were seen, or 0 */
        bool has_many_files;
} FrameSource;

typedef struct Frames {
        const Folds *folds;     /* or NULL */
        bool folds_time_leaves; /* CPU_TIME and UNMANAGED_CODE_TIME */

        Interner names;
        ARRAY(uint32_t) function_offsets; /* by frame: where its name has the function */
        ARRAY(FrameSource) sources;       /* by frame, as far as any has a file */
        ARRAY(uint32_t) by_lines;         /* to an index + 1 in `entries`, or 0 */
        ARRAY(uint32_t) entries;          /* for each line its frame, or a mark of a folded one */
        ARRAY(uint8_t) roles;             /* for each of those its DotnetRole */
        uint32_t cut_entry;               /* the same index + 1, of [truncated] */
        ARRAY(Call) stack;                /* root first, and never empty; set by frames_name_stack() */
        Buffer scratch;
} Frames;

void frames_deinit(Frames *frames);
int frames_name_stack(Frames *frames, const Catalog *catalog, uint32_t stack_id);

/* Of a line of a location in a stack that was named. Returns false if it is folded. */
bool frames_of_line(const Frames *frames, const Location *location, size_t line, uint32_t *ret_frame);

/* Its name without the module. */
static inline const char *frames_function(const Frames *frames, uint32_t frame) {
        return interner_get_text(&frames->names, frame) + frames->function_offsets.items[frame];
}

/* Whether the glob matches the whole frame, or its whole function. */
bool frames_match(const Frames *frames, uint32_t frame, const char *glob);

static inline FrameSource frames_source(const Frames *frames, uint32_t frame) {
        return frame < frames->sources.count ? frames->sources.items[frame] : (FrameSource){ 0 };
}

/* Its name if it is one of the leaves that tell a sample's kind of time, else NULL. */
const char *location_time_leaf(const Catalog *catalog, uint32_t location);
