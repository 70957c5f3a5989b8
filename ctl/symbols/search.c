#include "ctl/symbols/search.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/base/error.h"
#include "common/elf/demangle.h"
#include "common/elf/elf-symbols.h"
#include "common/lines/source-lines.h"
#include "ctl/symbols/r2rmap.h"

struct Search {
        Identity identity;
        SearchGoal goal;
        int fd;
        char *origin;
        CodeSymbolTable table;
        bool complete;    /* the table has local functions too */
        ElfLayout layout; /* of the file that was mapped, if that was offered; a debug file has none */
        char remark[ERROR_MESSAGE_BYTES / 2];
        const CodeSymbol *last_found;
        const char *last_name;
        Buffer scratch;
};

int search_new(const Identity *identity, SearchGoal goal, Search **ret) {
        Search *search = calloc(1, sizeof *search);
        if (!search)
                return -ENOMEM;
        search->identity = *identity;
        search->goal = goal;
        search->fd = -1;
        *ret = search;
        return 0;
}

void search_free(Search *search) {
        if (!search)
                return;
        closep(&search->fd);
        free(search->origin);
        symbol_table_deinit(&search->table);
        buffer_deinit(&search->scratch);
        free(search);
}

const Identity *search_identity(const Search *search) {
        return &search->identity;
}

bool search_identify_file(int fd, Identity *ret) {
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        if (elf_file_open(fd, &file) < 0)
                return r2rmap_identify(fd, ret);

        *ret = (Identity){ .kind = IDENTITY_ELF };
        return identity_set_id(ret, file->layout.build_id);
}

void search_remark(Search *search, const char *format, ...) {
        va_list arguments;

        if (*search->remark)
                return;
        va_start(arguments, format);
        (void) vsnprintf(search->remark, sizeof search->remark, format, arguments);
        va_end(arguments);
}

static int keep_file(Search *search, int fd, const char *origin) {
        if (search->fd >= 0)
                return 1;
        search->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        if (search->fd < 0)
                return negative_errno();
        search->origin = strdup(origin);
        return search->origin ? 1 : -ENOMEM;
}

static bool has_code(ElfFile *file) {
        Elf_Scn *text = elf_file_find_section(file, ".text");
        GElf_Shdr header;
        return file->layout.code_count > 0 &&
               !(text && gelf_getshdr(text, &header) && header.sh_type == SHT_NOBITS);
}

/* These two return 1 if the file is whole. */
static int add_elf(Search *search, int fd, const char *origin) {
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        int r = elf_file_open(fd, &file);
        if (r < 0)
                return r;
        if (search->goal != SEARCH_NAMES && file->damaged)
                return 0;
        if (search->goal != SEARCH_NAMES)
                return search->goal == SEARCH_FILE || has_code(file) ? keep_file(search, fd, origin) : 1;
        r = elf_symbols_add(file, NULL, &search->table);
        if (r < 0)
                return r;

        const Elf_Data *code = file->layout.code_count > 0 && !search->identity.has_bias
                                       ? elf_file_section_data(elf_file_find_section(file, ".text"))
                                       : NULL;
        if (code)
                search->layout = file->layout;
        if (file->damaged)
                return 0;
        if (r == 0)
                search_remark(search, "%s is stripped", origin);
        search->complete |= r > 0;
        return source_lines_exist(file) ? keep_file(search, fd, origin) : 1;
}

static int add_r2rmap(Search *search, int fd) {
        int r = r2rmap_add_symbols(fd, &search->table);
        search->complete |= r > 0;
        return r;
}

int search_offer(Search *search, int fd, const char *origin) {
        const Identity *wanted = &search->identity;
        Identity found;

        if (!search_identify_file(fd, &found) || found.kind != wanted->kind) {
                search_remark(search, "%s is not %s", origin,
                              wanted->kind == IDENTITY_ELF ? "an ELF file with a build id" : "an r2rmap");
                return 0;
        }
        if (!streq(found.id, wanted->id)) {
                search_remark(search, "%s is of another build (%s)", origin, found.id);
                return 0;
        }

        int r = wanted->kind == IDENTITY_ELF ? add_elf(search, fd, origin) : add_r2rmap(search, fd);
        if (r == 0)
                search_remark(search, "%s is damaged or cut short", origin);
        else if (r < 0)
                search_remark(search, "%s cannot be read: %s", origin,
                              r == -EPROTONOSUPPORT ? "only version 1 is known" : strerror(-r));
        return r == -ENOMEM ? r : r > 0;
}

bool search_has_names(const Search *search) {
        if (search->goal != SEARCH_NAMES)
                return search->fd >= 0;
        return search->complete && (search->identity.has_bias || search->layout.code_count > 0);
}

bool search_is_done(const Search *search) {
        return search_has_names(search) && (search->fd >= 0 || search->identity.kind != IDENTITY_ELF);
}

const char *search_finish(Search *search) {
        symbol_table_finish(&search->table);
        if (search_has_names(search))
                return NULL;
        if (search->complete)
                return "the trace does not place its code, so the file itself is needed beside its debug "
                       "file";
        return *search->remark ? search->remark : "no such file was found";
}

int search_file(const Search *search, const char **ret_path) {
        *ret_path = search->origin && !strstr(search->origin, "://") ? search->origin : NULL;
        return search->fd;
}

bool search_address_of(const Search *search, const Identity *mapped, uint64_t file_offset, uint64_t *ret) {
        const ElfSegment *segment = elf_layout_segment(&search->layout, file_offset);
        if (!mapped->has_bias && !segment)
                return false;
        *ret = file_offset + (mapped->has_bias ? mapped->bias : segment->address - segment->file_offset);
        return true;
}

bool search_find(Search *search, uint64_t address, FoundName *ret) {
        const CodeSymbol *symbol = symbol_table_find(&search->table, address);
        if (!symbol)
                return false;
        if (symbol != search->last_found) {
                const char *name = symbol_table_name(&search->table, symbol);
                search->last_name = name_is_mangled(name) ? demangle(name, &search->scratch) : name;
                search->last_found = symbol;
        }
        *ret = (FoundName){ .text = search->last_name,
                            .bytes_before = address - symbol->start,
                            .bytes_from = symbol->start + symbol->size - address };
        return true;
}
