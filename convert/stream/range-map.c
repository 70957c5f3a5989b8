#include "convert/stream/range-map.h"

/* A change moves the rest of its block, and a split the rest of the list. */
#define MAX_BLOCK_RANGES 128

/* Both are sorted by their first member. */
typedef struct Range {
        uint64_t end, start;
        uint32_t value;
} Range;

struct RangeBlock {
        uint64_t end; /* of its last range */
        ARRAY(Range) ranges;
};

typedef struct Place {
        size_t block, range;
} Place;

void range_map_deinit(RangeMap *map) {
        ARRAY_FOREACH(block, &map->blocks)
                ARRAY_DEINIT(&block->ranges);
        ARRAY_DEINIT(&map->blocks);
}

/* Of the first range that ends after the address; else just past the last. */
static Place place_of(const RangeMap *map, uint64_t address) {
        if (map->blocks.count == 0)
                return (Place){ 0 };

        size_t block = ARRAY_COUNT_AT_OR_BELOW(&map->blocks, address);
        block -= block == map->blocks.count;
        return (Place){ block, ARRAY_COUNT_AT_OR_BELOW(&map->blocks.items[block].ranges, address) };
}

/* NULL unless there is one, and it starts before `end`. */
static const Range *range_at(const RangeMap *map, Place place, uint64_t end) {
        if (map->blocks.count == 0 || place.range == map->blocks.items[place.block].ranges.count)
                return NULL;

        const Range *range = &map->blocks.items[place.block].ranges.items[place.range];
        return range->start < end ? range : NULL;
}

static void note_end(RangeBlock *block) {
        block->end = block->ranges.items[block->ranges.count - 1].end;
}

static int insert_block(RangeMap *map, size_t index, const Range *ranges, size_t count) {
        RangeBlock block = { 0 };
        if (ARRAY_RESERVE(&map->blocks, map->blocks.count + 1) < 0 || ARRAY_RESERVE(&block.ranges, count) < 0)
                return -ENOMEM;

        memcpy(block.ranges.items, ranges, count * sizeof *ranges);
        block.ranges.count = count;
        note_end(&block);
        RangeBlock *at = map->blocks.items + index;
        memmove(at + 1, at, (map->blocks.count++ - index) * sizeof *at);
        *at = block;
        return 0;
}

static int split(RangeMap *map, size_t index) {
        const Range *upper_half = map->blocks.items[index].ranges.items + MAX_BLOCK_RANGES / 2;
        if (insert_block(map, index + 1, upper_half,
                         map->blocks.items[index].ranges.count - MAX_BLOCK_RANGES / 2) < 0)
                return -ENOMEM;

        map->blocks.items[index].ranges.count = MAX_BLOCK_RANGES / 2;
        note_end(&map->blocks.items[index]);
        return 0;
}

static int insert_at(RangeMap *map, Place place, Range range) {
        if (map->blocks.count == 0)
                return insert_block(map, 0, &range, 1);

        RangeBlock *block = &map->blocks.items[place.block];
        if (ARRAY_RESERVE(&block->ranges, block->ranges.count + 1) < 0)
                return -ENOMEM;

        Range *at = block->ranges.items + place.range;
        memmove(at + 1, at, (block->ranges.count++ - place.range) * sizeof *at);
        *at = range;
        note_end(block);
        return block->ranges.count < MAX_BLOCK_RANGES ? 0 : split(map, place.block);
}

static int insert(RangeMap *map, Range range) {
        return range.start < range.end ? insert_at(map, place_of(map, range.start), range) : 0;
}

static Range remove_at(RangeMap *map, Place place) {
        RangeBlock *block = &map->blocks.items[place.block];
        Range *at = block->ranges.items + place.range, removed = *at;

        memmove(at, at + 1, (--block->ranges.count - place.range) * sizeof *at);
        if (block->ranges.count > 0)
                note_end(block);
        else {
                ARRAY_DEINIT(&block->ranges);
                memmove(block, block + 1, (--map->blocks.count - place.block) * sizeof *block);
        }
        return removed;
}

int range_map_put(RangeMap *map, uint64_t start, uint64_t end, uint32_t value) {
        bool replaced = false;
        Place place;
        if (start >= end)
                return 0;

        for (; range_at(map, place = place_of(map, start), end); replaced = true) {
                Range old = remove_at(map, place);
                if (insert(map, (Range){ .start = old.start, .end = start, .value = old.value }) < 0 ||
                    insert(map, (Range){ .start = end, .end = old.end, .value = old.value }) < 0)
                        return -ENOMEM;
        }
        return insert_at(map, place, (Range){ .start = start, .end = end, .value = value }) ?: replaced;
}

uint32_t range_map_find(const RangeMap *map, uint64_t start, uint64_t end) {
        const Range *range = start < end ? range_at(map, place_of(map, start), end) : NULL;
        return range ? range->value : 0;
}

uint32_t range_map_take(RangeMap *map, uint64_t start, uint64_t end) {
        Place place = place_of(map, start);
        return start < end && range_at(map, place, end) ? remove_at(map, place).value : 0;
}
