#include "daemon/capture/allocations/allocator-file.h"

#include "bpf/allocator-calls.h"
#include "common/elf/elf-tables.h"
#include "common/elf/go-symbols.h"
#include "opener/allocator-functions.h"

/* Two million symbols. A table is read whole, beside MaxMemory's shares. */
#define MAX_TABLE_BYTES (48 * MIB)

/* Beside the FileTraits. */
enum {
        MARK_C_LIBRARY = 1 << 8,
        MARK_REPLACEMENT = 1 << 9, /* jemalloc or mimalloc */
        MARK_LOADER = 1 << 10,     /* whose own malloc serves only until the C library's is there */
        ALL_TRAITS = MARK_C_LIBRARY - 1,
};

#define MARK(name, mark) \
        { name, sizeof(name) - 1, mark }
static const struct {
        const char *name;
        size_t length;
        unsigned mark;
} marks[] = {
        MARK("gnu_get_libc_version", MARK_C_LIBRARY), /* glibc, shared */
        MARK("_int_malloc", MARK_C_LIBRARY),          /* and linked in */
        MARK("__dls3", MARK_C_LIBRARY),               /* musl, likewise */
        MARK("__libc_malloc_impl", MARK_C_LIBRARY),
        MARK("mallocx", MARK_REPLACEMENT),
        MARK("je_mallocx", MARK_REPLACEMENT),
        MARK("_rjem_mallocx", MARK_REPLACEMENT),
        MARK("je_malloc_default", MARK_REPLACEMENT),
        MARK("_rjem_je_malloc_default", MARK_REPLACEMENT),
        MARK("mi_free", MARK_REPLACEMENT),
        MARK("_rtld_global", MARK_LOADER),
        MARK("gHotSpotVMStructs", TRAIT_WALKS_STACKS),
        MARK("J9_CreateJavaVM", TRAIT_WALKS_STACKS),
        MARK("mono_jit_init", TRAIT_WALKS_STACKS),
        MARK("_ZN2v87Isolate10GetCurrentEv", TRAIT_WALKS_STACKS),
        MARK("hostfxr_main", TRAIT_DOTNET),
        MARK("coreclr_initialize", TRAIT_DOTNET),
        MARK("DotNetRuntimeInfo", TRAIT_DOTNET),
};

#define AS_NAME(name, call, may_probe_return) name,
#define AS_CALL(name, call, may_probe_return) CALL_##call,
static const char *const names[] = { ALLOCATOR_FUNCTIONS(AS_NAME) };
static const enum allocator_call calls[] = { ALLOCATOR_FUNCTIONS(AS_CALL) };

uint64_t probe_site_cookie(const ProbeSite *site) {
        return calls[site->place.function] | (site->place.may_probe_return ? CALL_RETURN_IS_PROBED : 0) |
               (site->place.is_emulated ? CALL_IS_EMULATED : 0);
}

const char *probe_site_name(const ProbeSite *site) {
        return names[site->place.function];
}

static unsigned mark_of(Bytes name) {
        FOREACH_ARRAY(mark, marks, ELEMENTSOF(marks))
                if (name.size >= mark->length && memcmp(name.data, mark->name, mark->length) == 0 &&
                    (name.size == mark->length || name.data[mark->length] == '@'))
                        return mark->mark;
        return 0;
}

/* If any alias may throw, the function may. */
static void add_site(AllocatorFile *allocator, ProbeSite site) {
        FOREACH_ARRAY(known, allocator->sites, allocator->site_count)
                if (known->place.file_offset == site.place.file_offset) {
                        bool may_probe_return = known->place.may_probe_return && site.place.may_probe_return;
                        if (site.place.function < known->place.function)
                                *known = site;
                        known->place.may_probe_return = may_probe_return;
                        return;
                }
        if (allocator->site_count < MAX_PROBE_SITES)
                allocator->sites[allocator->site_count++] = site;
}

/* Returns the marks. */
static unsigned search_table(ElfFile *file, uint32_t type, AllocatorFile *allocator) {
        Elf_Scn *section = elf_file_find_section_of_type(file, type);
        GElf_Shdr header;
        if (!section || !gelf_getshdr(section, &header) || header.sh_size > MAX_TABLE_BYTES)
                return 0;

        _cleanup_(elf_symbols_deinit) ElfSymbols symbols =
                type == SHT_SYMTAB ? elf_static_symbols(file) : elf_dynamic_symbols(file, true);
        unsigned found = 0, tries = 0;
        GElf_Sym symbol;

        for (uint32_t index = 0; elf_symbols_get(&symbols, index, &symbol); index++) {
                if (symbol.st_shndx == SHN_UNDEF)
                        continue;

                Bytes name = elf_symbols_name(&symbols, &symbol);
                ProbeSite site = { .symbol = { .section = (uint32_t) elf_ndxscn(section), .index = index } };
                found |= mark_of(name);
                if (allocator_function_find(name) >= 0 && tries++ < 4 * MAX_PROBE_SITES &&
                    probe_place_find(file->fd, site.symbol, &site.place) >= 0)
                        add_site(allocator, site);
        }
        return found;
}

static int compare_sites(const void *a, const void *b) {
        return CMP(((const ProbeSite *) a)->place.function, ((const ProbeSite *) b)->place.function);
}

/* Only jemalloc's and mimalloc's operators do the work themselves; any other calls malloc, or is not ours to
 * count. */
static void keep_known_sites(AllocatorFile *allocator, unsigned found) {
        size_t kept = 0;

        FOREACH_ARRAY(site, allocator->sites, allocator->site_count) {
                const char *name = probe_site_name(site);
                if ((found & MARK_REPLACEMENT) || ((found & MARK_C_LIBRARY) && !startswith(name, "_Z")))
                        allocator->sites[kept++] = *site;
                else if (streq(name, "malloc") && !(found & MARK_LOADER))
                        allocator->traits |= TRAIT_OTHER_MALLOC;
        }
        allocator->site_count = kept;
        qsort(allocator->sites, kept, sizeof *allocator->sites, compare_sites);
}

int allocator_file_read(int fd, AllocatorFile *ret) {
        _cleanup_(elf_file_freep) ElfFile *file = NULL;

        *ret = (AllocatorFile){ 0 };
        int r = elf_file_open(fd, &file);
        if (r < 0)
                return r == -ENOEXEC || r == -EBADMSG ? 0 : r;

        unsigned found = search_table(file, SHT_DYNSYM, ret);
        found |= search_table(file, SHT_SYMTAB, ret);
        ret->traits = (found & ALL_TRAITS) | (go_is_program(file) ? TRAIT_WALKS_STACKS : 0);
        keep_known_sites(ret, found);
        return 0;
}
