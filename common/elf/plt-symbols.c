#include "common/elf/plt-symbols.h"

#include "common/base/id-map.h"
#include "common/elf/elf-tables.h"

/* The largest real programs import some tens of thousands of functions. */
#define MAX_STUBS 131072
#define SUFFIX "@plt"

/* Linkers order and size stubs differently, so each is decoded: the GOT slot that it jumps through has a
 * relocation, which names the target. */
typedef struct Stub {
        uint64_t start, size;
        bool named;
} Stub;

typedef struct Machine {
        uint16_t id;
        uint32_t indirect_relocation;
        size_t alignment, max_stub_bytes;
        /* Returns the slot and moves past the jump, or returns 0. */
        uint64_t (*decode)(Cursor *code);
} Machine;

typedef struct Plt {
        const Machine *machine;
        ARRAY(Stub) stubs;
        IdMap stub_by_slot, stub_by_resolver; /* index + 1 */
        ElfSymbols symbols;
        size_t names_limit;
        Buffer name;
} Plt;

static void plt_deinit(Plt *plt) {
        ARRAY_DEINIT(&plt->stubs);
        id_map_deinit(&plt->stub_by_slot);
        id_map_deinit(&plt->stub_by_resolver);
        elf_symbols_deinit(&plt->symbols);
        buffer_deinit(&plt->name);
}

static bool skip_bytes(Cursor *code, const char *bytes) {
        Cursor ahead = *code;
        if (!bytes_equal_text(cursor_bytes(&ahead, strlen(bytes)), bytes))
                return false;
        *code = ahead;
        return true;
}

static uint64_t decode_x86_64(Cursor *code) {
        (void) skip_bytes(code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
        if (skip_bytes(code, "\x41\xbb"))            /* mov $index, %r11d */
                cursor_skip(code, sizeof(uint32_t));
        (void) skip_bytes(code, "\xf2");   /* bnd */
        if (!skip_bytes(code, "\xff\x25")) /* jmp *slot(%rip) */
                return 0;

        int32_t distance = (int32_t) cursor_u32(code);
        return cursor_offset(code) + (uint64_t) distance;
}

static uint64_t decode_aarch64(Cursor *code) {
        (void) skip_bytes(code, "\x5f\x24\x03\xd5"); /* bti c */
        uint64_t page = cursor_offset(code) & ~UINT64_C(0xfff);
        uint32_t adrp = cursor_u32(code), ldr = cursor_u32(code);
        if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) /* x16; x17 from [x16] */
                return 0;

        uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), sign = UINT64_C(1) << 20;
        return page + (((pages ^ sign) - sign) << 12) + (ldr >> 10 & 0xfff) * sizeof(uint64_t);
}

static const Machine machines[] = {
        { EM_X86_64, R_X86_64_IRELATIVE, 8, 16, decode_x86_64 },
        { EM_AARCH64, R_AARCH64_IRELATIVE, 4, 24, decode_aarch64 },
};

static int find_stubs(Plt *plt, Elf_Scn *section) {
        GElf_Shdr header;
        if (!section || !gelf_getshdr(section, &header))
                return 0;

        const Machine *machine = plt->machine;
        Cursor code = elf_data_cursor(elf_file_section_data(section), header.sh_addr);
        size_t first = plt->stubs.count;
        while (cursor_remaining(&code) > 0 && plt->stubs.count < MAX_STUBS) {
                Stub stub = { .start = cursor_offset(&code),
                              .size = MIN(cursor_remaining(&code), machine->max_stub_bytes) };
                Cursor ahead = code;
                uint64_t slot = machine->decode(&ahead);
                if (slot == 0 || ahead.failed) {
                        cursor_skip(&code, machine->alignment);
                        continue;
                }

                if (plt->stubs.count > first) {
                        Stub *previous = &plt->stubs.items[plt->stubs.count - 1];
                        previous->size = MIN(previous->size, stub.start - previous->start);
                }
                if (ARRAY_APPEND(&plt->stubs, stub) < 0 ||
                    id_map_put_number(&plt->stub_by_slot, slot, plt->stubs.count) < 0)
                        return -ENOMEM;
                code = ahead;
                cursor_skip(&code, -code.position % machine->alignment);
        }
        return 0;
}

static int name_stub(Plt *plt, uint64_t number, Bytes target, SymbolRank rank, CodeSymbolTable *table) {
        if (target.size == 0 || table->names.size > plt->names_limit)
                return 0;

        buffer_clear(&plt->name);
        buffer_append(&plt->name, target.data, target.size);
        buffer_append_text(&plt->name, SUFFIX);
        if (plt->name.failed)
                return -ENOMEM;

        const Stub *stub = &plt->stubs.items[number - 1];
        return symbol_table_add(table, stub->start, stub->size, (Bytes){ plt->name.data, plt->name.size },
                                rank);
}

static int name_by_relocations(Plt *plt, Elf_Data *relocations, CodeSymbolTable *table) {
        GElf_Rela entry;
        GElf_Sym symbol;
        int r = 0;

        for (int i = 0; r >= 0 && gelf_getrela(relocations, i, &entry); i++) {
                uint64_t number = id_map_get_number(&plt->stub_by_slot, entry.r_offset);
                if (number == 0 || plt->stubs.items[number - 1].named)
                        continue;

                plt->stubs.items[number - 1].named = true;
                if (GELF_R_TYPE(entry.r_info) == plt->machine->indirect_relocation)
                        r = id_map_put_number(&plt->stub_by_resolver, (uint64_t) entry.r_addend, number);
                else if (elf_symbols_get(&plt->symbols, GELF_R_SYM(entry.r_info), &symbol))
                        r = name_stub(plt, number, elf_symbols_name(&plt->symbols, &symbol),
                                      SYMBOL_RANK_GLOBAL, table);
        }
        return r;
}

static int name_by_resolvers(Plt *plt, size_t symbol_count, CodeSymbolTable *table) {
        int r = 0;

        for (size_t i = 0; r >= 0 && plt->stub_by_resolver.count > 0 && i < symbol_count; i++) {
                const CodeSymbol *symbol = &table->symbols.items[i];
                uint64_t number = id_map_get_number(&plt->stub_by_resolver, symbol->start);
                if (number > 0 && symbol->rank != SYMBOL_RANK_LABEL)
                        r = name_stub(plt, number, bytes_of_text(symbol_table_name(table, symbol)),
                                      symbol->rank, table);
        }
        return r;
}

int plt_symbols_add(ElfFile *file, CodeSymbolTable *table) {
        static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
        _cleanup_(plt_deinit) Plt plt = { 0 };
        int r;

        FOREACH_ARRAY(machine, machines, ELEMENTSOF(machines))
                if (machine->id == file->header.e_machine)
                        plt.machine = machine;
        if (!plt.machine)
                return 0;

        FOREACH_ARRAY(name, sections, ELEMENTSOF(sections)) {
                r = find_stubs(&plt, elf_file_find_section(file, *name));
                if (r < 0)
                        return r;
        }
        if (plt.stubs.count == 0)
                return 0;

        size_t symbol_count = table->symbols.count;
        plt.symbols = elf_dynamic_symbols(file, false);
        plt.names_limit = table->names.size + elf_symbols_name_budget(&plt.symbols);
        r = name_by_relocations(&plt, elf_relocations(file, ELF_RELOCATIONS_PLT), table);
        if (r < 0)
                return r;
        r = name_by_relocations(&plt, elf_relocations(file, ELF_RELOCATIONS_SYMBOLIC), table);
        if (r < 0)
                return r;
        return name_by_resolvers(&plt, symbol_count, table);
}
