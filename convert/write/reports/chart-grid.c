#include "convert/write/reports/chart-grid.h"

#include "common/base/clock.h"

void chart_grid_deinit(ChartGrid *grid) {
        ARRAY_DEINIT(&grid->cells);
        id_map_deinit(&grid->index);
}

/* What divides two neighbours divides all that follow them. */
static int64_t next_step_ns(int64_t step_ns) {
        static const int64_t steps_ms[] = { 10,      20,      50,       100,     200,    500,
                                            1000,    2000,    5000,     10000,   20000,  30000,
                                            60000,   120000,  300000,   600000,  900000, 1800000,
                                            3600000, 7200000, 10800000, 21600000 };

        FOREACH_ARRAY(step_ms, steps_ms, ELEMENTSOF(steps_ms))
                if (*step_ms * NS_PER_MS > step_ns)
                        return *step_ms * NS_PER_MS;
        return 2 * step_ns;
}

static int64_t common_divisor(int64_t a, int64_t b) {
        while (b != 0) {
                int64_t rest = a % b;
                a = b;
                b = rest;
        }
        return a;
}

static int add_cell(ChartGrid *grid, ChartCell cell) {
        uint64_t key = (uint64_t) cell.grain << 32 | cell.row, number = id_map_get_number(&grid->index, key);
        if (number == 0)
                return ARRAY_APPEND(&grid->cells, cell)
                               ?: id_map_put_number(&grid->index, key, grid->cells.count);
        grid->cells.items[number - 1].amount += cell.amount;
        grid->cells.items[number - 1].opened += cell.opened;
        return 0;
}

static uint64_t end_of(int64_t index, int64_t length_ns) {
        return ((uint64_t) index + 1) * (uint64_t) length_ns;
}

/* What the cell adds to a longer span of time that holds it and ends there. */
static uint64_t amount_until(const ChartGrid *grid, const ChartCell *cell, uint64_t end_ns) {
        return cell->amount + cell->opened * (end_ns - end_of(cell->grain, grid->grain_ns));
}

static int merge_cells(ChartGrid *grid, int64_t grain_ns) {
        size_t count = TAKE_GENERIC(grid->cells.count, 0);

        id_map_clear(&grid->index);
        FOREACH_ARRAY(cell, grid->cells.items, count) {
                ChartCell merged = *cell;
                merged.grain = cell->grain * grid->grain_ns / grain_ns;
                merged.amount = amount_until(grid, cell, end_of(merged.grain, grain_ns));
                if (add_cell(grid, merged) < 0)
                        return -ENOMEM;
        }
        grid->grain_ns = grain_ns;
        return 0;
}

int chart_grid_cover(ChartGrid *grid, Span span) {
        if (grid->fixed_step_ns > 0) {
                grid->step_ns = grid->grain_ns = grid->fixed_step_ns;
                return chart_grid_count_steps(grid, span) > grid->max_steps ? -E2BIG : 0;
        }

        grid->step_ns = grid->step_ns ?: next_step_ns(0);
        while (grid->step_ns < INT64_MAX / 4 && chart_grid_count_steps(grid, span) > grid->max_steps)
                grid->step_ns = next_step_ns(grid->step_ns);
        int64_t grain_ns = common_divisor(next_step_ns(grid->step_ns), grid->step_ns);
        return grain_ns == grid->grain_ns ? 0 : merge_cells(grid, grain_ns);
}

int chart_grid_add(ChartGrid *grid, uint32_t row, int64_t time_ns, uint64_t amount) {
        return add_cell(grid, (ChartCell){ .grain = time_ns / grid->grain_ns, .row = row, .amount = amount });
}

int chart_grid_add_span(ChartGrid *grid, uint32_t row, Span span) {
        int64_t first = span.start_ns / grid->grain_ns, last = (span.end_ns - 1) / grid->grain_ns;

        return add_cell(grid, (ChartCell){ .grain = first,
                                           .row = row,
                                           .amount = end_of(first, grid->grain_ns) - (uint64_t) span.start_ns,
                                           .opened = 1 })
                       ?: add_cell(grid, (ChartCell){ .grain = last,
                                                      .row = row,
                                                      .amount = (uint64_t) span.end_ns -
                                                                end_of(last, grid->grain_ns),
                                                      .opened = UINT64_MAX });
}

int chart_grid_sum(const ChartGrid *grid, Span span, const uint32_t *lines, size_t line_count,
                   uint64_t **ret_table) {
        size_t count = chart_grid_count_steps(grid, span);
        int64_t first = span.start_ns / grid->step_ns, last = first + (int64_t) count - 1;
        _cleanup_free_ uint64_t *table = calloc(line_count * count, sizeof *table);
        _cleanup_free_ uint64_t *opened = calloc(line_count * count, sizeof *opened);
        if (!table || !opened)
                return -ENOMEM;

        ARRAY_FOREACH(cell, &grid->cells) {
                int64_t step = cell->grain * grid->grain_ns / grid->step_ns;
                step = MIN(MAX(step, first), last);
                size_t at = lines[cell->row] * count + (size_t) (step - first);
                table[at] += amount_until(grid, cell, end_of(step, grid->step_ns));
                opened[at] += cell->opened;
        }

        /* All the waits of a line end in it, so none is open at the start of the next. */
        uint64_t open = 0;
        for (size_t at = 0; at < line_count * count; at++) {
                table[at] += open * (uint64_t) grid->step_ns;
                open += opened[at];
        }
        *ret_table = TAKE_PTR(table);
        return 0;
}
