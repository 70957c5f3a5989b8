#include "convert/stream/range-map.h"

#include <search.h>

typedef struct Range {
        uint64_t start, end;
        uint32_t value;
} Range;

/* Ranges that overlap are equal, and those in a tree never do. */
static int compare_ranges(const void *a, const void *b) {
        const Range *x = a, *y = b;
        return x->end <= y->start ? -1 : x->start >= y->end;
}

static Range *find(const RangeMap *map, uint64_t start, uint64_t end) {
        Range **node = start < end ? tfind(&(Range){ .start = start, .end = end }, &map->root, compare_ranges)
                                   : NULL;
        return node ? *node : NULL;
}

static int insert(RangeMap *map, Range range) {
        _cleanup_free_ Range *copy = malloc(sizeof *copy);
        if (!copy)
                return -ENOMEM;
        *copy = range;
        if (!tsearch(copy, &map->root, compare_ranges))
                return -ENOMEM;
        TAKE_PTR(copy);
        return 0;
}

static Range remove_range(RangeMap *map, Range *range) {
        Range removed = *range;
        tdelete(range, &map->root, compare_ranges);
        free(range);
        return removed;
}

void range_map_deinit(RangeMap *map) {
        tdestroy(TAKE_PTR(map->root), free);
}

int range_map_put(RangeMap *map, uint64_t start, uint64_t end, uint32_t value) {
        bool replaced = false;
        if (start >= end)
                return 0;

        for (Range *found; (found = find(map, start, end)); replaced = true) {
                Range old = remove_range(map, found);
                if ((old.start < start &&
                     insert(map, (Range){ .start = old.start, .end = start, .value = old.value }) < 0) ||
                    (old.end > end &&
                     insert(map, (Range){ .start = end, .end = old.end, .value = old.value }) < 0))
                        return -ENOMEM;
        }
        return insert(map, (Range){ .start = start, .end = end, .value = value }) < 0 ? -ENOMEM : replaced;
}

uint32_t range_map_find(const RangeMap *map, uint64_t start, uint64_t end) {
        const Range *range = find(map, start, end);
        return range ? range->value : 0;
}

uint32_t range_map_take(RangeMap *map, uint64_t start, uint64_t end) {
        Range *range = find(map, start, end);
        return range ? remove_range(map, range).value : 0;
}
