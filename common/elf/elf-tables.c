#include "common/elf/elf-tables.h"

#include <limits.h>

#include "common/elf/symbol-table.h"

/* Real ones have a few dozen entries. */
#define MAX_DYNAMIC_BYTES (64 * KIB)
#define MAX_HASH_CHAIN_BYTES (64 * KIB)
#define MAX_SEARCHED_CHAIN_BYTES KIB
/* Linkers share only the ends of names, and the names of local functions that recur. */
#define MAX_NAME_SHARING 8
#define NAME_SLACK_BYTES MIB

/* 0 if the tag is absent. */
static uint64_t dynamic_value(ElfFile *file, int64_t tag) {
        const GElf_Phdr *segment = elf_file_find_segment(file, PT_DYNAMIC);
        if (!segment)
                return 0;

        Elf_Data *data = elf_file_data_at(file, segment->p_vaddr, MIN(segment->p_filesz, MAX_DYNAMIC_BYTES),
                                          ELF_T_DYN);
        GElf_Dyn entry;
        for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++)
                if (entry.d_tag == tag)
                        return entry.d_un.d_val;
        return 0;
}

/* The last symbol ends the chain of the bucket that starts last. */
static uint64_t count_by_gnu_hash(ElfFile *file, uint64_t address) {
        Cursor header = elf_file_cursor_at(file, address, 4 * sizeof(uint32_t));
        uint64_t bucket_count = cursor_u32(&header), first_hashed = cursor_u32(&header);
        uint64_t filter_bytes = cursor_u32(&header) * gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT);
        uint64_t buckets_address = address + header.size + filter_bytes, last = 0;

        Cursor buckets = elf_file_cursor_at(file, buckets_address, bucket_count * sizeof(uint32_t));
        while (cursor_remaining(&buckets) > 0) {
                uint64_t first = cursor_u32(&buckets);
                last = MAX(last, first);
        }
        if (last < first_hashed)
                return first_hashed;

        Cursor chain = elf_file_cursor_at(
                file, buckets_address + (bucket_count + last - first_hashed) * sizeof(uint32_t),
                MAX_HASH_CHAIN_BYTES);
        while (!(cursor_u32(&chain) & 1) && !chain.failed)
                last++;
        return last + 1;
}

static uint64_t count_dynamic_symbols(ElfFile *file) {
        uint64_t address = dynamic_value(file, DT_GNU_HASH);
        if (address != 0)
                return count_by_gnu_hash(file, address);

        address = dynamic_value(file, DT_HASH);
        Cursor header = elf_file_cursor_at(file, address, address != 0 ? 2 * sizeof(uint32_t) : 0);
        cursor_skip(&header, sizeof(uint32_t));
        return cursor_u32(&header);
}

void elf_symbols_deinit(ElfSymbols *symbols) {
        free(TAKE_PTR(symbols->window));
}

static ElfSymbols symbols_of_section(ElfFile *file, uint32_t type, bool reads_names_whole) {
        Elf_Scn *section = elf_file_find_section_of_type(file, type);
        GElf_Shdr header;
        if (!section || !gelf_getshdr(section, &header))
                return (ElfSymbols){ 0 };

        Elf_Scn *names = elf_getscn(file->elf, header.sh_link);
        ElfSymbols symbols = { .entries = elf_file_section_data(section) };
        if (symbols.entries && ((!reads_names_whole && (symbols.window = string_window_new(file, names))) ||
                                (symbols.names = elf_file_section_data(names))))
                return symbols;
        file->damaged = true;
        return (ElfSymbols){ 0 };
}

ElfSymbols elf_static_symbols(ElfFile *file) {
        return symbols_of_section(file, SHT_SYMTAB, false);
}

ElfSymbols elf_dynamic_symbols(ElfFile *file, bool wants_all_names) {
        ElfSymbols symbols = symbols_of_section(file, SHT_DYNSYM, wants_all_names);
        uint64_t address = symbols.entries ? 0 : dynamic_value(file, DT_SYMTAB);
        if (address == 0)
                return symbols;

        uint64_t size = gelf_fsize(file->elf, ELF_T_SYM, count_dynamic_symbols(file), EV_CURRENT);
        symbols.entries = elf_file_data_at(file, address, size, ELF_T_SYM);
        symbols.names = elf_file_data_at(file, dynamic_value(file, DT_STRTAB), dynamic_value(file, DT_STRSZ),
                                         ELF_T_BYTE);
        return symbols.entries && symbols.names ? symbols : (ElfSymbols){ 0 };
}

bool elf_symbols_get(const ElfSymbols *symbols, size_t index, GElf_Sym *ret) {
        return index <= INT_MAX && gelf_getsym(symbols->entries, (int) index, ret);
}

Bytes elf_symbols_name(const ElfSymbols *symbols, const GElf_Sym *symbol) {
        Cursor names = elf_data_cursor(symbols->names, 0);
        if (symbols->window)
                names = string_window_at(symbols->window, symbol->st_name);
        else
                cursor_seek(&names, symbol->st_name);

        Bytes name = cursor_bytes(&names, MIN(cursor_remaining(&names), SYMBOL_MAX_NAME_BYTES));
        name.size = name.size > 0 ? strnlen((const char *) name.data, name.size) : 0;
        return name;
}

size_t elf_symbols_names_bytes(const ElfSymbols *symbols) {
        return symbols->window ? string_window_table_bytes(symbols->window)
                               : elf_data_cursor(symbols->names, 0).size;
}

size_t elf_symbols_name_budget(const ElfSymbols *symbols) {
        return MAX_NAME_SHARING * elf_symbols_names_bytes(symbols) + NAME_SLACK_BYTES;
}

static bool is_export(ElfFile *file, uint64_t index, const char *name, GElf_Sym *ret) {
        uint64_t size = gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);
        GElf_Sym symbol;

        if (!gelf_getsym(
                    elf_file_data_at(file, dynamic_value(file, DT_SYMTAB) + index * size, size, ELF_T_SYM), 0,
                    &symbol) ||
            symbol.st_shndx == SHN_UNDEF)
                return false;

        Cursor text =
                elf_file_cursor_at(file, dynamic_value(file, DT_STRTAB) + symbol.st_name, strlen(name) + 1);
        if (!streq(cursor_string(&text) ?: "", name))
                return false;
        *ret = symbol;
        return true;
}

static uint32_t word_at(ElfFile *file, uint64_t address) {
        Cursor word = elf_file_cursor_at(file, address, sizeof(uint32_t));
        return cursor_u32(&word);
}

static bool find_by_gnu_hash(ElfFile *file, uint64_t address, const char *name, GElf_Sym *ret) {
        Cursor header = elf_file_cursor_at(file, address, 4 * sizeof(uint32_t));
        uint64_t bucket_count = cursor_u32(&header), first_hashed = cursor_u32(&header);
        uint64_t filter_bytes = cursor_u32(&header) * gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT);
        uint64_t buckets = address + header.size + filter_bytes;
        uint32_t hash = (uint32_t) elf_gnu_hash(name);

        uint64_t index = bucket_count > 0 ? word_at(file, buckets + hash % bucket_count * sizeof hash) : 0;
        if (index == 0 || index < first_hashed)
                return false;

        Cursor chain = elf_file_cursor_at(file, buckets + (bucket_count + index - first_hashed) * sizeof hash,
                                          MAX_SEARCHED_CHAIN_BYTES);
        for (uint32_t link = 0; !(link & 1) && cursor_remaining(&chain) > 0; index++) {
                link = cursor_u32(&chain);
                if ((link | 1) == (hash | 1))
                        return is_export(file, index, name, ret);
        }
        return false;
}

bool elf_find_export(ElfFile *file, const char *name, GElf_Sym *ret) {
        uint64_t address = dynamic_value(file, DT_GNU_HASH);
        if (address != 0)
                return find_by_gnu_hash(file, address, name, ret);

        _cleanup_(elf_symbols_deinit) ElfSymbols symbols = elf_dynamic_symbols(file, true);
        GElf_Sym symbol;
        for (size_t i = 0; elf_symbols_get(&symbols, i, &symbol); i++)
                if (symbol.st_shndx != SHN_UNDEF &&
                    bytes_equal_text(elf_symbols_name(&symbols, &symbol), name)) {
                        *ret = symbol;
                        return true;
                }
        return false;
}

Elf_Data *elf_relocations(ElfFile *file, ElfRelocations which) {
        if (which == ELF_RELOCATIONS_PLT) /* a static program has these too, but no dynamic segment */
                return elf_file_section_data(elf_file_find_section(file, ".rela.plt")
                                                     ?: elf_file_find_section(file, ".rela.dyn"));

        uint64_t size = dynamic_value(file, DT_RELASZ), skipped = 0;
        if (which == ELF_RELOCATIONS_SYMBOLIC)
                skipped = gelf_fsize(file->elf, ELF_T_RELA, dynamic_value(file, DT_RELACOUNT), EV_CURRENT);
        return skipped < size ? elf_file_data_at(file, dynamic_value(file, DT_RELA) + skipped, size - skipped,
                                                 ELF_T_RELA)
                              : NULL;
}
