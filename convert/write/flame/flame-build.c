#include "convert/write/flame/flame-build.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "convert/stream/named-frames.h"

/* A process in a lane. The catalog may have several rows for it. */
typedef struct Member {
        uint32_t lane, pid, host;
} Member;

typedef struct Builder {
        Flame *flame;
        const Writer *writer;
        bool keeps_addresses;
        IdMap lane_by_thread, node_by_stack; /* to an index + 1 */
        IdMap children;                      /* by parent and label, to a node */
        Interner members;                    /* of the lanes */
        Buffer name;
} Builder;

static void builder_deinit(Builder *builder) {
        id_map_deinit(&builder->lane_by_thread);
        id_map_deinit(&builder->node_by_stack);
        id_map_deinit(&builder->children);
        interner_deinit(&builder->members);
        buffer_deinit(&builder->name);
}

static void append_process(const Catalog *catalog, const Process *process, Buffer *name) {
        if (process_is_none(process)) {
                buffer_append_text(name, "stacks");
                return;
        }
        buffer_printf(name, "%s (%" PRIu32 ")", catalog_process_name(catalog, process), process->pid);
        if (catalog->recording.has_many_hosts && process->host != CATALOG_NONE)
                buffer_printf(name, " on %s", catalog_text(catalog, process->host));
}

static void name_lane(const Writer *writer, const Thread *thread, Buffer *name) {
        const Catalog *catalog = writer->catalog;
        const Process *process = catalog_process(catalog, thread->process);
        Grouping by = writer->options.by;

        buffer_clear(name);
        if (by == BY_ALL)
                buffer_append_text(name, "all processes");
        else if (grouping_is_by_name(by)) {
                ContainerName room;
                Bytes label = group_label(catalog, process, by, &room);
                buffer_append(name, label.data, label.size);
        } else if (writer->options.without_ids && by == BY_PROCESS)
                /* Processes that no label tells apart share a lane, and so their equal stacks are merged. */
                buffer_printf(name, "%s in %s on %s", catalog_process_name(catalog, process),
                              catalog_text(catalog, process->cgroup), catalog_text(catalog, process->host));
        else
                append_process(catalog, process, name);
        if (by == BY_THREAD && !process_is_none(process))
                buffer_printf(name, " / %s (%" PRIu32 ")",
                              thread->name != CATALOG_NONE ? catalog_text(catalog, thread->name) : "thread",
                              thread->tid);
}

static int count_process(Builder *builder, uint32_t lane, const Thread *thread) {
        const Process *process = catalog_process(builder->writer->catalog, thread->process);
        Member member = { .lane = lane, .pid = process->pid, .host = process->host };
        uint32_t id;

        int r = process_is_none(process) ? 0 : interner_put(&builder->members, &member, sizeof member, &id);
        builder->flame->lanes.items[lane].process_count += r > 0;
        return MIN(r, 0);
}

/* Threads whose lane has one name share it. */
static int find_lane(Builder *builder, uint32_t thread_id, uint32_t *ret_lane) {
        Flame *flame = builder->flame;
        Buffer *name = &builder->name;
        uint64_t known = id_map_get_number(&builder->lane_by_thread, thread_id);
        if (known != 0) {
                *ret_lane = (uint32_t) (known - 1);
                return 0;
        }

        const Thread *thread = catalog_thread(builder->writer->catalog, thread_id);
        name_lane(builder->writer, thread, name);
        int r = name->failed ? -ENOMEM : interner_put(&flame->lane_names, name->data, name->size, ret_lane);
        if (r < 0)
                return r;
        Lane lane = { .name = *ret_lane,
                      .thread = builder->writer->options.by == BY_ALL ? NO_THREAD : thread_id };
        if ((r > 0 && ARRAY_APPEND(&flame->lanes, lane) < 0) || count_process(builder, *ret_lane, thread) < 0)
                return -ENOMEM;
        return id_map_put_number(&builder->lane_by_thread, thread_id, (uint64_t) *ret_lane + 1);
}

/* A group's name goes on to say what it holds: "cc1 (50 processes)", or for a program of one, "make (4242)".
 */
static int describe_group(Builder *builder, Lane *lane) {
        const Catalog *catalog = builder->writer->catalog;
        Buffer *name = &builder->name;
        Bytes label = flame_lane_name(builder->flame, lane);

        buffer_clear(name);
        if (builder->writer->options.by == BY_PROGRAM && lane->process_count <= 1)
                append_process(catalog,
                               catalog_process(catalog, catalog_thread(catalog, lane->thread)->process),
                               name);
        else
                buffer_append(name, label.data, label.size);
        if (lane->process_count > 1)
                buffer_printf(name, " (%" PRIu32 " processes)", lane->process_count);
        return name->failed ? -ENOMEM
                            : interner_put(&builder->flame->lane_names, name->data, name->size, &lane->name);
}

/* What tells siblings apart. Ids leave the top bit free. */
static uint32_t label_of(const Builder *builder, const Node *node) {
        return builder->keeps_addresses && node->location != NO_LOCATION ? node->location | 1U << 31
                                                                         : node->frame;
}

/* Most nodes are made right after their parent. They are found there, which keeps the map small. */
static int find_child(Builder *builder, Node child, uint32_t *ret_node) {
        Flame *flame = builder->flame;
        uint32_t label = label_of(builder, &child), next = child.parent + 1;
        uint64_t key = (uint64_t) child.parent << 32 | label;
        bool follows = next == flame->nodes.count;

        if (!follows) {
                const Node *after = &flame->nodes.items[next];
                *ret_node = after->parent == child.parent && label_of(builder, after) == label
                                    ? next
                                    : (uint32_t) id_map_get_number(&builder->children, key);
                if (*ret_node != ROOT_NODE)
                        return 0;
        }
        *ret_node = (uint32_t) flame->nodes.count;
        if (flame->nodes.count == UINT32_MAX || ARRAY_APPEND(&flame->nodes, child) < 0)
                return -ENOMEM;
        return follows ? 0 : id_map_put_number(&builder->children, key, *ret_node);
}

static int find_node(Builder *builder, uint32_t stack, uint32_t *ret_node) {
        Frames *frames = &builder->flame->frames;

        *ret_node = (uint32_t) id_map_get_number(&builder->node_by_stack, stack);
        if (*ret_node != ROOT_NODE)
                return 0;
        if (frames_name_stack(frames, builder->writer->catalog, stack) < 0)
                return -ENOMEM;
        ARRAY_FOREACH(call, &frames->stack)
                if (find_child(builder,
                               (Node){ .parent = *ret_node,
                                       .frame = call->frame,
                                       .location = call->location,
                                       .line = call->line },
                               ret_node) < 0)
                        return -ENOMEM;
        return id_map_put_number(&builder->node_by_stack, stack, *ret_node);
}

static int place_nodes(Flame *flame) {
        Node *nodes = flame->nodes.items;
        _cleanup_free_ uint32_t *below = calloc(flame->nodes.count + 1, sizeof *below);
        if (!below)
                return -ENOMEM;

        for (size_t node = flame->nodes.count; node-- > 1;)
                below[nodes[node].parent] += below[node] + 1;
        /* From here on, a placed node's count is that of the positions it has given out. */
        below[ROOT_NODE] = 0;
        for (size_t node = 1; node < flame->nodes.count; node++) {
                uint32_t parent = nodes[node].parent;
                nodes[node].position = nodes[parent].position + below[parent] + 1;
                below[parent] += TAKE_GENERIC(below[node], 0) + 1;
        }
        return 0;
}

static int compare_lanes(const void *a, const void *b) {
        const Lane *x = a, *y = b;
        return CMP(y->weight, x->weight) ?: CMP(x->name, y->name);
}

/* Until now, a lane's index is that of its name. */
static int rank_lanes(Flame *flame) {
        _cleanup_free_ uint32_t *ranks = calloc(flame->lanes.count + 1, sizeof *ranks);
        if (!ranks)
                return -ENOMEM;

        ARRAY_SORT(&flame->lanes, compare_lanes);
        for (uint32_t rank = 0; rank < flame->lanes.count; rank++)
                ranks[flame->lanes.items[rank].name] = rank;
        ARRAY_FOREACH(slice, &flame->timeline.slices)
                slice->lane = ranks[slice->lane];
        return 0;
}

int flame_build(Flame *flame, const Writer *writer, bool keeps_addresses) {
        _cleanup_(builder_deinit)
                Builder builder = { .flame = flame, .writer = writer, .keeps_addresses = keeps_addresses };
        Node root = { .location = NO_LOCATION };

        id_map_deinit(&flame->timeline.latest);
        flame->frames.folds = &writer->options.folds;
        if (interner_put(&flame->frames.names, ALL_MERGED_FRAME, strlen(ALL_MERGED_FRAME), &root.frame) < 0 ||
            ARRAY_APPEND(&flame->nodes, root) < 0)
                return -ENOMEM;

        ARRAY_FOREACH(slice, &flame->timeline.slices) {
                if (find_lane(&builder, slice->lane, &slice->lane) < 0 ||
                    find_node(&builder, slice->node, &slice->node) < 0)
                        return -ENOMEM;
                flame->lanes.items[slice->lane].weight += slice->weight.value;
        }
        if (place_nodes(flame) < 0 || rank_lanes(flame) < 0)
                return -ENOMEM;
        ARRAY_FOREACH(lane, &flame->lanes)
                if (grouping_is_by_name(writer->options.by) && describe_group(&builder, lane) < 0)
                        return -ENOMEM;
        return 0;
}

static int compare_slices(const void *a, const void *b, void *context) {
        const Slice *x = a, *y = b;
        const Flame *flame = context;

        if (x->lane != y->lane)
                return CMP(x->lane, y->lane);
        return CMP(timeline_slot(&flame->timeline, x->start_ns), timeline_slot(&flame->timeline, y->start_ns))
                       ?: CMP(flame->nodes.items[x->node].position, flame->nodes.items[y->node].position);
}

static bool can_join(const Timeline *timeline, const Slice *first, const Slice *second) {
        return first->lane == second->lane && first->node == second->node &&
               (timeline_slot(timeline, first->start_ns) == timeline_slot(timeline, second->start_ns) ||
                (timeline->slot_shift == 0 &&
                 timeline_adjoins(timeline, first->start_ns + (int64_t) first->weight.value,
                                  second->start_ns)));
}

void flame_tidy(Flame *flame) {
        Timeline *timeline = &flame->timeline;
        Slice *slices = timeline->slices.items;
        size_t count = 0;

        if (timeline->slices.count > 1)
                qsort_r(slices, timeline->slices.count, sizeof *slices, compare_slices, flame);
        ARRAY_FOREACH(slice, &timeline->slices)
                if (count > 0 && can_join(timeline, &slices[count - 1], slice))
                        weight_add(&slices[count - 1].weight, slice->weight);
                else
                        slices[count++] = *slice;
        timeline->slices.count = count;
}
