/* Finds the precompiled P/Invoke stubs in an untrusted ReadyToRun image. A rundown leaves them out, and every
 * stack that goes from managed code into a system call has one. It also finds the maps of the image's methods
 * to their IL, of which the runtime tells nothing. */
#pragma once

#include "common/base/array.h"
#include "daemon/runtimes/code-map.h"

/* Packs each stub's code into `batch`, named `Type::Method(...)`. The image's code is mapped at
 * `mapping`. Returns -ENOEXEC if the file is not such an image. May block. */
int ready_to_run_read_stubs(int fd, const LiveMapping *mapping, Buffer *batch);

typedef struct PrecompiledMap {
        uint64_t file_offset; /* of the method */
        uint32_t row, position;
        uint32_t size;
} PrecompiledMap;

/* Of the methods that are not generic. Zeroed, it has none. */
typedef struct PrecompiledMaps {
        ARRAY(PrecompiledMap) methods;
        Buffer entries;
} PrecompiledMaps;

void precompiled_maps_deinit(PrecompiledMaps *maps);
size_t precompiled_maps_size_bytes(const PrecompiledMaps *maps);

/* For the method that starts there. The map is for il_map_find(). */
bool precompiled_maps_find(const PrecompiledMaps *maps, uint64_t file_offset, uint32_t *ret_row,
                           Cursor *ret_map);

/* Returns -ENOEXEC if the file is no image of a version that is known. May block. */
int ready_to_run_read_maps(int fd, PrecompiledMaps *ret);
