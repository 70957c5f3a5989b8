#include "common/nettrace/heap-events.h"

#include "common/nettrace/payload.h"

#define MAX_FIELDS 4
#define MAX_BYTES (UINT64_C(1) << 60)

// clang-format off
#define AT(member) offsetof(HeapEvent, member)
// clang-format on

typedef struct Layout {
        const char *name;
        size_t count;
        NettraceField fields[MAX_FIELDS];
        size_t offsets[MAX_FIELDS];
} Layout;

static const Layout *layout_of(uint32_t id) {
        static const Layout layouts[] = {
                { "Allocation",
                  3,
                  { NUMBER("Heap"), NUMBER("Block"), NUMBER("Bytes") },
                  { AT(heap), AT(block), AT(bytes) } },
                { "Free",
                  4,
                  { NUMBER("Heap"), NUMBER("Block"), NUMBER("Frees"), NUMBER("IsUnseen") },
                  { AT(heap), AT(block), AT(frees), AT(is_unseen) } },
                { "Heap",
                  3,
                  { NUMBER("Heap"), NUMBER("State"), NUMBER("Frees") },
                  { AT(heap), AT(state), AT(frees) } },
        };
        return &layouts[id - NETTRACED_ALLOCATION];
}

NettraceEventType heap_event_type(uint32_t id) {
        const Layout *layout = layout_of(id);

        return (NettraceEventType){ .provider = NETTRACED_PROVIDER,
                                    .id = id,
                                    .name = layout->name,
                                    .fields = layout->fields,
                                    .field_count = layout->count };
}

void heap_event_encode(const HeapEvent *event, Buffer *payload) {
        const Layout *layout = layout_of(event->id);

        FOREACH_ARRAY(offset, layout->offsets, layout->count)
                buffer_append_uleb(payload,
                                   *(const uint64_t *) (const void *) ((const char *) event + *offset));
}

HeapEvent heap_event_decode(uint32_t id, Cursor *payload) {
        const Layout *layout = layout_of(id);
        HeapEvent event = { .id = id };

        FOREACH_ARRAY(offset, layout->offsets, layout->count)
                *(uint64_t *) (void *) ((char *) &event + *offset) = cursor_uleb(payload);
        if (event.bytes > MAX_BYTES)
                cursor_fail(payload);
        return event;
}
