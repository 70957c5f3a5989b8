#include "daemon/runtimes/dotnet/types.h"

#include "common/nettrace/utf16.h"
#include "common/nettrace/v4-fields.h"

/* Some thousands of types. */
#define MAX_TYPES_BYTES MIB

#define TRACEPOINT_VERSION 1
#define EXTENSION_DESCRIPTION 1

static void clear_table(IdMap *table) {
        ID_MAP_FOREACH(entry, table)
                event_type_unref(entry->pointer);
        id_map_deinit(table);
}

void dotnet_types_deinit(DotnetTypes *types) {
        clear_table(&types->described);
        clear_table(&types->undescribed);
        types->size_bytes = 0;
}

static int put_type(DotnetTypes *types, IdMap *table, uint64_t key, NettraceEventType description,
                    uint32_t version, uint8_t opcode, EventType **ret) {
        const uint8_t items[] = { NETTRACE_METADATA_VERSION, (uint8_t) MIN(version, (uint32_t) UINT8_MAX),
                                  NETTRACE_METADATA_OPCODE, opcode };
        size_t size = sizeof(EventType) + strlen(description.provider) + strlen(description.name) +
                      description.encoded_fields.size;
        if (types->size_bytes + size > MAX_TYPES_BYTES)
                return -E2BIG;

        _cleanup_(event_type_unrefp) EventType *type = NULL;
        EventType *old = id_map_get(table, key);
        description.encoded_items = (Bytes){ items, opcode != 0 ? sizeof items : sizeof items / 2 };
        int r = event_type_new(&description, &type);
        if (r < 0)
                return r;
        r = id_map_put(table, key, type);
        if (r < 0)
                return r;

        event_type_unref(old);
        types->size_bytes += size;
        *ret = TAKE_PTR(type);
        return 0;
}

/* The memo's tag says that the table has this very definition. */
int dotnet_types_of_stream_event(DotnetTypes *types, const NettraceV4Event *event, EventType **ret) {
        NettraceMetadata *metadata = event->metadata;
        if (metadata->memo.tag != 0) {
                *ret = id_map_get(&types->described, event->row->metadata_id);
                return 0;
        }

        const NettraceEventType description = { .provider = metadata->provider,
                                                .id = metadata->id,
                                                .name = metadata->name,
                                                .encoded_fields = metadata->fields };
        int r = put_type(types, &types->described, event->row->metadata_id, description, metadata->version,
                         metadata->opcode, ret);
        metadata->memo.tag = r >= 0;
        return r;
}

/* A word with the size above, and below it the distance from the word's end. */
static Cursor read_located(Cursor *written) {
        uint32_t word = cursor_u32(written);
        Cursor rest = *written;

        cursor_skip(&rest, word & UINT16_MAX);
        return cursor_split(&rest, word >> 16);
}

int dotnet_read_tracepoint_event(Bytes written, DotnetTracepointEvent *ret) {
        Cursor input = cursor_make(written.data, written.size, 0);
        uint8_t version = cursor_u8(&input);
        DotnetTracepointEvent event = { .id = cursor_u16(&input) };
        Cursor extension = read_located(&input), payload = read_located(&input);

        /* Activity ids may follow it. */
        if (cursor_remaining(&extension) > 0 && cursor_u8(&extension) == EXTENSION_DESCRIPTION)
                event.description = cursor_bytes(&extension, cursor_u32(&extension));
        if (version != TRACEPOINT_VERSION || extension.failed || payload.failed)
                return -EBADMSG;
        event.payload = (Bytes){ payload.data, payload.size };
        *ret = event;
        return 0;
}

static uint64_t tracepoint_key(size_t index, uint32_t id) {
        return (uint64_t) index << 32 | id;
}

static int describe(DotnetTypes *types, uint64_t key, const char *provider,
                    const DotnetTracepointEvent *event, EventType **ret) {
        _cleanup_(buffer_deinit) Buffer name = { 0 }, fields = { 0 };
        Cursor record = cursor_make(event->description.data, event->description.size, 0);

        utf16_read(&record, &name); /* the provider's */
        name.size = 0;
        (void) cursor_u32(&record); /* the id */
        utf16_read(&record, &name);
        (void) cursor_u64(&record); /* the keywords */
        uint32_t version = cursor_u32(&record);
        (void) cursor_u32(&record); /* the level */
        if (record.failed)
                return -EBADMSG;

        uint8_t opcode = nettrace_v4_transcode_fields(record, &fields);
        if (!buffer_text(&name) || fields.failed)
                return -ENOMEM;
        const NettraceEventType description = { .provider = provider,
                                                .id = event->id,
                                                .name = (const char *) name.data,
                                                .encoded_fields = { fields.data, fields.size } };
        return put_type(types, &types->described, key, description, version, opcode, ret);
}

int dotnet_types_of_tracepoint_event(DotnetTypes *types, size_t index, const char *provider,
                                     const DotnetTracepointEvent *event, EventType **ret) {
        uint64_t key = tracepoint_key(index, event->id);

        if ((*ret = id_map_get(&types->described, key)))
                return 0;
        if (event->description.size > 0)
                return describe(types, key, provider, event, ret);
        if ((*ret = id_map_get(&types->undescribed, key)))
                return 1;
        return put_type(types, &types->undescribed, key,
                        (NettraceEventType){ .provider = provider, .id = event->id, .name = "" }, 0, 0, ret)
                       ?: 1;
}

EventType *dotnet_types_find_described(const DotnetTypes *types, size_t index, const EventType *type) {
        uint64_t key = tracepoint_key(index, type->description.id);
        return id_map_get(&types->undescribed, key) == type ? id_map_get(&types->described, key) : NULL;
}
