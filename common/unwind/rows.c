#include "common/unwind/rows.h"

/* 32 MiB. libLLVM has under a million rows. */
#define MAX_ROWS (8 * MIB)
/* For the ends of both, which are no rows. */
#define MERGE_SLACK_ROWS 4

void unwind_rows_deinit(Rows *rows) {
        ARRAY_DEINIT(&rows->rows);
        ARRAY_DEINIT(&rows->first_of_page);
        *rows = (Rows){ 0 };
}

static int append_row(Rows *rows, uint32_t offset, uint32_t rule) {
        if (rows->rows.count > 0 && (rows->rows.items[rows->rows.count - 1] & ROW_RULE_MASK) == rule)
                return 0;

        while (rows->first_of_page.count <= offset >> ROW_PAGE_BITS)
                if (ARRAY_APPEND(&rows->first_of_page, (uint32_t) rows->rows.count) < 0)
                        return -ENOMEM;
        return ARRAY_APPEND(&rows->rows, offset << ROW_RULE_BITS | rule);
}

int rows_append(Rows *rows, RowRange range) {
        uint32_t start = MAX(range.start, rows->end);
        if (start >= range.end)
                return 0;
        if (rows->rows.count + 2 > MAX_ROWS)
                return -E2BIG;

        if ((rows->end > 0 && start > rows->end && append_row(rows, rows->end, NO_RULE) < 0) ||
            append_row(rows, start, range.rule) < 0)
                return -ENOMEM;
        rows->end = range.end;
        return 0;
}

static uint32_t current_offset(RowIterator *iterator) {
        const Rows *rows = iterator->rows;
        if (iterator->index == rows->rows.count)
                return rows->end;

        while (iterator->page + 1 < rows->first_of_page.count &&
               rows->first_of_page.items[iterator->page + 1] <= iterator->index)
                iterator->page++;
        return (uint32_t) iterator->page << ROW_PAGE_BITS | rows_at(rows, iterator->index) >> ROW_RULE_BITS;
}

RowRange rows_next(RowIterator *iterator) {
        while (iterator->index < iterator->rows->rows.count) {
                uint32_t start = current_offset(iterator);
                uint32_t rule = rows_at(iterator->rows, iterator->index++) & ROW_RULE_MASK;
                if (rule != NO_RULE)
                        return (RowRange){ .start = start, .end = current_offset(iterator), .rule = rule };
        }
        return (RowRange){ .start = UINT32_MAX, .end = UINT32_MAX, .rule = NO_RULE };
}

static int interleave(const Rows *upper, const Rows *lower, Rows *merged) {
        RowIterator uppers = { .rows = upper }, lowers = { .rows = lower };
        RowRange high = rows_next(&uppers), low = rows_next(&lowers);
        int r = 0;

        while (r >= 0 && (high.rule != NO_RULE || low.rule != NO_RULE)) {
                r = rows_append(
                        merged,
                        (RowRange){ .start = low.start, .end = MIN(low.end, high.start), .rule = low.rule });
                if (low.end <= high.start)
                        low = rows_next(&lowers);
                else if (r >= 0) {
                        r = rows_append(merged, high);
                        high = rows_next(&uppers);
                }
        }
        return r == -E2BIG ? 0 : r;
}

int rows_merge(Rows *upper, Rows *lower, Rows *ret) {
        _cleanup_(unwind_rows_deinit) Rows high = TAKE_STRUCT(*upper), low = TAKE_STRUCT(*lower),
                                           merged = { 0 };

        if (high.end == 0 || low.end == 0) {
                *ret = high.end > 0 ? TAKE_STRUCT(high) : TAKE_STRUCT(low);
                return 0;
        }

        /* The result grows into the array of the larger one, whose rows move to its end. Each row of the
         * result stands for a row or an end of the two, so it never catches up with those that are still to
         * be read. */
        Rows *larger = high.rows.count >= low.rows.count ? &high : &low;
        size_t total = high.rows.count + low.rows.count + MERGE_SLACK_ROWS, count = larger->rows.count;
        if (ARRAY_RESERVE(&larger->rows, total) < 0)
                return -ENOMEM;
        merged.rows.items = larger->rows.items;
        merged.rows.capacity = larger->rows.capacity;
        larger->rows.items =
                memmove(merged.rows.items + total - count, merged.rows.items, count * sizeof(uint32_t));

        int r = interleave(&high, &low, &merged);
        larger->rows.items = NULL;
        if (r < 0)
                return r;
        *ret = TAKE_STRUCT(merged);
        return 0;
}

void rows_freeze(Rows *rows) {
        size_t used_words = rows->rows.count;
        uint32_t rule_bits = 0;

        ARRAY_FOREACH(row, &rows->rows)
                rule_bits |= *row & ROW_RULE_MASK;
        rows->are_narrow = rows->rows.count > 0 && rule_bits <= NARROW_RULE_MASK;
        if (rows->are_narrow) {
                uint8_t *next = (uint8_t *) rows->rows.items;

                ARRAY_FOREACH(row, &rows->rows) {
                        uint32_t narrow =
                                *row >> ROW_RULE_BITS << NARROW_RULE_BITS | (*row & NARROW_RULE_MASK);
                        next = mempcpy(next, &narrow, NARROW_ROW_BYTES);
                }
                /* The last row is read as a whole word, like the others. */
                used_words = rows->rows.count * NARROW_ROW_BYTES / sizeof(uint32_t) + 1;
        }
        array_shrink(&rows->rows.items, &rows->rows.capacity, used_words, sizeof(uint32_t));
        ARRAY_SHRINK(&rows->first_of_page);
}
