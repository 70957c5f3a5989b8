#include "daemon/capture/user-events/type-table.h"

#include "common/base/hash.h"

/* An EventHeader event brings its own description, so a program can make up types without end. */
#define MAX_TYPES 4096
#define MAX_DESCRIPTION_BYTES (2 * MIB)
/* TraceEvent has 16 bits for an id, and takes all ones for none. */
#define MAX_ID 0xfffe

void type_table_deinit(TypeTable *table) {
        ARRAY_FOREACH(type, &table->types)
                event_type_unref(*type);
        ARRAY_DEINIT(&table->types);
        interner_deinit(&table->descriptions);
        id_map_deinit(&table->used_ids);
        buffer_deinit(&table->key);
}

bool type_table_is_exhausted(const TypeTable *table) {
        return table->types.count / 2 >= MAX_TYPES ||
               table->descriptions.bytes.size / 2 >= MAX_DESCRIPTION_BYTES;
}

static int take_id(TypeTable *table, NettraceEventType *description) {
        uint64_t provider = hash_bytes(description->provider, strlen(description->provider), 0) << 16;
        uint32_t id = description->id;

        if (id == 0 || id > MAX_ID || id_map_get_number(&table->used_ids, provider | id))
                id = (uint32_t) (hash_bytes(table->key.data, table->key.size, 0) % MAX_ID) + 1;
        while (id_map_get_number(&table->used_ids, provider | id))
                id = id % MAX_ID + 1;
        description->id = id;
        return id_map_put_number(&table->used_ids, provider | id, true);
}

int type_table_provide(TypeTable *table, const NettraceEventType *description, bool may_refuse,
                       EventType **ret) {
        Buffer *key = &table->key;
        uint32_t index;

        buffer_clear(key);
        buffer_append(key, description->provider, strlen(description->provider) + 1);
        buffer_append(key, description->name, strlen(description->name) + 1);
        buffer_append_u32(key, description->id);
        buffer_append(key, description->encoded_fields.data, description->encoded_fields.size);
        buffer_append(key, description->encoded_items.data, description->encoded_items.size);
        if (key->failed)
                return -ENOMEM;

        if (!interner_find(&table->descriptions, key->data, key->size, &index)) {
                if (may_refuse && (table->types.count >= MAX_TYPES ||
                                   table->descriptions.bytes.size + key->size > MAX_DESCRIPTION_BYTES))
                        return -ENOSPC;

                _cleanup_(event_type_unrefp) EventType *type = NULL;
                NettraceEventType numbered = *description;
                int r = ARRAY_RESERVE(&table->types, table->types.count + 1);
                if (r < 0)
                        return r;
                r = take_id(table, &numbered);
                if (r < 0)
                        return r;
                r = event_type_new(&numbered, &type);
                if (r < 0)
                        return r;
                r = interner_put(&table->descriptions, key->data, key->size, &index);
                if (r < 0)
                        return r;
                table->types.items[table->types.count++] = TAKE_PTR(type);
        }
        *ret = table->types.items[index];
        return 0;
}
