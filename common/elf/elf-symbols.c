#include "common/elf/elf-symbols.h"

#include "common/elf/debug-data.h"
#include "common/elf/elf-tables.h"
#include "common/elf/function-index.h"
#include "common/elf/go-symbols.h"
#include "common/elf/plt-symbols.h"

/* The longest functions in assembly are unrolled ciphers of some tens of KiB. */
#define MAX_LABEL_BYTES (64 * KIB)

typedef struct SymbolSource {
        ElfFile *file;
        ElfSymbols symbols;
        bool has_locals;
        const FunctionIndex *functions;
} SymbolSource;

static SymbolRank rank_of(const GElf_Sym *symbol) {
        int binding = GELF_ST_BIND(symbol->st_info);
        return binding == STB_LOCAL  ? SYMBOL_RANK_LOCAL
               : binding == STB_WEAK ? SYMBOL_RANK_WEAK
                                     : SYMBOL_RANK_GLOBAL;
}

static bool is_function(const GElf_Sym *symbol) {
        int type = GELF_ST_TYPE(symbol->st_info);
        return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static bool has_local_functions(const ElfSymbols *symbols) {
        GElf_Sym symbol;

        for (size_t i = 0; elf_symbols_get(symbols, i, &symbol); i++)
                if (is_function(&symbol) && rank_of(&symbol) == SYMBOL_RANK_LOCAL)
                        return true;
        return false;
}

/* What is left of the symbol's section, if that holds code; else 0. */
static uint64_t code_bytes_from(ElfFile *file, const GElf_Sym *symbol) {
        GElf_Shdr header;
        if (symbol->st_shndx >= SHN_LORESERVE ||
            !gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &header) ||
            !(header.sh_flags & SHF_EXECINSTR))
                return 0;

        uint64_t offset = symbol->st_value - header.sh_addr;
        return offset < header.sh_size ? header.sh_size - offset : 0;
}

static bool ends_with(Bytes name, const char *suffix) {
        size_t size = strlen(suffix);
        return name.size >= size && memcmp(name.data + name.size - size, suffix, size) == 0;
}

/* Empty for what names no function: Arm's $x and $d, the assembler's own labels, and mold's marks in the PLT.
 */
static Bytes plain_name(const ElfSymbols *symbols, const GElf_Sym *symbol) {
        Bytes name = elf_symbols_name(symbols, symbol);
        if (name.size == 0 || (!is_function(symbol) && (name.data[0] == '$' || name.data[0] == '.')) ||
            ends_with(name, "$plt") || ends_with(name, "$pltgot") || ends_with(name, "@plt"))
                return (Bytes){ 0 };

        const uint8_t *version = memchr(name.data, '@', name.size);
        return (Bytes){ name.data, version ? (size_t) (version - name.data) : name.size };
}

/* Where local symbols are gone, the next symbol says nothing about this one's end. */
static uint64_t label_bound(const SymbolSource *source, uint64_t address) {
        uint64_t size = function_index_size_at(source->functions, address);
        if (size > 0 || !source->has_locals)
                return size;

        size = function_index_next_start(source->functions, address) - address;
        return MIN(size, MAX_LABEL_BYTES);
}

static int add_symbol(const SymbolSource *source, const GElf_Sym *symbol, CodeSymbolTable *table) {
        int type = GELF_ST_TYPE(symbol->st_info);
        if (symbol->st_shndx == SHN_UNDEF ||
            (!is_function(symbol) && type != STT_NOTYPE && type != STT_OBJECT))
                return 0;

        uint64_t room = is_function(symbol) && symbol->st_size > 0 ? symbol->st_size
                                                                   : code_bytes_from(source->file, symbol);
        if (room == 0)
                return 0;
        if (type == STT_OBJECT)
                return symbol_table_add(table, symbol->st_value, 1, (Bytes){ 0 }, SYMBOL_RANK_LABEL);

        Bytes name = plain_name(&source->symbols, symbol);
        if (name.size == 0)
                return 0;
        if (symbol->st_size > 0)
                return symbol_table_add(table, symbol->st_value, symbol->st_size, name, rank_of(symbol));

        uint64_t bound = label_bound(source, symbol->st_value);
        return symbol_table_add(table, symbol->st_value, MIN(bound, room), name, SYMBOL_RANK_LABEL);
}

/* Takes the symbols. Returns 1 if they include local functions. */
static int add_table(ElfFile *file, ElfSymbols taken, const FunctionIndex *functions,
                     CodeSymbolTable *table) {
        _cleanup_(elf_symbols_deinit) ElfSymbols symbols = taken;
        if (!symbols.entries)
                return 0;

        const SymbolSource source = { .file = file,
                                      .symbols = symbols,
                                      .has_locals = has_local_functions(&symbols),
                                      .functions = functions };
        size_t names_limit = table->names.size + elf_symbols_name_budget(&symbols);
        GElf_Sym symbol;

        for (size_t i = 0; elf_symbols_get(&symbols, i, &symbol); i++) {
                int r = add_symbol(&source, &symbol, table);
                if (r < 0)
                        return r;
                if (symbol.st_name >= elf_symbols_names_bytes(&symbols) || table->names.size > names_limit)
                        file->damaged = true;
                if (table->names.size > names_limit)
                        break;
        }
        return source.has_locals;
}

static int add_debug_data(ElfFile *file, const FunctionIndex *functions, CodeSymbolTable *table) {
        const Elf_Data *packed = elf_file_section_data(elf_file_find_section(file, ".gnu_debugdata"));
        if (!packed)
                return 0;

        _cleanup_(elf_file_freep) ElfFile *inner = NULL;
        int r = debug_data_open((Bytes){ packed->d_buf, packed->d_size }, &inner);
        if (r < 0) {
                file->damaged = true;
                return r == -ENOMEM ? r : 0;
        }
        return add_table(inner, elf_static_symbols(inner), functions, table);
}

static int release_data(ElfFile *file, ElfFile *debug_file) {
        return elf_file_release_data(file) ?: debug_file ? elf_file_release_data(debug_file) : 0;
}

static int add_all(ElfFile *file, ElfFile *debug_file, CodeSymbolTable *table) {
        const FunctionIndex functions = function_index_of(file);

        int complete = add_table(file, elf_static_symbols(file), &functions, table);
        if ((complete == 0 || file->damaged) && debug_file)
                complete = add_table(debug_file, elf_static_symbols(debug_file), &functions, table);
        if (complete < 0)
                return complete;

        if (complete == 0 || file->damaged) {
                int r = add_table(file, elf_dynamic_symbols(file, true), &functions, table);
                if (r < 0)
                        return r;
                r = add_debug_data(file, &functions, table);
                if (r == 0)
                        r = go_symbols_add(file, table);
                if (r < 0)
                        return r;
                complete = r;
        }

        /* The PLT is named from the dynamic symbols, which a stripped file has read already. */
        int r = complete > 0 ? release_data(file, debug_file) : 0;
        if (r < 0)
                return r;
        r = plt_symbols_add(file, table);
        if (r < 0)
                return r;
        r = release_data(file, debug_file);
        if (r < 0)
                return r;
        return complete;
}

int elf_symbols_add(ElfFile *file, ElfFile *debug_file, CodeSymbolTable *table) {
        int r = add_all(file, debug_file, table);
        return r == -E2BIG ? 1 : r;
}
