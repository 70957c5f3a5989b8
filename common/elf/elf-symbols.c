#include "common/elf/elf-symbols.h"

static Elf_Scn *find_section(ElfFile *file, uint32_t type, GElf_Shdr *ret_header) {
        for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
                if (gelf_getshdr(section, ret_header) && ret_header->sh_type == type)
                        return section;
        return NULL;
}

static SymbolRank rank_of(const GElf_Sym *symbol) {
        int binding = GELF_ST_BIND(symbol->st_info);
        return binding == STB_LOCAL  ? SYMBOL_RANK_LOCAL
               : binding == STB_WEAK ? SYMBOL_RANK_WEAK
                                     : SYMBOL_RANK_GLOBAL;
}

int elf_symbols_add(ElfFile *file, SymbolTable *table) {
        GElf_Shdr header;
        Elf_Scn *section = find_section(file, SHT_SYMTAB, &header) ?: find_section(file, SHT_DYNSYM, &header);
        Elf_Data *symbols = elf_file_section_data(section);
        const Elf_Data *names = symbols ? elf_file_section_data(elf_getscn(file->elf, header.sh_link)) : NULL;
        GElf_Sym symbol;

        for (int i = 0; names && gelf_getsym(symbols, i, &symbol); i++) {
                int type = GELF_ST_TYPE(symbol.st_info);
                if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF)
                        continue;

                Cursor name = cursor_make(names->d_buf, names->d_size, 0);
                cursor_seek(&name, symbol.st_name);
                int r = symbol_table_add(table, symbol.st_value, symbol.st_size,
                                         bytes_of_text(cursor_string(&name)), rank_of(&symbol));
                if (r < 0)
                        return r == -E2BIG ? 0 : r;
        }
        return 0;
}
