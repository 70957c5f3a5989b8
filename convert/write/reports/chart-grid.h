/* Sums of values by row and by step of time. The end of a file is not known until it is reached, so the steps
 * grow as the samples come. Zero it, then set one of the first two members and call chart_grid_cover(). */
#pragma once

#include "common/base/array.h"
#include "common/base/id-map.h"
#include "convert/stream/event.h"

/* A wait takes two cells, however long it is. The sums wrap around, and are right once they are added up. */
typedef struct ChartCell {
        int64_t grain; /* its start, in grains since 1970 */
        uint32_t row;
        uint64_t amount;
        uint64_t opened; /* the waits that begin in it, less those that end; each fills all later grains */
} ChartCell;

typedef struct ChartGrid {
        int64_t fixed_step_ns;
        size_t max_steps;
        int64_t step_ns;
        int64_t grain_ns; /* of the cells: it divides the step, and all that may take its place */
        ARRAY(ChartCell) cells;
        IdMap index; /* to a cell + 1 */
} ChartGrid;

void chart_grid_deinit(ChartGrid *grid);

/* Lengthens the steps until the span fits. Returns -E2BIG if they are fixed and it does not. */
int chart_grid_cover(ChartGrid *grid, Span span);

/* How many steps the span touches. They start at multiples of their length. */
static inline size_t chart_grid_count_steps(const ChartGrid *grid, Span span) {
        return (size_t) ((span.end_ns - 1) / grid->step_ns - span.start_ns / grid->step_ns + 1);
}

int chart_grid_add(ChartGrid *grid, uint32_t row, int64_t time_ns, uint64_t amount);

/* Each nanosecond of the span counts 1, in the step that it lies in. */
int chart_grid_add_span(ChartGrid *grid, uint32_t row, Span span);

/* Gives a table of `line_count` lines, with a sum for each step of the span. A row is added to the line that
 * `lines` has for it. The caller frees the table. */
int chart_grid_sum(const ChartGrid *grid, Span span, const uint32_t *lines, size_t line_count,
                   uint64_t **ret_table);
