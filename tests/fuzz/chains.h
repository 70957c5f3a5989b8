/* What the fuzz targets of source lines share. */
#pragma once

#include "common/lines/source-lines.h"

#define QUERY_COUNT 256

static inline void spread_queries(SourceQuery queries[QUERY_COUNT], uint64_t start, uint64_t step) {
        for (size_t i = 0; i < QUERY_COUNT; i++)
                queries[i] = (SourceQuery){ .address = start + i * step, .symbol = i % 2 ? "first" : NULL };
}

static inline int check_chain(void *userdata, size_t index, const SourceFrame *frames, size_t count) {
        if (index >= QUERY_COUNT || count == 0 || count > SOURCE_MAX_FRAMES || frames[count - 1].function)
                abort();
        for (size_t i = 0; i < count; i++)
                if (strlen(frames[i].file) > MIB || (i + 1 < count && !*frames[i].function))
                        abort();
        return 0;
}
