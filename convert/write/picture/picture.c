#include "convert/write/picture/picture.h"

#define ROOT_NAME "all"

void picture_deinit(Picture *picture) {
        interner_deinit(&picture->names);
        ARRAY_DEINIT(&picture->boxes);
        id_map_deinit(&picture->children);
        buffer_deinit(&picture->title);
        buffer_deinit(&picture->facts);
        buffer_deinit(&picture->warnings);
}

static int ensure_root(Picture *picture) {
        Box root = { .is_group = true };

        if (picture->boxes.count > 0)
                return 0;
        if (interner_put(&picture->names, ROOT_NAME, strlen(ROOT_NAME), &root.name) < 0)
                return -ENOMEM;
        return ARRAY_APPEND(&picture->boxes, root);
}

int picture_descend(Picture *picture, Bytes name, uint32_t *box) {
        Box child = { .parent = *box };
        if (ensure_root(picture) < 0 || interner_put(&picture->names, name.data, name.size, &child.name) < 0)
                return -ENOMEM;

        /* Most boxes are made right after their parent. They are found there, which keeps the map small. */
        uint32_t next = child.parent + 1;
        uint64_t key = (uint64_t) child.parent << 32 | child.name;
        bool follows = next == picture->boxes.count;
        if (!follows) {
                const Box *after = &picture->boxes.items[next];
                *box = after->parent == child.parent && after->name == child.name
                               ? next
                               : (uint32_t) id_map_get_number(&picture->children, key);
                if (*box != ROOT_BOX)
                        return 0;
        }

        *box = (uint32_t) picture->boxes.count;
        child.depth = picture->boxes.items[child.parent].depth + 1;
        if (*box == UINT32_MAX || ARRAY_APPEND(&picture->boxes, child) < 0)
                return -ENOMEM;
        return follows ? 0 : id_map_put_number(&picture->children, key, *box);
}

void picture_weigh(Picture *picture, uint32_t box, Weight now, Weight base) {
        weight_add(&picture->boxes.items[box].now.self, now);
        weight_add(&picture->boxes.items[box].base.self, base);
}

uint64_t box_own_width(const Picture *picture, const Box *box) {
        uint64_t base = box->base.self.value;

        if (picture->base_scale > 0 && base > 0)
                base = (uint64_t) MIN((double) base * picture->base_scale + 1, (double) (INT64_MAX / 2));
        return MAX(box->now.self.value, base);
}

int picture_sum_up(Picture *picture) {
        if (ensure_root(picture) < 0)
                return -ENOMEM;
        id_map_deinit(&picture->children);

        for (size_t index = picture->boxes.count; index-- > 0;) {
                Box *box = &picture->boxes.items[index], *parent = &picture->boxes.items[box->parent];

                weight_add(&box->now.total, box->now.self);
                weight_add(&box->base.total, box->base.self);
                box->width += box_own_width(picture, box);
                if (index == ROOT_BOX)
                        break;
                weight_add(&parent->now.total, box->now.total);
                weight_add(&parent->base.total, box->base.total);
                parent->width += box->width;
        }
        return 0;
}

int picture_compare_boxes(const void *a, const void *b, void *context) {
        const Picture *picture = context;
        const Box *x = &picture->boxes.items[*(const uint32_t *) a],
                  *y = &picture->boxes.items[*(const uint32_t *) b];

        return CMP(y->width, x->width) ?: CMP(x->depth, y->depth) ?: CMP(x->parent, y->parent)
                       ?: strcmp(interner_get_text(&picture->names, x->name), interner_get_text(&picture->names, y->name));
}

int picture_arrange(Picture *picture) {
        Box *boxes = picture->boxes.items;
        uint32_t count = (uint32_t) picture->boxes.count;
        _cleanup_free_ uint32_t *order = calloc(count, sizeof *order);
        _cleanup_free_ uint32_t *ranks = calloc(count, sizeof *ranks);
        if (!order || !ranks)
                return -ENOMEM;

        for (uint32_t index = 0; index < count; index++)
                order[index] = index;
        qsort_r(order, count, sizeof *order, picture_compare_boxes, picture);
        for (uint32_t rank = 0; rank < count; rank++)
                ranks[order[rank]] = rank;
        ARRAY_FOREACH(box, &picture->boxes)
                box->parent = ranks[box->parent];

        /* In place, since the boxes are most of the memory. */
        for (uint32_t index = 0; index < count; index++)
                while (ranks[index] != index) {
                        uint32_t rank = ranks[index];
                        boxes[index] = TAKE_GENERIC(boxes[rank], boxes[index]);
                        ranks[index] = TAKE_GENERIC(ranks[rank], rank);
                }
        while (picture->boxes.count > 1 && boxes[picture->boxes.count - 1].width == 0)
                picture->boxes.count--;
        return 0;
}
