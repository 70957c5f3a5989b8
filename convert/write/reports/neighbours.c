#include "convert/write/reports/tables.h"

/* By the function that they belong to, and then by weight. */
static int compare_edges(const void *a, const void *b) {
        const Row *x = a, *y = b;
        return CMP(x->key.within, y->key.within) ?: row_compare_inclusive(a, b);
}

static int count_stack(const Profile *profile, const TallyRow *stack, Direction direction,
                       const bool *matches, Rows *functions, Rows *edges) {
        if (profile_name_stack(profile, stack) < 0)
                return -ENOMEM;

        const Call *calls = profile->frames->stack.items;
        size_t depth = profile->frames->stack.count;
        for (size_t i = 0; i < depth; i++) {
                uint32_t frame = calls[i].frame;
                if (!matches[frame])
                        continue;
                if (!rows_count(functions, profile, (RowKey){ .frame = frame }, stack, i + 1 == depth))
                        return -ENOMEM;

                /* A call of itself tells neither where the time comes from nor where it goes. */
                size_t next = direction == TO_CALLERS ? i - 1 : i + 1;
                if (next < depth && calls[next].frame != frame &&
                    !rows_count(edges, profile, (RowKey){ .frame = calls[next].frame, .within = frame },
                                stack, false))
                        return -ENOMEM;
        }
        return 0;
}

/* How many of the sorted edges belong to frames before this one. */
static size_t count_edges_before(const Rows *edges, uint32_t frame) {
        size_t low = 0, high = edges->list.count;

        while (low < high) {
                size_t middle = low + (high - low) / 2;
                if (edges->list.items[middle].key.within < frame)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

static bool add_function(const Profile *profile, const Row *function, const Rows *edges, cJSON *array) {
        size_t first = count_edges_before(edges, function->key.frame),
               count = count_edges_before(edges, function->key.frame + 1) - first;
        cJSON *object = row_to_json(function, array), *calls = cJSON_AddArrayToObject(object, "calls");
        bool built = calls && json_add_integer(object, "callCount", (int64_t) count);

        size_t limit = profile_limit(profile, count);
        FOREACH_ARRAY(edge, limit > 0 ? edges->list.items + first : NULL, limit) {
                cJSON *call = cJSON_CreateObject();
                built = built && json_add(calls, NULL, call) && json_add_text(call, "name", edge->name) &&
                        json_add_integer(call, "value", (int64_t) edge->inclusive.value) &&
                        json_add_integer(call, "samples", (int64_t) edge->inclusive.samples);
        }
        return built;
}

int neighbours_to_json(const Profile *profile, Direction direction, const char *glob, cJSON *result,
                       Error *error) {
        _cleanup_(rows_deinit) Rows functions = { 0 }, edges = { 0 };
        _cleanup_free_ bool *matches = NULL;

        int r = profile_match(profile, direction_name(direction), glob, error, &matches);
        if (r < 0)
                return r;
        ARRAY_FOREACH(stack, &profile->tally->rows)
                if (count_stack(profile, stack, direction, matches, &functions, &edges) < 0)
                        return -ENOMEM;
        ARRAY_SORT(&functions.list, row_compare_inclusive);
        ARRAY_SORT(&edges.list, compare_edges);

        cJSON *object = cJSON_AddObjectToObject(result, direction_name(direction));
        cJSON *array = cJSON_AddArrayToObject(object, "functions");
        size_t count = profile_limit(profile, functions.list.count);
        FOREACH_ARRAY(function, functions.list.items, count)
                if (!add_function(profile, function, &edges, array))
                        return -ENOMEM;
        return json_add_integer(object, "count", (int64_t) functions.list.count) ? 0 : -ENOMEM;
}
