#include "daemon/symbols/kallsyms.h"

#include "common/base/interner.h"
#include "common/nettrace/universal.h"

/* The list has no sizes: a function reaches to the next symbol, but no further than this. */
#define MAX_FUNCTION_BYTES (256 * KIB)
#define PAGE_BYTES 4096

/* Data and markers matter too, since they end the function before them. */
typedef struct Line {
        uint64_t address;
        uint32_t name_offset;
        uint16_t module_id;
        char type;
} Line;

typedef struct Listing {
        ARRAY(Line) lines;
        Buffer names;
        Interner modules;
} Listing;

static void listing_deinit(Listing *listing) {
        ARRAY_DEINIT(&listing->lines);
        buffer_deinit(&listing->names);
        interner_deinit(&listing->modules);
}

void kallsyms_deinit(Kallsyms *kallsyms) {
        symbol_table_deinit(&kallsyms->symbols);
        ARRAY_DEINIT(&kallsyms->ranges);
}

static bool is_function(char type, const char *name) {
        static const char *const markers[] = { "_text", "_stext", "_etext", "_sinittext", "_einittext" };

        FOREACH_ARRAY(marker, markers, ELEMENTSOF(markers))
                if (streq(name, *marker))
                        return false;
        return strchr("tTwW", type) && !startswith(name, "__pfx_") && !startswith(name, "__cfi_") &&
               !(startswith(name, "__") && (endswith(name, "_text_start") || endswith(name, "_text_end")));
}

/* ADDRESS TYPE NAME, and a tab and [MODULE] outside vmlinux. */
static int add_line(Listing *listing, char *text) {
        char *rest;
        Line line = { .address = strtoull(text, &rest, 16), .name_offset = (uint32_t) listing->names.size };
        if (line.address == 0 || strnlen(rest, 4) < 4 || rest[3] == '$') /* "$x" marks instructions on Arm */
                return 0;

        char *name = rest + 3, *name_end = name + strcspn(name, "\t\n");
        const char *module = startswith(name_end, "\t[") ?: KERNEL_MAPPING_NAME;
        uint32_t module_id;
        int r = interner_put(&listing->modules, module, strcspn(module, "]\n"), &module_id);
        if (r < 0)
                return r;

        *name_end = 0;
        line.module_id = (uint16_t) module_id;
        if (is_function(rest[1], name)) {
                line.type = rest[1];
                buffer_append(&listing->names, name, strlen(name) + 1);
        }
        return listing->names.failed ? -ENOMEM : ARRAY_APPEND(&listing->lines, line);
}

static int compare_address(const void *a, const void *b) {
        return CMP(((const Line *) a)->address, ((const Line *) b)->address);
}

static int add_function(Kallsyms *kallsyms, const Listing *listing, const Line *line, const Line *next) {
        uint64_t size = next ? next->address - line->address : UINT64_MAX;
        if (size > MAX_FUNCTION_BYTES || next->module_id != line->module_id)
                size = MIN(size, PAGE_BYTES - line->address % PAGE_BYTES);

        const char *name = (const char *) listing->names.data + line->name_offset;
        int r = symbol_table_add(&kallsyms->symbols, line->address, size, bytes_of_text(name),
                                 line->type == 'T' ? SYMBOL_RANK_GLOBAL : SYMBOL_RANK_LOCAL);
        if (r < 0)
                return r;

        KernelRange range = { line->address, line->address + size };
        (void) snprintf(range.module, sizeof range.module, "%s",
                        interner_get_text(&listing->modules, line->module_id));
        KernelRange *last =
                kallsyms->ranges.count > 0 ? &kallsyms->ranges.items[kallsyms->ranges.count - 1] : NULL;
        if (last && (last->end > range.start ||
                     (streq(last->module, range.module) && range.start - last->end <= MAX_FUNCTION_BYTES))) {
                last->end = MAX(last->end, range.end);
                return 0;
        }
        return ARRAY_APPEND(&kallsyms->ranges, range);
}

int kallsyms_read(FILE *file, Kallsyms *ret) {
        _cleanup_(listing_deinit) Listing listing = { 0 };
        _cleanup_(kallsyms_deinit) Kallsyms kallsyms = { 0 };
        _cleanup_free_ char *text = NULL;
        size_t capacity = 0;
        int r;

        while (getline(&text, &capacity, file) > 0)
                if ((r = add_line(&listing, text)) < 0)
                        return r;
        if (listing.lines.count == 0)
                return -EPERM;

        ARRAY_SORT(&listing.lines, compare_address);
        const Line *next = listing.lines.items, *end = next + listing.lines.count;
        ARRAY_FOREACH(line, &listing.lines) {
                while (next < end && next->address <= line->address)
                        next++;
                if (line->type && (r = add_function(&kallsyms, &listing, line, next < end ? next : NULL)) < 0)
                        return r;
        }
        symbol_table_finish(&kallsyms.symbols);
        *ret = TAKE_STRUCT(kallsyms);
        return 0;
}

const KernelRange *kallsyms_find_range(const Kallsyms *kallsyms, uint64_t address) {
        size_t count = ARRAY_COUNT_AT_OR_BELOW(&kallsyms->ranges, address);
        return count > 0 && address < kallsyms->ranges.items[count - 1].end
                       ? &kallsyms->ranges.items[count - 1]
                       : NULL;
}
