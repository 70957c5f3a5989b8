/* One unit of DWARF, open in libdw. libdw unpacks all sections of a file, keeps what it learns of each unit
 * on the way to another, and opens paths that the file names. So it is shown one unit, as a file of its own.
 */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "common/lines/dwarf-file.h"

/* Deeper entries are not read. */
#define DWARF_MAX_DEPTH 256

typedef struct DwarfView {
        Elf *elf;
        Dwarf *dwarf;
} DwarfView;

/* A namespace, type or function that has entries inside it. */
typedef struct NameScope {
        uint64_t start, end;
        size_t parent; /* an index + 1, or 0 */
} NameScope;

typedef struct DwarfUnit {
        DwarfFile *file;
        uint64_t offset; /* in the file's .debug_info; libdw counts from here */
        Bytes sections[DEBUG_LIBDW_COUNT];
        Buffer copy;
        DwarfView view, common_strings;

        Dwarf_Die root;
        Dwarf_Half version;
        uint8_t type, offset_bytes;
        bool is_split, is_c;
        uint64_t split_id;
        uint64_t base_address; /* of a split unit, from its skeleton */

        bool has_scopes; /* dwarf-names.c lists them when it needs them */
        ARRAY(NameScope) scopes;
} DwarfUnit;

/* `parts` is for a split unit alone: for each section, the bytes that stand in for it, or NULL. */
int dwarf_unit_open(DwarfFile *file, uint64_t offset, const Bytes *parts, DwarfUnit **ret);
void dwarf_unit_free(DwarfUnit *unit);
DEFINE_CLEANUP(DwarfUnit *, dwarf_unit_free)

/* These read the entry's own attribute, and give 0 or NULL if it has none. */
uint64_t dwarf_entry_number(Dwarf_Die *entry, unsigned attribute);
const char *dwarf_entry_text(Dwarf_Die *entry, unsigned attribute);

/* An attribute's own bytes, for an offset that leads where libdw is not shown. */
Cursor dwarf_unit_value(const DwarfUnit *unit, const Dwarf_Attribute *attribute);

/* Zero it to start. */
typedef struct DwarfRange {
        Dwarf_Addr start, end, base;
        ptrdiff_t next;
} DwarfRange;

/* Steps through the addresses of an entry. */
bool dwarf_unit_next_range(const DwarfUnit *unit, Dwarf_Die *entry, DwarfRange *range);
