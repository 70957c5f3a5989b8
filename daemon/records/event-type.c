#include "daemon/records/event-type.h"

#include "common/base/hash.h"

/* A row of metadata has a u16 size, and needs a little room for its own numbers. */
#define MAX_DESCRIPTION_BYTES 65000

static Bytes keep(char **room, const void *data, size_t size) {
        Bytes copy = { (const uint8_t *) *room, size };
        if (size > 0)
                memcpy(*room, data, size);
        *room += size;
        return copy;
}

int event_type_new(const NettraceEventType *description, EventType **ret) {
        size_t provider_bytes = strlen(description->provider) + 1, name_bytes = strlen(description->name) + 1;
        Bytes fields = description->encoded_fields, items = description->encoded_items;
        size_t size = provider_bytes + name_bytes + fields.size + items.size;
        if (size > MAX_DESCRIPTION_BYTES)
                return -E2BIG;

        EventType *type = calloc(1, sizeof *type + size);
        if (!type)
                return -ENOMEM;

        char *room = type->data;
        type->description = *description;
        type->description.provider = (const char *) keep(&room, description->provider, provider_bytes).data;
        type->description.name = (const char *) keep(&room, description->name, name_bytes).data;
        type->description.encoded_fields = keep(&room, fields.data, fields.size);
        type->description.encoded_items = keep(&room, items.data, items.size);
        type->digest = hash_bytes(type->data, size, hash_u64(description->id, hash_seed())) | 1;
        type->references = 1;
        *ret = type;
        return 0;
}

EventType *event_type_ref(EventType *type) {
        if (type)
                type->references++;
        return type;
}

void event_type_unref(EventType *type) {
        if (type && --type->references == 0)
                free(type);
}
