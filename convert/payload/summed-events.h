/* Which records a name given to --event means, and what is known of how to sum them. */
#pragma once

#include "convert/stream/catalog.h"

typedef struct SummedEvent {
        const char *word; /* a short name, under which the rows that share it are summed together */
        const char *provider;
        const char *leaf;   /* a field whose text becomes the innermost frame; or NULL */
        const char *weight; /* the field that the word sums; NULL to count */
        uint64_t keyword;   /* that makes the runtime send it */
        uint32_t id;
        /* If not 0, it ends a wait whose length is `weight`. The thread's last event of this id began that,
         * and has the stack. */
        uint32_t start_id;
        const char *advice; /* how to record it */
} SummedEvent;

/* These give NULL if there is no such row. */
const SummedEvent *summed_event_of_word(const char *word);
const SummedEvent *summed_event_of_type(const Catalog *catalog, const RecordType *type);

/* Whether the name has a meaning of its own, so that an event which bears it needs its provider too. */
bool summed_name_is_reserved(const char *name);

/* Whether it means the ends of waits. */
bool summed_name_is_of_waits(const char *name);

typedef enum SummedRole {
        SUMMED_NOT,
        SUMMED_ITSELF,
        SUMMED_AS_START, /* of a wait that is summed */
} SummedRole;

/* `name` is a word, NAME or PROVIDER/NAME. Returns a SummedRole. */
int summed_role_of_type(const Catalog *catalog, const RecordType *type, const char *name);

/* UNIT_COUNT unless the event's makers document a unit: a field's name proves nothing. */
const char *summed_unit_of_field(const char *provider, const char *field);
