/* Gives the named locations of one file the lines and the inlined frames that the file has for them. */
#pragma once

#include "common/lines/source-lines.h"
#include "convert/stream/catalog.h"

/* For SourceFiles. */
#define FOUND_LINES_MAX_UNPACKED_BYTES (2 * GIB)

typedef struct NamedAddress {
        uint32_t location;
        uint64_t address; /* as linked */
} NamedAddress;

typedef ARRAY(NamedAddress) NamedAddresses;

/* Returns as source_lines_find() does. `count` goes up for each location that gets lines. */
int catalog_find_lines(Catalog *catalog, const SourceFiles *files, const NamedAddresses *addresses,
                       size_t *count);
