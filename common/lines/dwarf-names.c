#include "common/lines/dwarf-names.h"

#include "common/elf/demangle.h"
#include "common/elf/symbol-table.h"

/* An inlined call leads to an abstract function, and that to a declaration. LTO adds a step or two. */
#define MAX_REFERENCES 8
#define MAX_OPEN_UNITS 64
#define MAX_COPIED_BYTES (8 * MIB)
/* Of one name, with those of the functions that it lies in. */
#define MAX_SCOPES 32

typedef struct Entry {
        DwarfUnit *unit;
        Dwarf_Die die;
} Entry;

static void close_units(DwarfNamer *namer) {
        ID_MAP_FOREACH(entry, &namer->units)
                dwarf_unit_free(entry->pointer);
        id_map_clear(&namer->units);
        namer->copied_bytes = 0;
}

void dwarf_namer_deinit(DwarfNamer *namer) {
        close_units(namer);
        id_map_deinit(&namer->units);
        buffer_deinit(&namer->name);
        buffer_deinit(&namer->scratch);
}

static int open_unit_at(DwarfNamer *namer, DwarfFile *file, uint64_t offset, DwarfUnit **ret) {
        uint64_t start, end;
        int r = dwarf_file_find_unit(file, offset, &start, &end);
        if (r < 0)
                return r;

        /* Only a file and its common one come here, and the latter has none itself. */
        uint64_t key = start * 2 + !file->common;
        DwarfUnit *unit = id_map_get(&namer->units, key);
        if (!unit) {
                r = dwarf_unit_open(file, start, NULL, &unit);
                if (r < 0)
                        return r;
                if (id_map_put(&namer->units, key, unit) < 0) {
                        dwarf_unit_free(unit);
                        return -ENOMEM;
                }
                namer->copied_bytes += unit->copy.size;
        }
        *ret = unit;
        return 0;
}

/* libdw sees one unit, so it cannot follow what leads out of that. */
static int follow(DwarfNamer *namer, Entry *entry, Dwarf_Attribute *reference) {
        DwarfUnit *unit = entry->unit;
        unsigned form = dwarf_whatform(reference);
        bool is_common = form == DW_FORM_GNU_ref_alt || form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8;
        if (!is_common && form != DW_FORM_ref_addr)
                return dwarf_formref_die(reference, &entry->die) ? 0 : -EBADMSG;

        Cursor value = dwarf_unit_value(unit, reference);
        uint64_t offset = dwarf_cursor_word(&value, form == DW_FORM_ref_sup8   ? 8
                                                    : form == DW_FORM_ref_sup4 ? 4
                                                                               : unit->offset_bytes);
        DwarfFile *file = is_common ? unit->file->common : unit->file;
        if (value.failed || !file)
                return -EBADMSG;

        if (is_common || offset - unit->offset >= unit->sections[DEBUG_INFO].size) {
                int r = unit->is_split ? -EBADMSG : open_unit_at(namer, file, offset, &entry->unit);
                if (r < 0)
                        return r;
        }
        return dwarf_offdie(entry->unit->view.dwarf, offset - entry->unit->offset, &entry->die) ? 0
                                                                                                : -EBADMSG;
}

static bool is_scope(int tag) {
        return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
               tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

// NOLINTNEXTLINE(misc-no-recursion)
static int list_scopes(DwarfUnit *unit, Dwarf_Die *outer, uint64_t end, size_t parent, unsigned depth) {
        Dwarf_Die next;

        for (bool more = depth < DWARF_MAX_DEPTH && dwarf_child(outer, &next) == 0; more;) {
                Dwarf_Die die = next;
                more = dwarf_siblingof(&die, &next) == 0;
                int tag = dwarf_tag(&die);
                if (dwarf_haschildren(&die) <= 0 || (!is_scope(tag) && tag != DW_TAG_lexical_block) ||
                    (tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_declaration)))
                        continue;

                const NameScope scope = { .start = dwarf_dieoffset(&die),
                                          .end = more ? MIN(dwarf_dieoffset(&next), end) : end,
                                          .parent = parent };
                if (scope.start >= end || (unit->scopes.count > 0 &&
                                           scope.start <= unit->scopes.items[unit->scopes.count - 1].start))
                        break;
                if (ARRAY_APPEND(&unit->scopes, scope) < 0 ||
                    list_scopes(unit, &die, scope.end, unit->scopes.count, depth + 1) < 0)
                        return -ENOMEM;
        }
        return 0;
}

/* Steps out to the namespace, type or function around the entry. Returns 0 if there is none. */
static int leave(Entry *entry) {
        DwarfUnit *unit = entry->unit;
        uint64_t offset = dwarf_dieoffset(&entry->die);

        if (!TAKE_GENERIC(unit->has_scopes, true) && list_scopes(unit, &unit->root, UINT64_MAX, 0, 0) < 0)
                return -ENOMEM;
        for (size_t number = ARRAY_COUNT_AT_OR_BELOW(&unit->scopes, offset - 1); number > 0;) {
                const NameScope *scope = &unit->scopes.items[number - 1];
                if (offset < scope->end && dwarf_offdie(unit->view.dwarf, scope->start, &entry->die) &&
                    is_scope(dwarf_tag(&entry->die)))
                        return 1;
                number = scope->parent;
        }
        return 0;
}

typedef struct Declared {
        const char *name, *linkage_name;
        bool is_external;
} Declared;

/* Moves the entry to its first declaration, unless a linkage name comes before. */
static int find_declaration(DwarfNamer *namer, Entry *entry, Declared *ret) {
        Declared declared = { 0 };
        Dwarf_Attribute reference;

        for (int i = 0; i < MAX_REFERENCES; i++) {
                Dwarf_Die *die = &entry->die;
                declared.linkage_name = dwarf_entry_text(die, DW_AT_linkage_name)
                                                ?: dwarf_entry_text(die, DW_AT_MIPS_linkage_name);
                declared.name = declared.name ?: dwarf_entry_text(die, DW_AT_name);
                declared.is_external |= dwarf_hasattr(die, DW_AT_external);
                if (declared.linkage_name || (!dwarf_attr(die, DW_AT_abstract_origin, &reference) &&
                                              !dwarf_attr(die, DW_AT_specification, &reference))) {
                        *ret = declared;
                        return 0;
                }

                int r = follow(namer, entry, &reference);
                if (r < 0)
                        return r;
        }
        return -EBADMSG;
}

static const char *spell(DwarfNamer *namer, const Declared *declared, int tag, const char *inner) {
        if (declared->linkage_name)
                /* glibc's prefix for the calls within itself. */
                return startswith(declared->linkage_name, "__GI_")
                               ?: demangle(declared->linkage_name, &namer->scratch);
        if (declared->name || tag == DW_TAG_subprogram)
                return declared->name;
        if (tag == DW_TAG_namespace)
                return "(anonymous namespace)";
        return startswith(inner, "operator()") ? "{lambda}" : "{unnamed type}";
}

/* Neither `extern "C"` nor a function that lies right in another has its scope in its symbol. */
static bool is_part_of_name(int scope_tag, const Declared *function) {
        return scope_tag != DW_TAG_subprogram && (scope_tag != DW_TAG_namespace || !function->is_external);
}

/* Of a name with no scopes. */
static NameOrigin origin_of(const Declared *function) {
        if (function->linkage_name)
                return name_is_mangled(function->linkage_name) ? NAME_MANGLED : NAME_PLAIN;
        return function->name && strchr(function->name, '<') ? NAME_COMPOSED : NAME_PLAIN;
}

/* The parts come innermost first. */
static int join(Buffer *name, const char *const *parts, size_t count) {
        buffer_clear(name);
        for (size_t i = count; i-- > 0 && name->size < SYMBOL_MAX_NAME_BYTES;) {
                buffer_append(name, parts[i], strnlen(parts[i], SYMBOL_MAX_NAME_BYTES - name->size));
                buffer_append_text(name, i > 0 ? "::" : "");
        }
        return buffer_text(name) ? 0 : -ENOMEM;
}

int dwarf_namer_name(DwarfNamer *namer, DwarfUnit *unit, Dwarf_Die *function) {
        Entry entry = { .unit = unit, .die = *function };
        const char *parts[MAX_SCOPES];
        size_t count = 0;
        Declared declared;

        if (namer->units.count > MAX_OPEN_UNITS || namer->copied_bytes > MAX_COPIED_BYTES)
                close_units(namer);

        /* GCC gives no linkage name to what is local to its unit. */
        for (int tag = DW_TAG_subprogram; count < MAX_SCOPES;) {
                int r = find_declaration(namer, &entry, &declared);
                if (r < 0)
                        return r;
                parts[count] = spell(namer, &declared, tag, count > 0 ? parts[count - 1] : "");
                if (!parts[count] || !*parts[count])
                        return -ENODATA;
                count++;

                r = declared.linkage_name || unit->is_c ? 0 : leave(&entry);
                if (r < 0)
                        return r;
                int inner_tag = TAKE_GENERIC(tag, dwarf_tag(&entry.die));
                if (r == 0 || (inner_tag == DW_TAG_subprogram && !is_part_of_name(tag, &declared)))
                        break;
        }

        if (join(&namer->name, parts, count) < 0)
                return -ENOMEM;
        return (int) (count > 1 ? NAME_COMPOSED : origin_of(&declared));
}
