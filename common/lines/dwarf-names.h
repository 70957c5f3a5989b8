/* The name that the symbol of a function of DWARF has, or would have if the function were not inlined. */
#pragma once

#include "common/base/id-map.h"
#include "common/lines/dwarf-unit.h"

/* Zero it to start. */
typedef struct DwarfNamer {
        IdMap units; /* those that entries have led to */
        size_t copied_bytes;
        Buffer name, scratch;
} DwarfNamer;

typedef enum NameOrigin {
        NAME_MANGLED,
        NAME_PLAIN,
        NAME_COMPOSED, /* from its scopes, so a demangler may spell it otherwise */
} NameOrigin;

void dwarf_namer_deinit(DwarfNamer *namer);

/* Leaves the name in `namer->name`, and returns its NameOrigin. Returns -ENODATA if it has none. */
int dwarf_namer_name(DwarfNamer *namer, DwarfUnit *unit, Dwarf_Die *function);
