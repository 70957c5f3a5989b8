/* The name and the fields of a type of record, from its file or from known-events.h. */
#pragma once

#include "convert/payload/layout.h"
#include "convert/stream/catalog.h"

void record_type_append_name(const Catalog *catalog, const RecordType *type, Buffer *name);

/* Returns 1 if the type has a layout, and 0 if its payloads are only bytes. */
int record_type_init_layout(const Catalog *catalog, const RecordType *type, Notation notation,
                            Layout *layout);
