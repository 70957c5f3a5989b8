#include "common/elf/go-symbols.h"

#include "common/elf/elf-tables.h"

#define GO_BUILD_ID_NOTE 4
/* The runtime's `moduledata` starts with pointers to the table and to its names. This word is `text`. */
#define MODULE_TEXT_WORD 22
#define WORD_BYTES sizeof(uint64_t)

static Cursor section_cursor(ElfFile *file, const char *name) {
        Elf_Scn *section = elf_file_find_section(file, name);
        GElf_Shdr header;
        return section && gelf_getshdr(section, &header)
                       ? elf_data_cursor(elf_file_section_data(section), header.sh_addr)
                       : cursor_make(NULL, 0, 0);
}

static Cursor segment_cursor(ElfFile *file, const GElf_Phdr *segment) {
        return elf_file_cursor_at(file, segment->p_vaddr, segment->p_filesz);
}

static bool search_table(Cursor bytes, GoTable *ret, uint64_t *ret_address) {
        for (cursor_skip(&bytes, -bytes.origin % sizeof(uint32_t)); cursor_remaining(&bytes) > 0;
             cursor_skip(&bytes, sizeof(uint32_t)))
                if (go_table_parse(bytes, ret)) {
                        *ret_address = cursor_offset(&bytes);
                        return true;
                }
        return false;
}

static bool find_table(ElfFile *file, GoTable *ret, uint64_t *ret_address) {
        static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab" };

        FOREACH_ARRAY(name, sections, ELEMENTSOF(sections))
                if (search_table(section_cursor(file, *name), ret, ret_address))
                        return true;
        if (!elf_file_find_section(file, ".go.buildinfo") &&
            elf_file_find_note(file, "Go", GO_BUILD_ID_NOTE).size == 0)
                return false;

        /* A C linker merges the table into this section of a position-independent program. */
        if (search_table(section_cursor(file, ".data.rel.ro"), ret, ret_address))
                return true;

        ARRAY_FOREACH(segment, &file->segments)
                if (segment->p_type == PT_LOAD &&
                    search_table(segment_cursor(file, segment), ret, ret_address))
                        return true;
        return false;
}

static uint64_t text_start_in_data(Cursor data, uint64_t table_address, uint64_t names_address) {
        cursor_skip(&data, -data.origin % WORD_BYTES);
        while (cursor_remaining(&data) > 0) {
                if (cursor_u64(&data) != table_address)
                        continue;

                Cursor module = data;
                if (cursor_u64(&module) == names_address) {
                        cursor_skip(&module, (MODULE_TEXT_WORD - 2) * WORD_BYTES);
                        return cursor_u64(&module);
                }
        }
        return 0;
}

/* Some linkers leave pointers zero in the file, and give their values only in relocations. */
static uint64_t text_start_in_relocations(Elf_Data *relocations, uint64_t table_address) {
        uint64_t module = 0;
        GElf_Rela entry;

        for (int i = 0; module == 0 && gelf_getrela(relocations, i, &entry); i++)
                if ((uint64_t) entry.r_addend == table_address)
                        module = entry.r_offset;
        for (int i = 0; module != 0 && gelf_getrela(relocations, i, &entry); i++)
                if (entry.r_offset == module + MODULE_TEXT_WORD * WORD_BYTES)
                        return (uint64_t) entry.r_addend;
        return 0;
}

/* From Go 1.26 the table never says where Go's code starts, and with cgo that is not where .text does. */
static uint64_t find_text_start(ElfFile *file, const GoTable *go, uint64_t table_address) {
        Cursor module = section_cursor(file, ".go.module");
        uint64_t start = text_start_in_data(module, table_address, go->names.origin);

        ARRAY_FOREACH(segment, &file->segments)
                if (start == 0 && module.size == 0 && segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
                        start = text_start_in_data(segment_cursor(file, segment), table_address,
                                                   go->names.origin);
        return start ?: text_start_in_relocations(elf_relocations(file, ELF_RELOCATIONS_ALL), table_address);
}

bool go_table_find(ElfFile *file, GoTable *ret) {
        uint64_t address;
        if (!find_table(file, ret, &address))
                return false;

        if (ret->relative && ret->text_start == 0)
                ret->text_start = find_text_start(file, ret, address);
        return !ret->relative || ret->text_start != 0;
}

int go_symbols_add(ElfFile *file, CodeSymbolTable *table) {
        GoTable go;
        if (!go_table_find(file, &go))
                return 0;

        int r = go_table_add_symbols(&go, table);
        return r < 0 ? r : 1;
}
