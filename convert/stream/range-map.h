/* Maps ranges of addresses, [start, end), to numbers other than 0. A zeroed map is empty. A trace may define
 * ranges in any order, between lookups, so they lie in a sorted list of short sorted blocks. */
#pragma once

#include "common/base/array.h"

typedef struct RangeBlock RangeBlock;

typedef struct RangeMap {
        ARRAY(RangeBlock) blocks; /* none is empty */
} RangeMap;

void range_map_deinit(RangeMap *map);

/* Replaces the parts of earlier ranges that it overlaps; returns 1 if there were any, else 0. An empty range
 * changes nothing. */
int range_map_put(RangeMap *map, uint64_t start, uint64_t end, uint32_t value);

/* The value of some range that overlaps this one, or 0. */
uint32_t range_map_find(const RangeMap *map, uint64_t start, uint64_t end);

/* The same, and the range that was found is removed whole. */
uint32_t range_map_take(RangeMap *map, uint64_t start, uint64_t end);

static inline uint32_t range_map_get(const RangeMap *map, uint64_t address) {
        return range_map_find(map, address, address + 1);
}
