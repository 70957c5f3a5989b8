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

static bool search_table(Cursor bytes, GoTable *ret) {
        for (cursor_skip(&bytes, -bytes.origin % sizeof(uint32_t)); cursor_remaining(&bytes) > 0;
             cursor_skip(&bytes, sizeof(uint32_t)))
                if (go_table_parse(bytes, ret))
                        return true;
        return false;
}

bool go_is_program(ElfFile *file) {
        return elf_file_find_section(file, ".go.buildinfo") ||
               elf_file_find_note(file, "Go", GO_BUILD_ID_NOTE).size > 0;
}

static bool find_table(ElfFile *file, GoTable *ret) {
        static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab" };

        FOREACH_ARRAY(name, sections, ELEMENTSOF(sections))
                if (search_table(section_cursor(file, *name), ret))
                        return true;
        if (!go_is_program(file))
                return false;

        /* A C linker merges the table into this section of a position-independent program. */
        if (search_table(section_cursor(file, ".data.rel.ro"), ret))
                return true;

        ARRAY_FOREACH(segment, &file->segments)
                if (segment->p_type == PT_LOAD && search_table(segment_cursor(file, segment), ret))
                        return true;
        return false;
}

static uint64_t word_in_data(Cursor data, const GoTable *go, size_t index) {
        cursor_skip(&data, -data.origin % WORD_BYTES);
        while (cursor_remaining(&data) > 0) {
                if (cursor_u64(&data) != go->address)
                        continue;

                Cursor module = data;
                if (cursor_u64(&module) == go->names.origin) {
                        cursor_skip(&module, (index - 2) * WORD_BYTES);
                        return cursor_u64(&module);
                }
        }
        return 0;
}

/* Some linkers leave pointers zero in the file, and give their values only in relocations. */
static uint64_t word_in_relocations(Elf_Data *relocations, const GoTable *go, size_t index) {
        uint64_t module = 0;
        GElf_Rela entry;

        for (int i = 0; module == 0 && gelf_getrela(relocations, i, &entry); i++)
                if ((uint64_t) entry.r_addend == go->address)
                        module = entry.r_offset;
        for (int i = 0; module != 0 && gelf_getrela(relocations, i, &entry); i++)
                if (entry.r_offset == module + index * WORD_BYTES)
                        return (uint64_t) entry.r_addend;
        return 0;
}

uint64_t go_module_word(ElfFile *file, const GoTable *go, size_t index) {
        Cursor module = section_cursor(file, ".go.module");
        uint64_t word = word_in_data(module, go, index);

        ARRAY_FOREACH(segment, &file->segments)
                if (word == 0 && module.size == 0 && segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
                        word = word_in_data(segment_cursor(file, segment), go, index);
        return word ?: word_in_relocations(elf_relocations(file, ELF_RELOCATIONS_ALL), go, index);
}

bool go_table_find(ElfFile *file, GoTable *ret) {
        if (!find_table(file, ret))
                return false;

        /* From Go 1.26 the table never says where Go's code starts, and with cgo that is not where .text
         * does. */
        if (ret->relative && ret->text_start == 0)
                ret->text_start = go_module_word(file, ret, MODULE_TEXT_WORD);
        return !ret->relative || ret->text_start != 0;
}

int go_symbols_add(ElfFile *file, CodeSymbolTable *table) {
        GoTable go;
        if (!go_table_find(file, &go))
                return 0;

        int r = go_table_add_symbols(&go, table);
        return r < 0 ? r : 1;
}
