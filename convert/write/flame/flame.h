/* What the formats with names are drawn from: slices of a tree of calls, in a lane for each group of `--by`.
 * It can give up detail, but never weight, until the output is small enough. A zeroed flame is empty. */
#pragma once

#include "convert/write/base/timeline.h"

/* Above all stacks. It is drawn only for a stack that was merged away entirely. */
#define ROOT_NODE 0
/* The thread of the lane of all processes, and of that of the merged lanes. */
#define NO_THREAD UINT32_MAX

/* A node's parent comes before it. */
typedef struct Node {
        uint32_t parent;
        uint32_t frame;
        uint32_t location; /* the first that it was seen at, or NO_LOCATION */
        uint32_t line;     /* an index in that location's lines */
        uint32_t position; /* in a walk of the tree, which keeps like stacks together */
} Node;

typedef struct Lane {
        uint32_t name;   /* an id in `lane_names` */
        uint32_t thread; /* one of its threads, or NO_THREAD */
        uint32_t process_count;
        uint64_t weight;
} Lane;

typedef struct Flame {
        Timeline timeline; /* when it is drawn, the slices are sorted by lane, and then by time */
        Frames frames;
        ARRAY(Node) nodes;
        ARRAY(Lane) lanes; /* biggest first, but for that of the merged ones */
        Interner lane_names;
        ARRAY(uint32_t) path; /* nodes, root first, and never empty; set by flame_find_path() */
} Flame;

typedef struct FlameStyle {
        /* Writes the whole output. It may be called again after it has failed with -EMSGSIZE. */
        int (*draw)(Writer *writer, Span window, Error *error);
        bool ordered;           /* it shows the order of time */
        bool keeps_addresses;   /* a node stands for a location, and not just for its name */
        bool frames_cost_lanes; /* the viewer copies all frames for each lane */
} FlameStyle;

/* A writer that draws a flame starts with this struct. */
typedef struct FlameWriter {
        Writer writer;
        Flame flame;
} FlameWriter;

void flame_writer_deinit(Writer *writer);

void flame_deinit(Flame *flame);

/* Names the timeline's slices, and draws them in as much detail as the size allows. */
int flame_write(FlameWriter *owner, const FlameStyle *style, Span window, Error *error);

int flame_find_path(Flame *flame, uint32_t leaf);

static inline Bytes flame_node_name(const Flame *flame, uint32_t node) {
        return interner_get(&flame->frames.names, flame->nodes.items[node].frame);
}

static inline Bytes flame_lane_name(const Flame *flame, const Lane *lane) {
        return interner_get(&flame->lane_names, lane->name);
}
