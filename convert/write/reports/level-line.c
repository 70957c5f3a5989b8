#include "convert/write/reports/level-line.h"

Span chart_steps_span(const ChartSteps *steps, size_t column) {
        int64_t start_ns = steps->start_ns + (int64_t) column * steps->step_ns;
        Span whole = { .start_ns = start_ns, .end_ns = start_ns + MIN(steps->step_ns, INT64_MAX - start_ns) };
        return span_intersection(whole, steps->window);
}

static size_t column_of(const ChartSteps *steps, int64_t time_ns) {
        return (size_t) ((time_ns - steps->start_ns) / steps->step_ns);
}

static void add_part(LevelFigure *figure, const LevelPiece *part, int64_t held_ns) {
        held_ns = MAX(held_ns, part->known_ns);

        uint64_t low = part->known_ns < held_ns ? 0 : part->low;
        figure->mean += low == part->high
                                ? low * LEVEL_MEAN_SCALE
                                : (uint64_t) (part->integral * LEVEL_MEAN_SCALE / (uint64_t) held_ns);
        figure->low += low;
        figure->rise = MAX(figure->rise, part->high - low);
        figure->held_ns = MAX(figure->held_ns, held_ns);
}

/* The pieces come latest first. */
void level_line_add(LevelFigure *figures, const ChartSteps *steps, const LevelHistory *history,
                    const LevelRow *row, const int64_t *held_ns) {
        LevelPiece sum = { 0 };
        size_t at = 0;

        for (uint32_t number = row->last_piece; number > 0;) {
                const LevelPiece *piece = &history->pieces.items[number - 1];
                Span span = span_intersection(piece->span, steps->window);
                number = piece->previous;
                if (span.start_ns >= span.end_ns)
                        continue;

                size_t first = column_of(steps, span.start_ns);
                for (size_t column = column_of(steps, span.end_ns - 1) + 1; column-- > first;) {
                        if (column != at && sum.known_ns > 0) {
                                add_part(&figures[at], &sum, held_ns ? held_ns[at] : 0);
                                sum = (LevelPiece){ 0 };
                        }
                        const LevelPiece part = level_piece_within(piece, chart_steps_span(steps, column));
                        level_piece_merge(&sum, &part);
                        at = column;
                }
        }
        if (sum.known_ns > 0)
                add_part(&figures[at], &sum, held_ns ? held_ns[at] : 0);
}

int64_t level_line_highest(const LevelFigure *figures, size_t count) {
        int64_t highest = 0;

        FOREACH_ARRAY(figure, figures, count)
                highest = MAX(highest, level_figure_peak(figure));
        return highest;
}

static bool add_line(const LevelType *type, const LevelFigure *figures, size_t count, cJSON *result) {
        cJSON *list = json_member(result, "levels") ?: cJSON_AddArrayToObject(result, "levels");
        cJSON *line = cJSON_CreateObject();

        if (!json_add(list, NULL, line) || !json_add_text(line, "name", type->name) ||
            !json_add_text(line, "label", type->label) || !json_add_text(line, "unit", type->unit) ||
            !json_add_integer(line, "highest", level_line_highest(figures, count)))
                return false;

        cJSON *values = cJSON_AddArrayToObject(line, "values"),
              *peaks = cJSON_AddArrayToObject(line, "peaks");
        FOREACH_ARRAY(figure, figures, count) {
                bool is_added =
                        figure->held_ns == 0
                                ? json_add_text(values, NULL, NULL) && json_add_text(peaks, NULL, NULL)
                                : json_add(values, NULL,
                                           cJSON_CreateNumber((double) figure->mean / LEVEL_MEAN_SCALE)) &&
                                          json_add_integer(peaks, NULL, level_figure_peak(figure));
                if (!is_added)
                        return false;
        }
        return true;
}

int level_lines_to_json(const LevelHistory *history, const ChartSteps *steps, cJSON *result) {
        for (LevelKind kind = LEVEL_RESIDENT + 1; kind < LEVEL_KIND_COUNT; kind++) {
                _cleanup_free_ LevelFigure *figures = calloc(steps->count, sizeof *figures);
                bool is_known = false;
                if (!figures)
                        return -ENOMEM;

                ARRAY_FOREACH(row, &history->rows)
                        if (row->kind == kind && !row->is_left_out)
                                level_line_add(figures, steps, history, row, NULL);
                FOREACH_ARRAY(figure, figures, steps->count)
                        is_known |= figure->held_ns > 0;
                if (is_known && !add_line(&level_types[kind], figures, steps->count, result))
                        return -ENOMEM;
        }
        return 0;
}
