#include "convert/write/base/record-view.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "convert/payload/known-events.h"

enum {
        OPCODE_START = 1,
        OPCODE_STOP = 2,
};

void record_type_append_name(const Catalog *catalog, const RecordType *type, Buffer *name) {
        const KnownEvent *known = known_event_find(catalog_text(catalog, type->provider), type->id);
        const char *own = catalog_text(catalog, type->name);

        if (known && known->name)
                buffer_append_text(name, known->name);
        else if (!*own)
                buffer_printf(name, "EventID(%" PRIu32 ")", type->id);
        else if (type->opcode == OPCODE_START && !endswith(own, "Start"))
                buffer_printf(name, "%s/Start", own);
        else if (type->opcode == OPCODE_STOP && !endswith(own, "Stop"))
                buffer_printf(name, "%s/Stop", own);
        else
                buffer_append_text(name, own);
}

int record_type_init_layout(const Catalog *catalog, const RecordType *type, Notation notation,
                            Layout *layout) {
        const char *provider = catalog_text(catalog, type->provider);
        const KnownEvent *known = known_event_find(provider, type->id);

        int r = layout_init_declared(layout, catalog_bytes(catalog, type->fields), notation);
        if (r < 0)
                return r;
        if (!known || (layout_has_fields(layout) && !known_provider_misdeclares(provider)))
                return layout_has_fields(layout);

        layout_deinit(layout);
        r = layout_init_described(layout, known->fields, type->pointer_bytes, notation);
        return r < 0 ? r : 1;
}

void record_stacks_deinit(RecordStacks *stacks) {
        frames_deinit(&stacks->frames);
}

/* Frames remembers each location's name, but here the catalog still grows, and names still come. */
static int follow_catalog(RecordStacks *stacks, const Catalog *catalog) {
        size_t room = stacks->location_room;

        if (room > catalog->locations.count)
                return 0;
        if (array_grow(&stacks->frames.by_location, &stacks->location_room, catalog->locations.count + 1,
                       sizeof(uint32_t)) < 0)
                return -ENOMEM;
        memset(stacks->frames.by_location + room, 0, (stacks->location_room - room) * sizeof(uint32_t));
        return 0;
}

static int name_stack(RecordStacks *stacks, const Catalog *catalog, uint32_t stack_id) {
        Frames *frames = &stacks->frames;
        Stack stack = catalog_stack(catalog, stack_id);

        if (follow_catalog(stacks, catalog) < 0 || frames_name_stack(frames, catalog, stack_id) < 0)
                return -ENOMEM;
        FOREACH_ARRAY(location, stack.locations, stack.depth)
                if (catalog_location(catalog, *location)->symbol == CATALOG_NONE)
                        frames->by_location[*location] = 0;
        return 0;
}

int record_stacks_name_leaf(RecordStacks *stacks, const Catalog *catalog, uint32_t stack, Bytes *ret) {
        const Frames *frames = &stacks->frames;

        if (name_stack(stacks, catalog, stack) < 0)
                return -ENOMEM;
        *ret = interner_get(&frames->names, frames->stack.items[frames->stack.count - 1]);
        return 0;
}

void record_stacks_append(RecordStacks *stacks, const Catalog *catalog, uint32_t stack, Notation notation,
                          Buffer *out) {
        Frames *frames = &stacks->frames;
        bool json = notation == NOTATION_JSON;

        if (name_stack(stacks, catalog, stack) < 0) {
                out->failed = true;
                return;
        }
        for (size_t i = frames->stack.count; i-- > 0;) {
                buffer_append_text(out, !json ? "\n    " : i + 1 == frames->stack.count ? "[" : ",");
                (json ? text_append_json
                      : text_append_printable)(out, interner_get(&frames->names, frames->stack.items[i]));
        }
        buffer_append_text(out, json ? "]" : "");
}
