#include "common/elf/kallsyms.h"

#include <stdio.h>

#include "common/base/interner.h"

/* The list has no sizes: a function reaches to the next symbol, but no further than this. */
#define MAX_FUNCTION_BYTES (256 * KIB)
#define PAGE_BYTES 4096
#define BLOCK_BYTES (16 * KIB)

/* Data and markers matter too, since they end the function before them. */
typedef struct Line {
        uint64_t address;
        uint32_t module_id, name_offset;
        char type;
} Line;

/* The lines of vmlinux, which are most, come first and in order, and go straight into the table. The modules'
 * are put by, to be sorted. */
typedef struct Reader {
        Kallsyms result;
        size_t first_open; /* the symbols from here on share an address, and await their end */
        uint32_t open_module_id, range_module_id;
        Interner modules; /* vmlinux is 0 */
        ARRAY(Line) module_lines;
        Buffer module_names;
} Reader;

void kallsyms_deinit(Kallsyms *kallsyms) {
        symbol_table_deinit(&kallsyms->symbols);
        ARRAY_DEINIT(&kallsyms->ranges);
}

static void reader_deinit(Reader *reader) {
        kallsyms_deinit(&reader->result);
        interner_deinit(&reader->modules);
        ARRAY_DEINIT(&reader->module_lines);
        buffer_deinit(&reader->module_names);
}

static bool is_function(char type, const char *name) {
        static const char *const markers[] = { "_text", "_stext", "_etext", "_sinittext", "_einittext" };

        if (type != 't' && type != 'T' && type != 'w' && type != 'W')
                return false;
        if (name[0] != '_')
                return true;
        if (name[1] == '_')
                return !startswith(name, "__pfx_") && !startswith(name, "__cfi_") &&
                       !endswith(name, "_text_start") && !endswith(name, "_text_end");

        FOREACH_ARRAY(marker, markers, ELEMENTSOF(markers))
                if (streq(name, *marker))
                        return false;
        return true;
}

static int extend_ranges(Reader *reader, uint64_t start, uint64_t end) {
        Kallsyms *result = &reader->result;
        KernelRange *last = result->ranges.count > 0 ? &result->ranges.items[result->ranges.count - 1] : NULL;

        if (last && reader->range_module_id == reader->open_module_id &&
            start - last->end <= MAX_FUNCTION_BYTES) {
                last->end = end;
                return 0;
        }

        KernelRange range = { .start = start, .end = end };
        (void) snprintf(range.module, sizeof range.module, "%s",
                        interner_get_text(&reader->modules, reader->open_module_id));
        reader->range_module_id = reader->open_module_id;
        return ARRAY_APPEND(&result->ranges, range);
}

static int close_functions(Reader *reader, const Line *next) {
        CodeSymbolTable *table = &reader->result.symbols;
        if (reader->first_open == table->symbols.count)
                return 0;

        uint64_t start = table->symbols.items[reader->first_open].start, size = next->address - start;
        if (size == 0)
                return 0;
        if (size > MAX_FUNCTION_BYTES || next->module_id != reader->open_module_id)
                size = MIN(size, PAGE_BYTES - start % PAGE_BYTES);

        while (reader->first_open < table->symbols.count)
                table->symbols.items[reader->first_open++].size = (uint32_t) size;
        return extend_ranges(reader, start, start + size);
}

static void note_marker(KernelMarkers *markers, const char *name, uint64_t address) {
        if (streq(name, "_text"))
                markers->text = address;
        else if (streq(name, "_stext"))
                markers->stext = address;
        else if (streq(name, "_etext"))
                markers->etext = address;
        else if (streq(name, "_edata"))
                markers->edata = address;
}

static int add_in_order(Reader *reader, const Line *line, const char *name) {
        int r = close_functions(reader, line);
        if (r < 0 || !is_function(line->type, name))
                return r;

        reader->open_module_id = line->module_id;
        return symbol_table_add(&reader->result.symbols, line->address, 1, bytes_of_text(name),
                                line->type == 'T' ? SYMBOL_RANK_GLOBAL : SYMBOL_RANK_LOCAL);
}

/* ADDRESS TYPE NAME, and a tab and [MODULE] outside vmlinux. */
static int add_line(Reader *reader, char *text) {
        Line line = { 0 };
        for (; *text > ' '; text++) /* strtoull() takes as long as all the rest */
                line.address = line.address << 4 | ((*text & 0xf) + (*text > '9' ? 9 : 0));
        if (line.address == 0 || strnlen(text, 4) < 4 || text[3] == '$') /* "$x" marks instructions on Arm */
                return 0;

        char *name = text + 3, *name_end = strchrnul(name, '\t');
        const char *module = *name_end ? startswith(name_end, "\t[") : NULL;
        *name_end = 0;
        line.type = text[1];
        if (!module && name[0] == '_')
                note_marker(&reader->result.markers, name, line.address);
        if (!module)
                return add_in_order(reader, &line, name);

        int r = interner_put(&reader->modules, module, strcspn(module, "]"), &line.module_id);
        if (r < 0)
                return r;
        line.name_offset = (uint32_t) reader->module_names.size;
        buffer_append(&reader->module_names, name, strlen(name) + 1);
        return reader->module_names.failed ? -ENOMEM : ARRAY_APPEND(&reader->module_lines, line);
}

static int read_lines(Reader *reader, int fd) {
        char block[BLOCK_BYTES];

        for (size_t held = 0;;) {
                ssize_t size = read(fd, block + held, sizeof block - held);
                if (size <= 0)
                        return size < 0 ? negative_errno() : 0;

                char *line = block, *end = block + held + size;
                for (char *newline; (newline = memchr(line, '\n', (size_t) (end - line)));
                     line = newline + 1) {
                        *newline = 0;
                        int r = add_line(reader, line);
                        if (r < 0)
                                return r;
                }
                held = (size_t) (end - line);
                memmove(block, line, held);
        }
}

static int compare_address(const void *a, const void *b) {
        return CMP(*(const uint64_t *) a, *(const uint64_t *) b);
}

int kallsyms_read(int fd, Kallsyms *ret) {
        _cleanup_(reader_deinit) Reader reader = { 0 };
        const Line end = { .address = UINT64_MAX, .module_id = UINT32_MAX };

        int r = interner_put(&reader.modules, KERNEL_IMAGE_NAME, strlen(KERNEL_IMAGE_NAME),
                             &reader.open_module_id);
        if (r < 0)
                return r;
        r = read_lines(&reader, fd);
        if (r < 0)
                return r;
        r = close_functions(&reader, &end);
        if (r < 0)
                return r;

        ARRAY_SORT(&reader.module_lines, compare_address);
        ARRAY_FOREACH(line, &reader.module_lines) {
                r = add_in_order(&reader, line, (char *) reader.module_names.data + line->name_offset);
                if (r < 0)
                        return r;
        }
        r = close_functions(&reader, &end);
        if (r < 0)
                return r;
        if (reader.result.ranges.count == 0)
                return -EPERM;

        ARRAY_SORT(&reader.result.ranges, compare_address);
        symbol_table_finish(&reader.result.symbols);
        symbol_table_trim_names(&reader.result.symbols);
        *ret = TAKE_STRUCT(reader.result);
        return 0;
}

const KernelRange *kallsyms_find_range(const Kallsyms *kallsyms, uint64_t address) {
        size_t count = ARRAY_COUNT_AT_OR_BELOW(&kallsyms->ranges, address);
        return count > 0 && address < kallsyms->ranges.items[count - 1].end
                       ? &kallsyms->ranges.items[count - 1]
                       : NULL;
}

bool kernel_range_is_generated(const KernelRange *range) {
        return streq(range->module, BPF_MODULE_NAME) || startswith(range->module, "__builtin__");
}
