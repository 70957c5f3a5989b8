#include "common/lines/dwarf-lines.h"

#include "common/elf/demangle.h"
#include "common/lines/dwarf-names.h"
#include "common/lines/line-table.h"
#include "common/lines/related-files.h"

/* Each unit that has a copy of an inline function may claim its address. A few are enough to tell that from
 * different functions that were folded. */
#define MAX_CLAIMS 3
/* Entries may share lists of ranges, and units a table of lines. These bound the work on all of them. */
#define STEPS_PER_BYTE 16
#define STEPS_PER_TARGET 4096

typedef struct Span {
        uint64_t start, end;
} Span;

/* A function, or a call that is inlined in one. Scopes go by their index + 1. */
typedef struct Scope {
        Dwarf_Die entry;
        size_t parent;
        bool is_described;
        NameOrigin origin;
        uint32_t name, call_file, call_line;
} Scope;

/* What the current unit says of a target. */
typedef struct Hit {
        bool is_in_unit, has_row, is_ambiguous;
        size_t function, scope; /* the outermost and the innermost */
        uint64_t file;
        uint32_t line;
} Hit;

typedef struct Lookup {
        Targets *targets;
        DwarfFile *file;
        RelatedFiles related;
        DwarfNamer namer;
        ARRAY(Span) code;
        bool hides_folding;
        IdMap listed_units; /* to whether .debug_aranges gives them a target, + 1 */
        uint64_t room_bytes;
        int64_t steps_left;

        /* Of the current unit. */
        DwarfUnit *unit;
        bool is_assembly;
        LineTable *lines;
        Hit *hits; /* one for each target */
        ARRAY(size_t) in_unit;
        ARRAY(Scope) scopes;
        Buffer path;
} Lookup;

static void lookup_deinit(Lookup *lookup) {
        dwarf_namer_deinit(&lookup->namer);
        related_files_deinit(&lookup->related);
        dwarf_file_free(lookup->file);
        ARRAY_DEINIT(&lookup->code);
        id_map_deinit(&lookup->listed_units);
        free(lookup->hits);
        ARRAY_DEINIT(&lookup->in_unit);
        ARRAY_DEINIT(&lookup->scopes);
        buffer_deinit(&lookup->path);
}

static int compare_spans(const void *a, const void *b) {
        return CMP(((const Span *) a)->start, ((const Span *) b)->start);
}

static int list_code(Lookup *lookup) {
        GElf_Shdr header;

        for (Elf_Scn *section = NULL; (section = elf_nextscn(lookup->file->elf->elf, section));)
                if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
                    header.sh_addr > 0 && header.sh_size > 0 &&
                    ARRAY_APPEND(&lookup->code, (Span){ header.sh_addr, header.sh_addr + header.sh_size }) <
                            0)
                        return -ENOMEM;
        ARRAY_SORT(&lookup->code, compare_spans);
        return 0;
}

/* Code that the linker has discarded starts at or near 0, and may be long enough to reach real code. */
static bool is_code(const Lookup *lookup, uint64_t address) {
        size_t count = ARRAY_COUNT_AT_OR_BELOW(&lookup->code, address);
        return count > 0 && address < lookup->code.items[count - 1].end;
}

/* Gives the indices of the targets in a range of addresses. */
static Span targets_in(Lookup *lookup, uint64_t start, uint64_t end) {
        if (--lookup->steps_left < 0 || end <= start || !is_code(lookup, start))
                return (Span){ 0 };

        const Targets *targets = lookup->targets;
        Span found = { .start = targets_from(targets, start) };
        for (found.end = found.start;
             found.end < targets->all.count && targets->all.items[found.end].address < end;)
                found.end++;
        lookup->steps_left -= (int64_t) (found.end - found.start);
        return found;
}

/* Only to pass over units without opening them: a unit need not be listed. */
static int read_address_ranges(Lookup *lookup) {
        Cursor section = dwarf_file_cursor(lookup->file, DEBUG_ARANGES);

        while (cursor_remaining(&section) > 0) {
                size_t start = section.position, offset_bytes;
                Cursor set = dwarf_cursor_unit(&section, &offset_bytes);
                uint16_t version = cursor_u16(&set);
                uint64_t unit = dwarf_cursor_word(&set, offset_bytes);
                size_t word = cursor_u8(&set);
                if (version != 2 || (word != 4 && word != 8) || cursor_u8(&set) != 0)
                        break;

                bool has_target = id_map_get_number(&lookup->listed_units, unit) > 1, has_code = false;
                cursor_skip(&set, (start - cursor_offset(&set)) % (2 * word));
                while (!has_target && cursor_remaining(&set) > 0) {
                        uint64_t address = dwarf_cursor_word(&set, word);
                        Span found = targets_in(lookup, address, address + dwarf_cursor_word(&set, word));
                        has_target = found.end > found.start;
                        has_code |= address != 0;
                }
                if ((has_code || has_target) &&
                    id_map_put_number(&lookup->listed_units, unit, has_target + 1U) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int find_targets_of_unit(Lookup *lookup, DwarfUnit *unit) {
        for (DwarfRange range = { 0 };
             lookup->steps_left > 0 && dwarf_unit_next_range(unit, &unit->root, &range);) {
                Span found = targets_in(lookup, range.start, range.end);
                for (size_t i = found.start; i < found.end; i++)
                        if (!lookup->targets->all.items[i].is_settled &&
                            !TAKE_GENERIC(lookup->hits[i].is_in_unit, true) &&
                            ARRAY_APPEND(&lookup->in_unit, i) < 0)
                                return -ENOMEM;
        }
        return 0;
}

static int put_path(Lookup *lookup, uint64_t file, uint32_t line, uint32_t *ret_text) {
        /* Line 0 is code that belongs to no line, and its file is just that of the row before. */
        line_table_path(lookup->lines, line > 0 ? file : UINT64_MAX, &lookup->path);
        return buffer_status(&lookup->path)
                       ?: targets_put_text(lookup->targets, (Bytes){ lookup->path.data, lookup->path.size },
                                           ret_text);
}

static int describe(Lookup *lookup, size_t number) {
        Scope *scope = &lookup->scopes.items[number - 1];
        const Buffer *name = &lookup->namer.name;
        if (TAKE_GENERIC(scope->is_described, true))
                return 0;

        int r = dwarf_namer_name(&lookup->namer, lookup->unit, &scope->entry);
        scope->origin = r >= 0 ? (NameOrigin) r : NAME_COMPOSED;
        r = r >= 0 ? targets_put_text(lookup->targets, (Bytes){ name->data, name->size }, &scope->name)
                   : ignore_damage(r);
        scope->call_line = (uint32_t) dwarf_entry_number(&scope->entry, DW_AT_call_line);
        return r
                       ?: put_path(lookup, dwarf_entry_number(&scope->entry, DW_AT_call_file),
                                   scope->call_line, &scope->call_file);
}

/* Two functions of one unit have the same address. In assembly those are aliases. */
static int compare_functions(Lookup *lookup, Hit *hit, size_t other) {
        int r = describe(lookup, hit->function) ?: describe(lookup, other);
        hit->is_ambiguous |= !lookup->is_assembly && lookup->scopes.items[hit->function - 1].name !=
                                                             lookup->scopes.items[other - 1].name;
        return r;
}

/* Gives the entry's scope, or 0 if it has no target. `parent` is 0 for a function. */
static int enter(Lookup *lookup, Dwarf_Die *entry, size_t parent, size_t *ret_scope) {
        size_t scope = 0;

        for (DwarfRange range = { 0 };
             lookup->steps_left > 0 && dwarf_unit_next_range(lookup->unit, entry, &range);) {
                Span found = targets_in(lookup, range.start, range.end);
                for (size_t i = found.start; i < found.end; i++) {
                        Hit *hit = &lookup->hits[i];
                        if (!hit->is_in_unit || (parent != 0 && hit->scope != parent))
                                continue;
                        if (scope == 0) {
                                if (ARRAY_APPEND(&lookup->scopes,
                                                 (Scope){ .entry = *entry, .parent = parent }) < 0)
                                        return -ENOMEM;
                                scope = lookup->scopes.count;
                        }

                        if (hit->scope == parent) {
                                hit->scope = scope;
                                hit->function = hit->function ?: scope;
                                continue;
                        }
                        int r = compare_functions(lookup, hit, scope);
                        if (r < 0)
                                return r;
                }
        }
        *ret_scope = scope;
        return 0;
}

/* A function may be defined anywhere: in a namespace, in a type, or in a function that has no code itself. */
// NOLINTNEXTLINE(misc-no-recursion)
static int walk(Lookup *lookup, Dwarf_Die *outer, size_t parent, unsigned depth) {
        Dwarf_Die entry;
        if (depth == DWARF_MAX_DEPTH || dwarf_child(outer, &entry) != 0)
                return 0;

        do {
                int tag = dwarf_tag(&entry), r = 0;
                size_t scope = parent;
                if (tag == DW_TAG_subprogram)
                        r = enter(lookup, &entry, 0, &scope);
                else if (tag == DW_TAG_inlined_subroutine && parent != 0)
                        r = enter(lookup, &entry, parent, &scope);
                if (r >= 0 && (tag != DW_TAG_inlined_subroutine || scope != 0))
                        r = walk(lookup, &entry, scope, depth + 1);
                if (r < 0)
                        return r;
        } while (--lookup->steps_left > 0 && dwarf_siblingof(&entry, &entry) == 0);
        return 0;
}

static bool take_row(void *userdata, const LineSpan *span) {
        Lookup *lookup = userdata;
        Span found = targets_in(lookup, span->start, span->end);

        for (size_t i = found.start; i < found.end && is_code(lookup, span->sequence_start); i++) {
                Hit *hit = &lookup->hits[i];
                if (!hit->is_in_unit)
                        continue;
                hit->is_ambiguous |= hit->has_row && (hit->file != span->file || hit->line != span->line);
                hit->has_row = true;
                hit->file = span->file;
                hit->line = span->line;
        }
        return lookup->steps_left > 0;
}

/* A function that was folded into another keeps its symbol, but may lose its DWARF. In C, a symbol of another
 * name is as a rule an alias. */
static bool is_of_symbol(const Lookup *lookup, const Scope *function, const char *symbol) {
        if (!symbol || name_is_mangled(symbol) || lookup->is_assembly || function->origin == NAME_COMPOSED ||
            (function->origin == NAME_PLAIN && !lookup->hides_folding))
                return true;

        const char *suffix = startswith(symbol, interner_get_text(&lookup->targets->texts, function->name));
        return suffix && (*suffix == 0 || strchr(".@(", *suffix));
}

static int make_chain(Lookup *lookup, Target *target, const Hit *hit) {
        ChainFrame frames[DWARF_MAX_DEPTH + 1] = { { .line = hit->line } };
        const Scope *function = NULL;
        size_t count = 0;

        /* Thunks and assembly have lines but no function. So has a skeleton, but there they may be those of
         * any function that is inlined. */
        if (hit->scope == 0 && lookup->unit->type == DW_UT_skeleton)
                return 0;

        int r = put_path(lookup, hit->file, hit->line, &frames[0].file);
        for (size_t number = hit->scope; number != 0 && r >= 0; number = function->parent) {
                r = describe(lookup, number);
                function = &lookup->scopes.items[number - 1];
                frames[count++].function = function->name;
                frames[count] = (ChainFrame){ .file = function->call_file, .line = function->call_line };
        }
        if (r < 0)
                return r;

        Targets *targets = lookup->targets;
        target->is_settled = ++target->claims == MAX_CLAIMS || hit->is_ambiguous;
        if (target->frame_count == 0) {
                bool is_right =
                        !hit->is_ambiguous &&
                        (!function || is_of_symbol(lookup, function, targets->queries[target->query].symbol));
                return is_right ? targets_set_chain(targets, target, frames, MAX(count, (size_t) 1)) : 0;
        }

        uint32_t earlier = targets->frames.items[target->first_frame + target->frame_count - 1].function;
        if (hit->is_ambiguous || (function && function->name != earlier)) {
                target->frame_count = 0;
                target->is_settled = true;
        }
        return 0;
}

static int read_line_table(Lookup *lookup, DwarfUnit *unit, Buffer *copy) {
        const LineStrings strings = { .plain = dwarf_file_cursor(lookup->file, DEBUG_STR),
                                      .of_lines = dwarf_file_cursor(lookup->file, DEBUG_LINE_STR),
                                      .unit_folder = dwarf_entry_text(&unit->root, DW_AT_comp_dir) ?: "" };
        Dwarf_Attribute attribute;
        Bytes bytes;

        if (!dwarf_attr(&unit->root, DW_AT_stmt_list, &attribute))
                return -ENODATA;

        Cursor value = dwarf_unit_value(unit, &attribute);
        uint64_t offset = dwarf_cursor_word(&value, unit->offset_bytes);
        int r = debug_section_unit(&lookup->file->sections[DEBUG_LINE], offset, copy, &bytes);
        if (r < 0)
                return r;
        lookup->steps_left -= (int64_t) bytes.size;
        return line_table_init(lookup->lines, bytes, &strings);
}

static int look_into(Lookup *lookup, DwarfUnit *unit) {
        _cleanup_(buffer_deinit) Buffer copy = { 0 };
        _cleanup_(line_table_deinit) LineTable lines = { 0 };
        _cleanup_(dwarf_unit_freep) DwarfUnit *split = NULL;

        lookup->lines = &lines;
        int r = read_line_table(lookup, unit, &copy);
        if (r >= 0 && unit->type == DW_UT_skeleton)
                r = ignore_damage(related_files_open_split(&lookup->related, unit, &split));
        if (r >= 0) {
                /* A skeleton may have the inlined calls too. */
                lookup->unit = split ?: unit;
                lookup->steps_left += split ? STEPS_PER_BYTE * (int64_t) split->sections[DEBUG_INFO].size : 0;
                lookup->is_assembly =
                        dwarf_entry_number(&unit->root, DW_AT_language) == DW_LANG_Mips_Assembler;
                line_table_run(&lines, take_row, lookup);
                r = walk(lookup, &lookup->unit->root, 0, 0);
        }

        ARRAY_FOREACH(i, &lookup->in_unit)
                if (r >= 0 && lookup->steps_left > 0)
                        r = make_chain(lookup, &lookup->targets->all.items[*i], &lookup->hits[*i]);
        lookup->lines = NULL;
        lookup->unit = NULL;
        return r;
}

static int visit_unit(Lookup *lookup, uint64_t offset) {
        _cleanup_(dwarf_unit_freep) DwarfUnit *unit = NULL;
        int r = dwarf_unit_open(lookup->file, offset, NULL, &unit);
        if (r < 0)
                return r;
        r = find_targets_of_unit(lookup, unit);
        if (r < 0 || lookup->in_unit.count == 0)
                return r;

        r = look_into(lookup, unit);
        ARRAY_FOREACH(i, &lookup->in_unit)
                lookup->hits[*i] = (Hit){ 0 };
        lookup->in_unit.count = lookup->scopes.count = 0;
        dwarf_file_forget_pages(lookup->file);
        return r;
}

/* These two drop the DWARF of a function that they fold. gold keeps it, and GNU ld does not fold. */
static bool linker_hides_folding(ElfFile *file) {
        const Elf_Data *comment = elf_file_section_data(elf_file_find_section(file, ".comment"));

        for (Cursor tools = elf_data_cursor(comment, 0); cursor_remaining(&tools) > 0;) {
                const char *tool = cursor_string(&tools);
                if (startswith(tool, "mold ") || (startswith(tool, "Linker: ") && strstr(tool, "LLD")))
                        return true;
        }
        return false;
}

static int open_files(Lookup *lookup, int fd, const char *path) {
        _cleanup_(dwarf_file_freep) DwarfFile *file = NULL;
        int r = fd < 0 ? -ENODATA : dwarf_file_open(fd, false, &lookup->room_bytes, &file);
        if (r < 0)
                return r;
        if (file->sections[DEBUG_INFO].size == 0 || file->sections[DEBUG_LINE].size == 0)
                return -ENODATA;

        lookup->file = TAKE_PTR(file);
        return related_files_open_common(&lookup->related, lookup->file, path);
}

int dwarf_lines_find(const SourceFiles *files, Targets *targets) {
        _cleanup_(lookup_deinit)
                Lookup lookup = { .targets = targets, .room_bytes = files->max_unpacked_bytes };

        lookup.related = (RelatedFiles){ .files = files, .room_bytes = &lookup.room_bytes };
        int r = open_files(&lookup, files->debug_fd, files->debug_path);
        if (r == -ENODATA)
                r = open_files(&lookup, files->fd, files->path);
        if (r < 0)
                return ignore_damage(r);

        lookup.hides_folding = linker_hides_folding(lookup.file->elf);
        lookup.steps_left = STEPS_PER_TARGET * (int64_t) (targets->all.count + 1);
        FOREACH_ARRAY(section, lookup.file->sections, DEBUG_SECTION_COUNT)
                lookup.steps_left += STEPS_PER_BYTE * (int64_t) section->size;
        lookup.hits = calloc(targets->all.count + 1, sizeof *lookup.hits);
        if (!lookup.hits || list_code(&lookup) < 0 || read_address_ranges(&lookup) < 0)
                return -ENOMEM;

        for (uint64_t start, end = 0; r >= 0 && lookup.steps_left > 0;) {
                r = dwarf_file_find_unit(lookup.file, end, &start, &end);
                if (r >= 0 && id_map_get_number(&lookup.listed_units, start) != 1)
                        r = ignore_damage(visit_unit(&lookup, start));
        }
        return r >= 0 ? -EFBIG : ignore_damage(r) ?: 1;
}
