/* Gives lines and inlined frames to the named locations of one build, from the file that a search has found.
 */
#pragma once

#include "convert/stream/found-lines.h"
#include "ctl/symbols/place.h"

/* Set the first three to start. */
typedef struct LateLines {
        Catalog *catalog;
        const Places *places; /* for dwz's common file */
        Warnings *warnings;

        size_t count;                            /* of locations that got lines */
        char shortfall[ERROR_MESSAGE_BYTES / 2]; /* a clause on why others may have got none, or empty */
} LateLines;

int late_lines_add(LateLines *lines, const Search *search, const NamedAddresses *addresses);
