/* Source lines and inlined callers for the sampled addresses of one file. */
#pragma once

#include "convert/read/bytes/reader.h"
#include "convert/read/perf-data/image-files.h"

typedef struct LinkedLocation {
        uint64_t address;  /* as the file was linked */
        uint32_t location; /* it has a symbol */
} LinkedLocation;

typedef ARRAY(LinkedLocation) LinkedLocations;

/* Fails only for want of memory. */
int image_lines_add(ReadContext *context, const char *path, const ImageFile *file,
                    const LinkedLocations *located);
