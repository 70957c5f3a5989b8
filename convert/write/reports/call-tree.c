#include "convert/write/reports/tables.h"

/* A node is a row, whose `within` is its parent's number: the index + 1, or this. */
#define ROOT 0

/* Of a node that is shown. These are numbers too, and ROOT stands for none. */
typedef struct Links {
        uint32_t first_child, last_child, next_sibling;
} Links;

static int add_path(const Profile *profile, const TallyRow *stack, Direction direction, const bool *matches,
                    Rows *nodes) {
        if (profile_name_stack(profile, stack) < 0)
                return -ENOMEM;

        const Call *calls = profile->frames->stack.items;
        size_t depth = profile->frames->stack.count, start = 0, leaf = depth - 1;
        /* From the outermost match, so that a recursion counts once, and for whoever entered it. */
        while (matches && start < depth && !matches[calls[start].frame])
                start++;
        while (leaf > 0 && calls[leaf - 1].frame == calls[leaf].frame)
                leaf--;

        uint32_t parent = ROOT;
        for (size_t i = start; i < depth; i = direction == TO_CALLERS ? i - 1 : i + 1) {
                if (parent != ROOT && nodes->list.items[parent - 1].key.frame == calls[i].frame)
                        continue;

                bool is_own = direction == TO_CALLERS ? i == start && calls[leaf].frame == calls[i].frame
                                                      : i == leaf;
                const Row *node = rows_count(
                        nodes, profile, (RowKey){ .frame = calls[i].frame, .within = parent }, stack, is_own);
                if (!node)
                        return -ENOMEM;
                parent = (uint32_t) (node - nodes->list.items) + 1;
        }
        return 0;
}

/* A parent weighs no less than its child and is older, so it comes first. */
static int compare_numbers(const void *a, const void *b, void *rows) {
        uint32_t x = *(const uint32_t *) a, y = *(const uint32_t *) b;
        const Row *nodes = rows;
        return CMP(nodes[y - 1].inclusive.value, nodes[x - 1].inclusive.value) ?: CMP(x, y);
}

/* Links the biggest nodes, until one more would make a branch too many. A limit on nodes would leave of deep
 * stacks only the trunk. */
static int link_biggest(const Profile *profile, const Rows *nodes, Links *links) {
        size_t count = nodes->list.count, branches = 1, limit = profile->writer->options.limit ?: SIZE_MAX;
        _cleanup_free_ uint32_t *numbers = calloc(count + 1, sizeof *numbers);
        if (!numbers)
                return -ENOMEM;

        for (uint32_t i = 0; i < count; i++)
                numbers[i] = i + 1;
        qsort_r(numbers, count, sizeof *numbers, compare_numbers, nodes->list.items);
        for (size_t i = 0; i < count; i++) {
                Links *parent = &links[nodes->list.items[numbers[i] - 1].key.within];
                if (parent->first_child != ROOT && ++branches > limit)
                        break;
                if (i == MAX_ROWS) {
                        profile_warn_of_max_rows(profile, count);
                        break;
                }
                *(parent->first_child == ROOT ? &parent->first_child
                                              : &links[parent->last_child].next_sibling) = numbers[i];
                parent->last_child = numbers[i];
        }
        return 0;
}

/* Flat and depth first: parsers of JSON refuse to nest as deep as stacks do. */
static bool add_nodes(const Rows *nodes, const Links *links, cJSON *array) {
        int64_t depth = 0;

        for (uint32_t number = links[ROOT].first_child; number != ROOT;) {
                if (!json_add_integer(row_to_json(&nodes->list.items[number - 1], array), "depth", depth))
                        return false;
                if (links[number].first_child != ROOT) {
                        number = links[number].first_child;
                        depth++;
                        continue;
                }
                for (; number != ROOT && links[number].next_sibling == ROOT; depth--)
                        number = nodes->list.items[number - 1].key.within;
                number = links[number].next_sibling;
        }
        return true;
}

int call_tree_to_json(const Profile *profile, Direction direction, const char *glob, cJSON *result,
                      Error *error) {
        _cleanup_(rows_deinit) Rows nodes = { 0 };
        _cleanup_free_ bool *matches = NULL;

        int r = glob ? profile_match(profile, direction_name(direction), glob, error, &matches) : 0;
        if (r < 0)
                return r;
        ARRAY_FOREACH(stack, &profile->tally->rows)
                if (add_path(profile, stack, direction, matches, &nodes) < 0)
                        return -ENOMEM;

        _cleanup_free_ Links *links = calloc(nodes.list.count + 1, sizeof *links);
        cJSON *object = cJSON_AddObjectToObject(result, "tree");
        bool built = links && link_biggest(profile, &nodes, links) >= 0 &&
                     add_nodes(&nodes, links, cJSON_AddArrayToObject(object, "nodes")) &&
                     json_add_integer(object, "count", (int64_t) nodes.list.count);
        return built ? 0 : -ENOMEM;
}
