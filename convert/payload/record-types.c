#include "convert/payload/record-types.h"

#include <inttypes.h>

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
