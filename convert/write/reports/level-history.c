#include "convert/write/reports/level-history.h"

/* A petabyte. It keeps the integrals of a damaged input within their bits. */
#define MAX_VALUE (UINT64_C(1) << 50)

/* Inputs that follow each other, as a store's chunks do. Each tells all its levels afresh. */
typedef struct LevelLane {
        const Span *input;
        bool has_resident;
        IdMap values; /* by row and pid: the parts of the rows' sums */
        ARRAY(uint32_t) live_rows;
} LevelLane;

typedef struct RowKey {
        uint32_t kind, lane, holder, pid, groups;
} RowKey;

void level_history_deinit(LevelHistory *history) {
        ID_MAP_FOREACH(entry, &history->lanes) {
                LevelLane *lane = entry->pointer;
                id_map_deinit(&lane->values);
                ARRAY_DEINIT(&lane->live_rows);
                free(lane);
        }
        id_map_deinit(&history->lanes);
        interner_deinit(&history->row_keys);
        ARRAY_DEINIT(&history->rows);
        ARRAY_DEINIT(&history->pieces);
        ARRAY_DEINIT(&history->inputs);
}

static LevelPiece steady_piece(Span span, uint64_t value) {
        int64_t length_ns = span.start_ns < span.end_ns ? span.end_ns - span.start_ns : 0;

        value = MIN(value, MAX_VALUE);
        return (LevelPiece){ .integral = (__uint128_t) value * (uint64_t) length_ns,
                             .span = span,
                             .known_ns = length_ns,
                             .low = value,
                             .high = value };
}

static bool is_steady(const LevelPiece *piece) {
        return piece->low == piece->high && piece->known_ns == piece->span.end_ns - piece->span.start_ns;
}

LevelPiece level_piece_within(const LevelPiece *piece, Span span) {
        span = span_intersection(span, piece->span);
        if (piece->known_ns == 0 ||
            (span.start_ns == piece->span.start_ns && span.end_ns == piece->span.end_ns))
                return *piece;
        return steady_piece(span, is_steady(piece)
                                          ? piece->low
                                          : (uint64_t) (piece->integral / (uint64_t) piece->known_ns));
}

void level_piece_merge(LevelPiece *piece, const LevelPiece *more) {
        bool is_first = piece->known_ns == 0;

        piece->span = is_first ? more->span : span_union(piece->span, more->span);
        piece->low = is_first ? more->low : MIN(piece->low, more->low);
        piece->high = MAX(piece->high, more->high);
        piece->integral += more->integral;
        piece->known_ns += more->known_ns;
}

static bool can_merge(const LevelHistory *history, const LevelPiece *last, const LevelPiece *next) {
        if (last->span.end_ns == next->span.start_ns && last->low == next->low && is_steady(last) &&
            is_steady(next))
                return true;
        return history->grain_ns > 0 &&
               last->span.start_ns / history->grain_ns == (next->span.end_ns - 1) / history->grain_ns;
}

static int add_piece(LevelHistory *history, LevelRow *row, LevelPiece whole) {
        LevelPiece piece = level_piece_within(&whole, history->window);
        if (piece.known_ns == 0 || (row->kind == LEVEL_RESIDENT && piece.high == 0))
                return 0;

        LevelPiece *last = row->last_piece > 0 ? &history->pieces.items[row->last_piece - 1] : NULL;
        if (last && can_merge(history, last, &piece)) {
                level_piece_merge(last, &piece);
                return 0;
        }
        piece.previous = row->last_piece;
        if (history->pieces.count == UINT32_MAX || ARRAY_APPEND(&history->pieces, piece) < 0)
                return -ENOMEM;
        row->last_piece = (uint32_t) history->pieces.count;
        return 0;
}

static int advance(LevelHistory *history, LevelRow *row, int64_t time_ns) {
        Span held = { .start_ns = row->since_ns, .end_ns = MIN(time_ns, row->until_ns ?: INT64_MAX) };

        row->since_ns = MAX(row->since_ns, time_ns);
        return row->is_live ? add_piece(history, row, steady_piece(held, row->value)) : 0;
}

/* A value that says how long it lasts may outlast its input. */
static int end_input(LevelHistory *history, LevelLane *lane, int64_t next_start_ns) {
        size_t kept = 0;

        ARRAY_FOREACH(id, &lane->live_rows) {
                LevelRow *row = &history->rows.items[*id];
                if (advance(history, row, MIN(lane->input->end_ns, next_start_ns)) < 0)
                        return -ENOMEM;
                row->is_live = row->until_ns > next_start_ns;
                if (row->is_live)
                        lane->live_rows.items[kept++] = *id;
                else
                        row->value = 0;
        }
        lane->live_rows.count = kept;
        lane->has_resident = false;
        id_map_clear(&lane->values);
        return 0;
}

/* Gives NULL for an input that a later one has overtaken, as after the clock was set back. */
static int enter_lane(LevelHistory *history, const LevelSetting *setting, LevelLane **ret) {
        LevelLane *lane = id_map_get(&history->lanes, setting->lane);
        if (!lane) {
                lane = calloc(1, sizeof *lane);
                if (!lane || id_map_put(&history->lanes, setting->lane, lane) < 0) {
                        free(lane);
                        return -ENOMEM;
                }
                lane->input = setting->input;
        }
        if (setting->input->start_ns > lane->input->start_ns) {
                if (end_input(history, lane, setting->input->start_ns) < 0)
                        return -ENOMEM;
                lane->input = setting->input;
        }
        *ret = lane->input == setting->input ? lane : NULL;
        return 0;
}

static bool is_selected(const Writer *writer, const LevelRow *row) {
        const LevelSetting *setting = &writer->levels;
        Process process = *catalog_process(writer->catalog, row->process);

        process.pid = row->pid;
        return setting->takes_process(setting->selection, writer->catalog, &process);
}

/* Gives NULL if it is not selected. */
static int find_row(LevelHistory *history, const Writer *writer, RowKey key, uint32_t process,
                    LevelRow **ret) {
        LevelRow row = { .kind = key.kind, .process = process, .pid = key.pid, .groups = key.groups };
        uint32_t id;

        *ret = NULL;
        if (!interner_find(&history->row_keys, &key, sizeof key, &id)) {
                if (!process_awaits_name(catalog_process(writer->catalog, process)) &&
                    !is_selected(writer, &row))
                        return 0;
                if (ARRAY_APPEND(&history->rows, row) < 0 ||
                    interner_put(&history->row_keys, &key, sizeof key, &id) < 0)
                        return -ENOMEM;
        }
        *ret = &history->rows.items[id];
        return 0;
}

/* Brings the row up to the moment at which the event's values begin. */
static int prepare_row(LevelHistory *history, LevelLane *lane, LevelRow *row, const Level *level,
                       int64_t time_ns) {
        const LevelPast *past = &level->past;
        Span span = { .end_ns = time_ns - (int64_t) MIN(level->age_ns, (uint64_t) time_ns) };
        span.start_ns = span.end_ns - (int64_t) MIN(past->duration_ns, (uint64_t) span.end_ns);

        if (advance(history, row, span.start_ns) < 0)
                return -ENOMEM;
        if (past->duration_ns > 0 && row->since_ns == span.start_ns) {
                LevelPiece piece = steady_piece(span, past->mean);
                piece.integral += past->rest % past->duration_ns;
                piece.low = MIN(past->low, piece.low);
                piece.high = MAX(MIN(past->high, MAX_VALUE), piece.high);
                if (add_piece(history, row, piece) < 0)
                        return -ENOMEM;
                row->since_ns = span.end_ns;
        }
        row->until_ns = level->lasts_ns == 0
                                ? 0
                                : time_ns + (int64_t) MIN(level->lasts_ns, (uint64_t) (INT64_MAX - time_ns));
        return TAKE_GENERIC(row->is_live, true)
                       ? 0
                       : ARRAY_APPEND(&lane->live_rows, (uint32_t) (row - history->rows.items));
}

static int replace_part(LevelLane *lane, uint32_t row_id, LevelValue part, uint64_t *sum) {
        uint64_t key = (uint64_t) row_id << 32 | part.pid;

        *sum += part.value - id_map_get_number(&lane->values, key);
        if (part.value > 0)
                return id_map_put_number(&lane->values, key, part.value);
        (void) id_map_remove(&lane->values, key);
        return 0;
}

static int add_values(LevelHistory *history, const Writer *writer, LevelLane *lane, const Event *event,
                      const Level *level, LevelValues values) {
        uint32_t id = catalog_thread(writer->catalog, event->record.thread)->process;
        const Process *process = catalog_process(writer->catalog, id);
        bool is_own = level->holder == LEVEL_OWN_PROCESS;
        bool tells_pids = !is_own && writer->options.chart.tells_pids;
        /* A process that changes its name keeps its own levels. */
        RowKey key = { .kind = level->kind,
                       .lane = writer->levels.lane,
                       .holder = is_own ? UINT32_MAX - process->host : id,
                       .pid = process->pid,
                       .groups = (uint32_t) level->groups };
        LevelRow *row = NULL;
        LevelValue part;

        for (bool is_first = true; level_values_next(&values, &part); is_first = false) {
                key.pid = tells_pids ? part.pid : key.pid;
                if ((is_first || tells_pids) &&
                    (find_row(history, writer, key, id, &row) < 0 ||
                     (row && prepare_row(history, lane, row, level, MAX(event->time_ns, 0)) < 0)))
                        return -ENOMEM;
                if (row && (is_own || tells_pids))
                        row->value = part.value;
                else if (row &&
                         replace_part(lane, (uint32_t) (row - history->rows.items), part, &row->value) < 0)
                        return -ENOMEM;
        }
        return 0;
}

/* Every chunk that was recorded with resident memory has such an event, though it may be of nobody. */
static int note_input(LevelHistory *history, const Writer *writer, LevelLane *lane, const Event *event) {
        const LevelSetting *setting = &writer->levels;
        const Catalog *catalog = writer->catalog;
        uint32_t host =
                catalog_process(catalog, catalog_thread(catalog, event->record.thread)->process)->host;

        if (TAKE_GENERIC(lane->has_resident, true) || !setting->takes_host(setting->selection, catalog, host))
                return 0;
        return ARRAY_APPEND(&history->inputs, (LevelInput){ .span = lane->input, .host = host });
}

int level_history_note(LevelHistory *history, const Writer *writer, const Event *event, int64_t grain_ns) {
        const RecordType *type = catalog_record_type(writer->catalog, event->record.type);
        if (type->id != NETTRACED_LEVEL ||
            !streq(catalog_text(writer->catalog, type->provider), NETTRACED_PROVIDER))
                return 0;

        Cursor payload = cursor_make(event->record.payload.data, event->record.payload.size, 0);
        const Level level = level_read(&payload);
        const LevelValues values = level_read_values(&payload);
        const ChartOptions *options = &writer->options.chart;
        if (payload.failed || level.kind == LEVEL_KIND_COUNT ||
            (level.kind == LEVEL_RESIDENT) != options->is_of_resident ||
            ((level.groups & LEVEL_OF_CGROUP) && !(level.groups & options->own_figures)))
                return 0;

        history->window = writer->levels.window;
        history->grain_ns = writer->levels.window_may_move ? 0 : grain_ns;

        LevelLane *lane;
        if (enter_lane(history, &writer->levels, &lane) < 0)
                return -ENOMEM;
        if (!lane)
                return 0;
        if (level.kind == LEVEL_RESIDENT && note_input(history, writer, lane, event) < 0)
                return -ENOMEM;
        return add_values(history, writer, lane, event, &level, values) ?: 1;
}

int level_history_end(LevelHistory *history, const Writer *writer) {
        ID_MAP_FOREACH(entry, &history->lanes)
                if (end_input(history, entry->pointer, INT64_MAX) < 0)
                        return -ENOMEM;
        ARRAY_FOREACH(row, &history->rows)
                row->is_left_out = row->last_piece == 0 || !is_selected(writer, row);
        return 0;
}
