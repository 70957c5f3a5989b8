/* A map from offsets in a file's code to rule numbers, with a row for each change of rule. A zeroed map is
 * empty. */
#pragma once

#include "common/base/array.h"

#define NO_RULE 0

/* A row is its offset within a page of code, then its rule. */
#define ROW_PAGE_BITS 12
#define ROW_RULE_BITS 20
#define ROW_RULE_MASK ((UINT32_C(1) << ROW_RULE_BITS) - 1)

/* The largest real programs have about a thousand rules, so a finished row needs only three bytes. */
#define NARROW_RULE_BITS 12
#define NARROW_RULE_MASK ((UINT32_C(1) << NARROW_RULE_BITS) - 1)
#define NARROW_ROW_BYTES 3

typedef struct Rows {
        ARRAY(uint32_t) rows;
        bool are_narrow; /* and no longer the array's items */
        ARRAY(uint32_t) first_of_page;
        uint32_t end; /* of the last range */
} Rows;

typedef struct RowRange {
        uint32_t start, end, rule;
} RowRange;

/* Zeroed but for `rows`, it is at the start. */
typedef struct RowIterator {
        const Rows *rows;
        size_t index, page;
} RowIterator;

void unwind_rows_deinit(Rows *rows);

/* Ranges come in order; the part that an earlier one covers is left out. Returns -E2BIG when it is full. */
int rows_append(Rows *rows, RowRange range);

/* Gives the next range that has a rule; past the last, an empty one at UINT32_MAX. */
RowRange rows_next(RowIterator *iterator);

/* Fills the gaps of `upper` from `lower`. Both are used up. */
int rows_merge(Rows *upper, Rows *lower, Rows *ret);

/* Gives back what room it can. After it, the rows are only read. */
void rows_freeze(Rows *rows);

static inline uint32_t rows_at(const Rows *rows, size_t index) {
        if (!rows->are_narrow)
                return rows->rows.items[index];

        uint32_t row;
        memcpy(&row, (const uint8_t *) rows->rows.items + index * NARROW_ROW_BYTES, sizeof row);
        return row >> NARROW_RULE_BITS << ROW_RULE_BITS | (row & NARROW_RULE_MASK);
}

static inline uint32_t rows_find(const Rows *rows, uint64_t offset) {
        if (offset >= rows->end)
                return NO_RULE;

        size_t page = offset >> ROW_PAGE_BITS;
        if (page >= rows->first_of_page.count)
                return rows_at(rows, rows->rows.count - 1) & ROW_RULE_MASK;

        size_t first = rows->first_of_page.items[page];
        size_t end =
                page + 1 < rows->first_of_page.count ? rows->first_of_page.items[page + 1] : rows->rows.count;
        uint32_t key = (uint32_t) offset << ROW_RULE_BITS | ROW_RULE_MASK;
        for (size_t count = end - first; count > 0;) {
                size_t half = count / 2;
                bool below = rows_at(rows, first + half) <= key;
                first += below ? count - half : 0;
                count = half;
        }
        return first > 0 ? rows_at(rows, first - 1) & ROW_RULE_MASK : NO_RULE;
}
