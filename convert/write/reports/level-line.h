/* Adds rows of a history up, for each step of a chart.
 *
 * Means add up exactly. The highest of a sum does not follow from the highest of its parts, so a line's peak
 * is what it surely reached: the part that rose most at its highest, and all others at their lowest. That is
 * exact for one part, or while the others are steady, and the same from summaries as from chunks. */
#pragma once

#include "convert/write/reports/level-history.h"

/* Means are kept in these parts of their unit. */
#define LEVEL_MEAN_SCALE 1000

typedef struct ChartSteps {
        Span window;
        int64_t start_ns, step_ns;
        size_t count;
} ChartSteps;

/* Cut down to the window. */
Span chart_steps_span(const ChartSteps *steps, size_t column);

typedef struct LevelFigure {
        uint64_t mean, low, rise;
        int64_t held_ns; /* 0 for a gap */
} LevelFigure;

/* `figures` has one for each step. `held_ns` has the time that the row's host recorded in each, in which no
 * value means 0; or is NULL if no value means that it is not known. */
void level_line_add(LevelFigure *figures, const ChartSteps *steps, const LevelHistory *history,
                    const LevelRow *row, const int64_t *held_ns);

static inline int64_t level_figure_mean(const LevelFigure *figure) {
        return (int64_t) ((figure->mean + LEVEL_MEAN_SCALE / 2) / LEVEL_MEAN_SCALE);
}

static inline int64_t level_figure_peak(const LevelFigure *figure) {
        return MAX((int64_t) (figure->low + figure->rise), level_figure_mean(figure));
}

int64_t level_line_highest(const LevelFigure *figures, size_t count);

/* Adds `levels`, if the selection has any beside resident memory. */
int level_lines_to_json(const LevelHistory *history, const ChartSteps *steps, cJSON *result);
