/* Where in its IL each piece of a compiled method comes from. The runtime tells that in an event of its own,
 * which has no address: it follows the method's load on the same thread, and precedes the method in a
 * rundown. This pairs the two. Zeroed, it is ready for use. */
#pragma once

#include "daemon/runtimes/code-map.h"

/* The runtime cuts a map off there, and what is left would claim the code of the rest. */
#define IL_MAP_MAX_ENTRIES 7000
/* Threads that are between a method and its map. */
#define MAX_UNPAIRED_METHODS 16

/* What a map starts with. */
typedef struct IlMapHead {
        uint64_t module_id;
        uint64_t name_digest; /* of its method, so that other code at its address does not get its lines */
        uint32_t row : 31;    /* of the method in its assembly */
        uint32_t is_unoptimized : 1;
        uint32_t assembly; /* for the keeper of the maps */
} IlMapHead;

/* One compilation of a method. */
typedef struct MappedMethod {
        uint64_t id, version, thread;
        Code code;
        IlMapHead head;
} MappedMethod;

typedef struct IlMaps {
        MappedMethod unpaired[MAX_UNPAIRED_METHODS];
        Buffer rundown_payload; /* of the latest map */
        Buffer batch;           /* the maps, packed as code; for the caller to take */
} IlMaps;

void il_maps_deinit(IlMaps *maps);

void il_maps_add_method(IlMaps *maps, const MappedMethod *method, bool is_rundown);
void il_maps_add_payload(IlMaps *maps, uint64_t thread, Cursor payload, bool is_rundown);

uint64_t il_map_digest_name(Bytes name);

/* An offset below 0 in the IL stands for a prologue, an epilogue or nothing. */
void il_map_append(Buffer *map, uint32_t native_offset, int32_t il_offset);

/* `map` stands after its head. The result may be NO_IL_OFFSET. */
int64_t il_map_find(Cursor map, uint64_t native_offset);

/* The next offset in the IL that has an entry; or INT64_MAX. */
int64_t il_map_next(Cursor map, int64_t il_offset);
