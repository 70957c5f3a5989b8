#include "convert/write/flame/flame.h"

#include "common/base/time-format.h"
#include "convert/stream/named-frames.h"
#include "convert/write/flame/flame-build.h"

#define OTHERS_LANE "[others]"
/* Once stacks must go, lanes get no more than their share of the size. */
#define BYTES_PER_LANE KIB
/* A frame that the viewer copies for a lane costs it about what this much of the file does. */
#define BYTES_PER_COPIED_FRAME 16
/* However many frames there are, so many lanes are worth their copies. */
#define MIN_COPIED_LANES 16

typedef struct RankedNode {
        uint64_t weight; /* with all that it calls */
        uint32_t node;
} RankedNode;

/* What was given up. */
typedef struct Losses {
        size_t lanes;
        size_t kept_nodes; /* 0 while all are */
} Losses;

void flame_deinit(Flame *flame) {
        timeline_deinit(&flame->timeline);
        frames_deinit(&flame->frames);
        ARRAY_DEINIT(&flame->nodes);
        ARRAY_DEINIT(&flame->lanes);
        interner_deinit(&flame->lane_names);
        ARRAY_DEINIT(&flame->path);
}

int flame_find_path(Flame *flame, uint32_t leaf) {
        const Node *nodes = flame->nodes.items;
        size_t depth = 1;

        for (uint32_t node = leaf; nodes[node].parent != ROOT_NODE; node = nodes[node].parent)
                depth++;
        if (ARRAY_RESERVE(&flame->path, depth) < 0)
                return -ENOMEM;
        flame->path.count = depth;
        for (uint32_t node = leaf; depth > 0; node = nodes[node].parent)
                flame->path.items[--depth] = node;
        return 0;
}

/* The lightest become one, the last of `count`. */
static int merge_lanes(Flame *flame, size_t count, Losses *losses) {
        Lane others = { .thread = NO_THREAD };

        if (interner_put(&flame->lane_names, OTHERS_LANE, strlen(OTHERS_LANE), &others.name) < 0)
                return -ENOMEM;
        for (size_t lane = count - 1; lane < flame->lanes.count; lane++)
                others.weight += flame->lanes.items[lane].weight;
        losses->lanes = MAX(losses->lanes, 1) + flame->lanes.count - count;
        flame->lanes.items[count - 1] = others;
        flame->lanes.count = count;
        ARRAY_FOREACH(slice, &flame->timeline.slices)
                slice->lane = MIN(slice->lane, (uint32_t) count - 1);
        return 0;
}

/* A caller ranks before all that it calls. */
static int compare_nodes(const void *a, const void *b) {
        const RankedNode *x = a, *y = b;
        return CMP(y->weight, x->weight) ?: CMP(x->node, y->node);
}

/* Only its leaf tells a wait from running time. So the waits that are merged into one caller share a leaf
 * below it. */
static int keep_wait_leaves(Flame *flame, uint32_t *heirs) {
        Node *nodes = flame->nodes.items;
        uint32_t frame;
        if (!interner_find(&flame->frames.names, LEAF_BLOCKED_TIME, strlen(LEAF_BLOCKED_TIME), &frame))
                return 0;

        _cleanup_free_ uint32_t *leaf_by_caller = calloc(flame->nodes.count, sizeof *leaf_by_caller);
        if (!leaf_by_caller)
                return -ENOMEM;
        for (uint32_t node = 1; node < flame->nodes.count; node++)
                if (nodes[node].frame == frame && heirs[node] == node)
                        leaf_by_caller[nodes[node].parent] = node;
        for (uint32_t node = 1; node < flame->nodes.count; node++) {
                if (nodes[node].frame != frame || heirs[node] == node)
                        continue;
                uint32_t *leaf = &leaf_by_caller[heirs[node]];
                if (*leaf == ROOT_NODE) {
                        *leaf = node;
                        nodes[node].parent = heirs[node];
                }
                heirs[node] = *leaf;
        }
        return 0;
}

/* Moves the slices of all but the `count` heaviest nodes to their nearest caller among those. */
static int merge_stacks(Flame *flame, size_t count) {
        const Node *nodes = flame->nodes.items;
        uint32_t total = (uint32_t) flame->nodes.count;
        _cleanup_free_ RankedNode *ranked = calloc(total, sizeof *ranked);
        _cleanup_free_ uint32_t *heirs = calloc(total, sizeof *heirs);
        if (!ranked || !heirs)
                return -ENOMEM;

        ARRAY_FOREACH(slice, &flame->timeline.slices)
                ranked[slice->node].weight += slice->weight.value;
        for (uint32_t node = total - 1; node > ROOT_NODE; node--) {
                ranked[node].node = node;
                ranked[nodes[node].parent].weight += ranked[node].weight;
        }
        qsort(ranked, total, sizeof *ranked, compare_nodes);

        FOREACH_ARRAY(kept, ranked, count)
                heirs[kept->node] = kept->node;
        for (uint32_t node = 1; node < total; node++)
                if (heirs[node] != node)
                        heirs[node] = heirs[nodes[node].parent];
        if (keep_wait_leaves(flame, heirs) < 0)
                return -ENOMEM;
        ARRAY_FOREACH(slice, &flame->timeline.slices)
                slice->node = heirs[slice->node];
        return 0;
}

/* Gives up about a third of the detail. Returns 0 if none is left. */
static int shrink(Flame *flame, uint64_t max_bytes, Losses *losses) {
        Timeline *timeline = &flame->timeline;
        size_t max_lanes = MAX(max_bytes / BYTES_PER_LANE, 1),
               nodes = losses->kept_nodes ?: flame->nodes.count;
        int r;

        if (timeline_has_order(timeline)) {
                size_t goal = timeline->slices.count * 2 / 3;
                while (timeline->slices.count > goal && timeline_has_order(timeline)) {
                        timeline_lengthen_slots(timeline);
                        flame_tidy(flame);
                }
                return 1;
        }

        if (flame->lanes.count > max_lanes)
                r = merge_lanes(flame, MAX(max_lanes, flame->lanes.count * 2 / 3), losses);
        else if (nodes > 1) {
                losses->kept_nodes = nodes * 2 / 3;
                r = merge_stacks(flame, losses->kept_nodes);
        } else
                return 0;
        flame_tidy(flame);
        return r < 0 ? r : 1;
}

static int fit(FlameWriter *owner, const FlameStyle *style, Span window, Losses *losses, Error *error) {
        Output *output = &owner->writer.output;
        int r;

        output->measuring = true;
        do {
                r = style->draw(&owner->writer, window, error);
                if (r == 0)
                        r = output_flush(output, error);
                buffer_clear(&output->pending);
                output->written_bytes = 0;
        } while (r == -EMSGSIZE && (r = shrink(&owner->flame, output->max_bytes, losses)) > 0);
        output->measuring = false;
        error->message[0] = 0;
        return r;
}

static void tell_losses(const FlameWriter *owner, const FlameStyle *style, const Losses *losses) {
        _cleanup_(buffer_deinit) Buffer text = { 0 };
        const Timeline *timeline = &owner->flame.timeline;
        Grouping by = owner->writer.options.by;

        if (style->ordered && timeline->slot_shift > 0 && timeline_has_order(timeline))
                buffer_printf(&text, ", equal stacks are merged within each %s",
                              format_span(INT64_C(1) << timeline->slot_shift).text);
        else if (style->ordered && timeline->slot_shift > 0)
                buffer_append_text(&text, ", equal stacks are merged and the order of time is gone");
        if (losses->lanes > 0)
                buffer_printf(&text, ", the %zu lightest %s%s are merged into " OTHERS_LANE, losses->lanes,
                              grouping_names[by], by == BY_PROCESS ? "es" : "s");
        if (losses->kept_nodes > 0)
                buffer_append_text(&text, ", the lightest stacks are merged into their callers");
        if (text.size > 0 && buffer_text(&text))
                warnings_add(owner->writer.warnings,
                             "to stay within %s%s. Totals are exact. For more detail, select less or raise "
                             "--max-size.",
                             format_size(owner->writer.options.max_bytes).text, (const char *) text.data);
}

int flame_write(FlameWriter *owner, const FlameStyle *style, Span window, Error *error) {
        Flame *flame = &owner->flame;
        uint64_t max_bytes = owner->writer.options.max_bytes;
        Losses losses = { 0 };

        if (style->ordered && flame->timeline.total.value == 0)
                return error_set(error, -ENODATA,
                                 "all the selected samples weigh nothing, so a viewer would show nothing. "
                                 "--format pprof counts them, and so does `tracectl report --json`.");
        int r = flame_build(flame, &owner->writer, style->keeps_addresses);
        if (r < 0)
                return r;

        size_t max_lanes = MAX(max_bytes / BYTES_PER_COPIED_FRAME / interner_count(&flame->frames.names),
                               MIN_COPIED_LANES);
        if (style->frames_cost_lanes && flame->lanes.count > max_lanes &&
            merge_lanes(flame, max_lanes, &losses) < 0)
                return -ENOMEM;
        flame_tidy(flame);
        r = max_bytes > 0 ? fit(owner, style, window, &losses, error) : 0;
        if (r < 0)
                return r;

        r = style->draw(&owner->writer, window, error);
        if (r == 0)
                tell_losses(owner, style, &losses);
        return r;
}

void flame_writer_deinit(Writer *writer) {
        flame_deinit(&((FlameWriter *) writer)->flame);
}
