/* For how long each process was there and was recorded, by the inputs' records. A zeroed table is empty. */
#pragma once

#include "common/base/id-map.h"
#include "convert/write/base/writer.h"

typedef struct Life {
        Span span; /* open where the inputs do not tell */
        Span seen; /* for inputs that tell no lives: from its first sign to its last */
        bool is_told;
        size_t previous; /* of the same pid; an index + 1 */
} Life;

typedef struct Appearance {
        const Span *file; /* as in Writer */
        size_t previous;  /* of the same process; an index + 1 */
} Appearance;

typedef struct Lifetimes {
        ARRAY(Life) lives;
        ARRAY(Appearance) appearances;
        IdMap last_life;       /* by host and pid, which outlast an exec; an index + 1 */
        IdMap last_appearance; /* by process; an index + 1 */
} Lifetimes;

void lifetimes_deinit(Lifetimes *lifetimes);

/* Takes every record, selected or not. */
int lifetimes_note(Lifetimes *lifetimes, const Writer *writer, const Event *event, bool is_gc_event);

/* Within the window. `active` is when the process did something: other uses of its pid, and recordings of
 * other days, lie outside it. Unless its life is told, this is only from its first sign to its last. */
int64_t lifetimes_recorded_ns(const Lifetimes *lifetimes, const Writer *writer, uint32_t process, Span active,
                              bool *ret_is_told);
