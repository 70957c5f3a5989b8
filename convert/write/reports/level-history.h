/* What each holder's levels were over time, as finely as a chart needs. A level that stays as it is takes one
 * piece, however long. Zeroed, it is empty. */
#pragma once

#include "common/base/id-map.h"
#include "common/store/levels.h"
#include "convert/write/base/writer.h"

/* It lies within one step of the chart, or else has one value throughout. */
typedef struct LevelPiece {
        __uint128_t integral; /* the value times the nanoseconds */
        Span span;
        int64_t known_ns; /* of the span; in the rest it had no value */
        uint64_t low, high;
        uint32_t previous; /* of its row: an index + 1, or 0 */
} LevelPiece;

/* One process, or one cgroup, or the sum of the processes that share their names and their cgroup. */
typedef struct LevelRow {
        LevelKind kind;
        uint32_t process, pid, groups;
        uint32_t last_piece; /* an index + 1, or 0 */
        bool is_live;        /* it has `value` from `since_ns` on */
        bool is_left_out;
        uint64_t value;
        int64_t since_ns, until_ns; /* the second is 0 if it lasts as long as its input */
} LevelRow;

/* An input that has resident memory. */
typedef struct LevelInput {
        const Span *span;
        uint32_t host;
} LevelInput;

typedef struct LevelHistory {
        ARRAY(LevelRow) rows;
        ARRAY(LevelPiece) pieces;
        ARRAY(LevelInput) inputs; /* in the order of their starts */
        Interner row_keys;
        IdMap lanes; /* the writer's number to a LevelLane */
        Span window;
        int64_t grain_ns; /* pieces within one are merged; 0 for none */
} LevelHistory;

void level_history_deinit(LevelHistory *history);

/* Takes any record, selected or not. Returns 1 if it is a level that the job wants. */
int level_history_note(LevelHistory *history, const Writer *writer, const Event *event, int64_t grain_ns);

/* When all inputs have ended and all names are known. */
int level_history_end(LevelHistory *history, const Writer *writer);

/* The part of a piece that lies within a span; its `known_ns` is 0 if there is none. */
LevelPiece level_piece_within(const LevelPiece *piece, Span span);

/* Adds `more` to `piece`, which may be zeroed. */
void level_piece_merge(LevelPiece *piece, const LevelPiece *more);
