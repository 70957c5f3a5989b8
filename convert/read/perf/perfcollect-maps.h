/* The files of a perfcollect archive that name .NET code: perf-PID.map for jitted methods, NAME.{GUID}.map
 * for those of a precompiled image, and perfinfo-PID.map for the images that a process has loaded. A zeroed
 * struct is empty. */
#pragma once

#include "common/base/interner.h"
#include "convert/read/bytes/byte-stream.h"
#include "convert/stream/range-map.h"

typedef struct LoadedImage {
        uint32_t map;
        uint64_t base;
} LoadedImage;

typedef struct PerfcollectMaps {
        Interner names;
        Interner map_keys;         /* "perf-PID.map" or "{guid}" */
        ARRAY(RangeMap) maps;      /* by key: a name's id, plus 1 */
        Interner image_keys;       /* "PID/FILE" */
        ARRAY(LoadedImage) images; /* by key */
        size_t line_count, text_bytes;
} PerfcollectMaps;

void perfcollect_maps_deinit(PerfcollectMaps *maps);

bool perfcollect_is_map(const char *file_name);

/* Lines that it does not understand are passed over, and so is an unfinished last one. */
int perfcollect_maps_add(PerfcollectMaps *maps, const char *file_name, ByteStream *content, Error *error);

/* A FrameNamer's function, with the maps as `userdata`. */
bool perfcollect_maps_name(void *userdata, uint32_t pid, uint64_t address, Bytes dso, Bytes *ret_module,
                           Bytes *ret_function);
