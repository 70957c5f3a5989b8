#include "ctl/diff/boxes.h"

#include <stdio.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "convert/stream/output.h"

/* About 30 MB of JSON. */
#define MAX_BOXES 2000000
#define SMALLER_CALLS "[smaller calls]"

/* ROOT_BOX stands for none. */
typedef struct Links {
        uint32_t first_child, next_sibling;
} Links;

typedef enum Column {
        COLUMN_DEPTH,
        COLUMN_NAME,
        COLUMN_EXCLUSIVE,
        COLUMN_SAMPLES,
        /* From here on, only a diff has them. */
        COLUMN_BASE_EXCLUSIVE,
        COLUMN_BASE_SAMPLES,
        COLUMN_NOISE,
        COLUMN_COUNT,
} Column;

static const char *const column_names[COLUMN_COUNT] = {
        [COLUMN_DEPTH] = "depth",
        [COLUMN_NAME] = "name",
        [COLUMN_EXCLUSIVE] = "exclusive",
        [COLUMN_SAMPLES] = "exclusiveSamples",
        [COLUMN_BASE_EXCLUSIVE] = "baseExclusive",
        [COLUMN_BASE_SAMPLES] = "baseExclusiveSamples",
        [COLUMN_NOISE] = "withinNoise",
};

void box_list_deinit(BoxList *list) {
        picture_deinit(&list->picture);
        ARRAY_DEINIT(&list->order);
}

typedef ARRAY(uint32_t) Siblings;

static int sort_children(Picture *picture, Links *links, uint32_t parent, Siblings *siblings) {
        siblings->count = 0;
        for (uint32_t box = links[parent].first_child; box != ROOT_BOX; box = links[box].next_sibling)
                if (ARRAY_APPEND(siblings, box) < 0)
                        return -ENOMEM;
        if (siblings->count < 2)
                return 0;

        qsort_r(siblings->items, siblings->count, sizeof *siblings->items, picture_compare_boxes, picture);
        uint32_t *link = &links[parent].first_child;
        ARRAY_FOREACH(box, siblings) {
                *link = *box;
                link = &links[*box].next_sibling;
        }
        *link = ROOT_BOX;
        return 0;
}

static int link_boxes(Picture *picture, Links *links) {
        const Box *boxes = picture->boxes.items;
        Siblings siblings = { 0 };
        int r = 0;

        for (uint32_t box = (uint32_t) picture->boxes.count; r == 0 && box-- > 0;) {
                r = sort_children(picture, links, box, &siblings);
                if (box != ROOT_BOX && boxes[box].width > 0)
                        links[box].next_sibling = TAKE_GENERIC(links[boxes[box].parent].first_child, box);
        }
        ARRAY_DEINIT(&siblings);
        return r;
}

static size_t count_kept(const Picture *picture, const Links *links, size_t max_branches) {
        size_t kept = 1, branches = 1;

        for (; kept < MIN(picture->boxes.count, (size_t) MAX_BOXES); kept++)
                if (links[picture->boxes.items[kept].parent].first_child != kept &&
                    ++branches > (max_branches ?: SIZE_MAX))
                        return kept;
        if (kept < picture->boxes.count)
                log_warning("only the widest %zu of %zu boxes have names. The others are merged "
                            "into " SMALLER_CALLS
                            ", so a search misses them. Totals are exact. For more detail, select less.",
                            kept, picture->boxes.count);
        return kept;
}

/* The box takes the place of itself and of its narrower siblings. */
static void merge_rest(Box *boxes, Links *links, uint32_t first, uint32_t name) {
        Box *rest = &boxes[first];

        for (uint32_t other = links[first].next_sibling; other != ROOT_BOX;
             other = links[other].next_sibling) {
                weight_add(&rest->now.total, boxes[other].now.total);
                weight_add(&rest->base.total, boxes[other].base.total);
        }
        rest->now.self = rest->now.total;
        rest->base.self = rest->base.total;
        rest->name = name;
        rest->is_group = true;
        links[first] = (Links){ 0 };
}

int box_list_choose(BoxList *list, size_t max_branches) {
        Picture *picture = &list->picture;

        /* To sort all boxes takes longer than all the rest, and is needed only to cut some. */
        if ((max_branches > 0 || picture->boxes.count > MAX_BOXES) && picture_arrange(picture) < 0)
                return -ENOMEM;

        Box *boxes = picture->boxes.items;
        _cleanup_free_ Links *links = calloc(picture->boxes.count, sizeof *links);
        uint32_t rest_name, box = ROOT_BOX;
        if (!links || link_boxes(picture, links) < 0 ||
            interner_put(&picture->names, SMALLER_CALLS, strlen(SMALLER_CALLS), &rest_name) < 0)
                return -ENOMEM;

        size_t kept = count_kept(picture, links, max_branches);
        do {
                if (box >= kept)
                        merge_rest(boxes, links, box, rest_name);
                if (ARRAY_APPEND(&list->order, box) < 0)
                        return -ENOMEM;
                if (links[box].first_child != ROOT_BOX) {
                        box = links[box].first_child;
                        continue;
                }
                while (box != ROOT_BOX && links[box].next_sibling == ROOT_BOX)
                        box = boxes[box].parent;
                box = links[box].next_sibling;
        } while (box != ROOT_BOX);
        return 0;
}

typedef struct Columns {
        Buffer numbers[COLUMN_COUNT], groups, names;
        uint32_t *name_numbers; /* by a name of the picture: its place in `names` + 1, or 0 */
        uint32_t name_count;
} Columns;

static void columns_deinit(Columns *columns) {
        FOREACH_ARRAY(numbers, columns->numbers, COLUMN_COUNT)
                buffer_deinit(numbers);
        buffer_deinit(&columns->groups);
        buffer_deinit(&columns->names);
        free(columns->name_numbers);
}

static Buffer *next_element(Buffer *array) {
        if (array->size > 0)
                buffer_append_u8(array, ',');
        return array;
}

static uint32_t list_name(Columns *columns, const Picture *picture, uint32_t name) {
        if (columns->name_numbers[name] == 0) {
                columns->name_numbers[name] = ++columns->name_count;
                text_append_json(next_element(&columns->names), interner_get(&picture->names, name));
        }
        return columns->name_numbers[name] - 1;
}

static void print_array(const char *opening, const char *key, const Buffer *elements) {
        printf("%s\"%s\":[", opening, key);
        if (elements->size > 0)
                (void) fwrite(elements->data, 1, elements->size, stdout);
        printf("]");
}

int box_list_print_json(const BoxList *list, const cJSON *result) {
        const Picture *picture = &list->picture;
        size_t column_count = picture->is_diff ? COLUMN_COUNT : COLUMN_BASE_EXCLUSIVE;
        _cleanup_(columns_deinit) Columns columns = {
                .name_numbers = calloc(interner_count(&picture->names), sizeof(uint32_t)),
        };
        _cleanup_(buffer_deinit) Buffer head = { 0 };
        _cleanup_free_ char *members = cJSON_PrintUnformatted(result);
        if (!members || !columns.name_numbers)
                return -ENOMEM;

        for (size_t place = 0; place < list->order.count; place++) {
                const Box *box = &picture->boxes.items[list->order.items[place]];
                const uint64_t figures[COLUMN_COUNT] = {
                        [COLUMN_DEPTH] = box->depth,
                        [COLUMN_NAME] = list_name(&columns, picture, box->name),
                        [COLUMN_EXCLUSIVE] = box->now.self.value,
                        [COLUMN_SAMPLES] = box->now.self.samples,
                        [COLUMN_BASE_EXCLUSIVE] = box->base.self.value,
                        [COLUMN_BASE_SAMPLES] = box->base.self.samples,
                        [COLUMN_NOISE] = box->is_noise,
                };
                for (size_t column = 0; column < column_count; column++)
                        output_append_decimal(next_element(&columns.numbers[column]), figures[column]);
                if (box->is_group)
                        output_append_decimal(next_element(&columns.groups), place);
        }

        /* The object stays open, and so does its line. */
        text_append_json_line(&head, (Bytes){ (const uint8_t *) members, strlen(members) - strlen("}") });
        bool failed = head.failed || columns.names.failed || columns.groups.failed;
        FOREACH_ARRAY(numbers, columns.numbers, column_count)
                failed |= numbers->failed;
        if (failed)
                return -ENOMEM;

        (void) fwrite(head.data, 1, head.size - strlen("\n"), stdout);
        print_array(",\"flame\":{", "names", &columns.names);
        print_array(",", "groups", &columns.groups);
        for (size_t column = 0; column < column_count; column++)
                print_array(",", column_names[column], &columns.numbers[column]);
        printf("}}\n");
        return 0;
}

int box_list_to_nodes(const BoxList *list, cJSON *nodes) {
        const Picture *picture = &list->picture;

        ARRAY_FOREACH(index, &list->order) {
                const Box *box = &picture->boxes.items[*index];
                cJSON *node = cJSON_CreateObject();

                if (!json_add(nodes, NULL, node) ||
                    !json_add_text(node, "name", interner_get_text(&picture->names, box->name)) ||
                    !json_add_integer(node, "depth", box->depth) ||
                    !json_add_integer(node, "inclusive", (int64_t) box->now.total.value) ||
                    !json_add_integer(node, "exclusive", box->is_group ? 0 : (int64_t) box->now.self.value) ||
                    (picture->is_diff &&
                     (!json_add_integer(node, "baseInclusive", (int64_t) box->base.total.value) ||
                      !json_add_bool(node, "withinNoise", box->is_noise))))
                        return -ENOMEM;
        }
        return 0;
}
