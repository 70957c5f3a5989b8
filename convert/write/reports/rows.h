/* What the tables of a report are made of: sums of the stacks that have something, such as a function. */
#pragma once

#include "convert/write/base/tally.h"
#include "convert/write/base/writer.h"

/* A reply has a limit, and nobody reads more. */
#define MAX_ROWS 100000

typedef struct RowKey {
        uint32_t frame;
        uint32_t within; /* what else tells rows apart: a file, another frame, a parent */
        uint32_t line;
} RowKey;

typedef struct Row {
        RowKey key;
        uint32_t location; /* one at which it was seen, or NO_LOCATION */
        const char *name;  /* its frame's */
        Weight exclusive, inclusive;
        const TallyRow *counted; /* the last stack in `inclusive`, so that recursion counts once */
} Row;

/* A zeroed one is empty. Nothing can be counted once the list is sorted. */
typedef struct Rows {
        Interner keys;
        ARRAY(Row) list;
} Rows;

/* What each table is drawn from. Every stack of the tally has been named once, so `frames` gets no more. */
typedef struct Profile {
        const Writer *writer;
        const Tally *tally;
        Frames *frames;
        const Row *functions; /* by frame */
} Profile;

void rows_deinit(Rows *rows);
void row_count(Row *row, const TallyRow *stack, bool is_leaf);

/* Returns the row, which is valid until the next call, or NULL if memory ran out. */
Row *rows_count(Rows *rows, const Profile *profile, RowKey key, const TallyRow *stack, bool is_leaf);

/* Biggest first. */
int row_compare_exclusive(const void *a, const void *b);
int row_compare_inclusive(const void *a, const void *b);

/* How many of so many rows a table gets. */
size_t profile_limit(const Profile *profile, size_t count);
void profile_warn_of_max_rows(const Profile *profile, size_t count);

/* Appends an object with the row's name and weights, and returns it; NULL if memory ran out. */
cJSON *row_to_json(const Row *row, cJSON *array);

/* Sets `frames->stack`. */
static inline int profile_name_stack(const Profile *profile, const TallyRow *stack) {
        return frames_name_stack(profile->frames, profile->writer->catalog, stack->stack);
}

/* Gives a flag for each frame, which the caller frees, or an error if none matches. Returns how many do. */
int profile_match(const Profile *profile, const char *flag, const char *glob, Error *error,
                  bool **ret_matches);
