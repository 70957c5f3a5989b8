#include "daemon/runtimes/dotnet/il-maps.h"

#include "common/base/hash.h"
#include "daemon/runtimes/dotnet/portable-pdb.h"

/* In a rundown they wait for their modules. This holds those of about 70,000 methods. */
#define MAX_BATCH_BYTES (8 * MIB)

void il_maps_deinit(IlMaps *maps) {
        buffer_deinit(&maps->rundown_payload);
        buffer_deinit(&maps->batch);
}

uint64_t il_map_digest_name(Bytes name) {
        return hash_bytes(name.data, name.size, 0);
}

void il_map_append(Buffer *map, uint32_t native_offset, int32_t il_offset) {
        buffer_append_uleb(map, native_offset);
        buffer_append_uleb(map, il_offset < 0 ? 0 : (uint64_t) il_offset + 1);
}

static void pair(IlMaps *maps, const MappedMethod *method, Cursor payload) {
        uint64_t id = cursor_u64(&payload), version = cursor_u64(&payload);
        uint8_t extent = cursor_u8(&payload);
        uint16_t count = cursor_u16(&payload);
        Cursor il_offsets = cursor_split(&payload, count * sizeof(uint32_t));
        Cursor native_offsets = cursor_split(&payload, count * sizeof(uint32_t));
        (void) cursor_u16(&payload); /* the runtime's instance */
        if (payload.failed || id != method->id || extent != 0 || count >= IL_MAP_MAX_ENTRIES ||
            maps->batch.size > MAX_BATCH_BYTES)
                return;

        /* Since .NET 7 the version is the compilation's, and that of the IL follows. IL that a profiler has
         * rewritten is not the PDB's. */
        bool has_il_version = cursor_remaining(&payload) > 0;
        if (has_il_version ? version != method->version || cursor_u64(&payload) != 0 : version != 0)
                return;

        _cleanup_(buffer_deinit) Buffer map = { 0 };
        buffer_append(&map, &method->head, sizeof method->head);
        while (cursor_remaining(&il_offsets) > 0)
                il_map_append(&map, cursor_u32(&native_offsets), (int32_t) cursor_u32(&il_offsets));

        Code code = method->code;
        code.has_data = true;
        if (!map.failed && map.size <= MAX_CODE_DATA_BYTES)
                code_pack(&maps->batch, &code, (Bytes){ map.data, map.size });
}

static MappedMethod *find_unpaired(IlMaps *maps, uint64_t thread) {
        FOREACH_ARRAY(method, maps->unpaired, MAX_UNPAIRED_METHODS)
                if (method->thread == thread)
                        return method;
        return NULL;
}

void il_maps_add_method(IlMaps *maps, const MappedMethod *method, bool is_rundown) {
        Buffer *payload = &maps->rundown_payload;

        if (is_rundown) {
                pair(maps, method, cursor_make(payload->data, payload->size, 0));
                buffer_clear(payload);
        } else
                *(find_unpaired(maps, method->thread) ?: find_unpaired(maps, 0) ?: maps->unpaired) = *method;
}

void il_maps_add_payload(IlMaps *maps, uint64_t thread, Cursor payload, bool is_rundown) {
        if (is_rundown) {
                buffer_clear(&maps->rundown_payload);
                buffer_append(&maps->rundown_payload, payload.data, payload.size);
                return;
        }

        MappedMethod *method = find_unpaired(maps, thread);
        if (method) {
                pair(maps, method, payload);
                *method = (MappedMethod){ 0 };
        }
}

/* Of the entries at one place, all but the last in the IL have no code. */
int64_t il_map_find(Cursor map, uint64_t native_offset) {
        uint64_t best_start = 0, best = 0;

        while (cursor_remaining(&map) > 0) {
                uint64_t start = cursor_uleb(&map), il = cursor_uleb(&map);
                if (start <= native_offset && (CMP(start, best_start) ?: CMP(il, best)) > 0) {
                        best_start = start;
                        best = il;
                }
        }
        return best == 0 ? NO_IL_OFFSET : (int64_t) best - 1;
}

int64_t il_map_next(Cursor map, int64_t il_offset) {
        int64_t next = INT64_MAX;

        while (cursor_remaining(&map) > 0) {
                (void) cursor_uleb(&map);
                int64_t il = (int64_t) cursor_uleb(&map) - 1;
                if (il > il_offset && il < next)
                        next = il;
        }
        return next;
}
