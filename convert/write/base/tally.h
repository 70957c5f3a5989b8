/* The weight of each stack of each thread, for writers that keep no times. A zeroed tally is empty. */
#pragma once

#include "common/base/array.h"
#include "common/base/id-map.h"
#include "convert/stream/event.h"

typedef struct TallyRow {
        uint32_t thread;
        uint32_t stack;
        Weight weight;
} TallyRow;

typedef struct Tally {
        ARRAY(TallyRow) rows;
        IdMap index; /* to row + 1 */
} Tally;

void tally_deinit(Tally *tally);

/* Ignores what is not a sample. */
int tally_add(Tally *tally, const Event *event);
