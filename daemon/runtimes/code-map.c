#include "daemon/runtimes/code-map.h"

#include <search.h>

/* Samples are named within seconds, and few programs replace this much code in that time. */
#define MAX_RETIRED 4096
/* The tree's node, and the allocator's headers. */
#define ENTRY_OVERHEAD_BYTES 48
/* No runtime emits more in one piece, and a wrong size must not wipe out all other names. */
#define MAX_CODE_BYTES (64 * MIB)

struct CodeEntry {
        uint64_t start, end, serial;
        int64_t since_ns, until_ns;
        CodeEntry *older, *newer;
        uint16_t name_size, return_type_size;
        uint8_t module_size, tier_size;
        bool undated, sizeless;
        char name[]; /* after its NUL come the module, the return type and the tier */
};

static size_t texts_size(const CodeEntry *entry) {
        return (size_t) entry->name_size + 1 + entry->module_size + entry->return_type_size +
               entry->tier_size;
}

static void list_append(CodeList *list, CodeEntry *entry) {
        entry->older = list->last;
        entry->newer = NULL;
        *(list->last ? &list->last->newer : &list->first) = entry;
        list->last = entry;
        list->count++;
}

static void list_remove(CodeList *list, CodeEntry *entry) {
        *(list->first == entry ? &list->first : &entry->older->newer) = entry->newer;
        *(list->last == entry ? &list->last : &entry->newer->older) = entry->older;
        list->count--;
}

/* Entries that overlap are equal, and the living never do. */
static int compare_entries(const void *a, const void *b) {
        const CodeEntry *x = a, *y = b;
        return x->end <= y->start ? -1 : x->start >= y->end;
}

static CodeEntry *find_living(const CodeMap *map, uint64_t start, uint64_t end) {
        CodeEntry **node =
                start < end ? tfind(&(CodeEntry){ .start = start, .end = end }, &map->tree, compare_entries)
                            : NULL;
        return node ? *node : NULL;
}

static void charge(CodeMap *map, const CodeEntry *entry, int sign) {
        size_t bytes = (size_t) sign * (sizeof *entry + texts_size(entry) + ENTRY_OVERHEAD_BYTES);
        map->size_bytes += bytes;
        if (map->budget)
                memory_budget_charge(map->budget, MEMORY_CODE_NAMES, (ssize_t) bytes);
}

static void drop_oldest(CodeMap *map, CodeList *list) {
        CodeEntry *entry = list->first;
        if (list == &map->living)
                tdelete(entry, &map->tree, compare_entries);
        list_remove(list, entry);
        charge(map, entry, -1);
        free(entry);
}

void code_map_clear(CodeMap *map) {
        while (map->living.first)
                drop_oldest(map, &map->living);
        while (map->retired.first)
                drop_oldest(map, &map->retired);
}

static void keep_as_retired(CodeMap *map, CodeEntry *entry, int64_t until_ns) {
        entry->until_ns = until_ns;
        map->retired_count++;
        map->retired_until_ns = MAX(map->retired_until_ns, until_ns);
        map->changed_ns = MAX(map->changed_ns, until_ns);
        list_append(&map->retired, entry);
}

static void retire(CodeMap *map, CodeEntry *entry, int64_t until_ns) {
        tdelete(entry, &map->tree, compare_entries);
        list_remove(&map->living, entry);
        keep_as_retired(map, entry, until_ns);
}

static bool is_over_budget(const CodeMap *map) {
        return map->budget && memory_budget_used(map->budget, MEMORY_CODE_NAMES) >
                                      memory_budget_limit(map->budget, MEMORY_CODE_NAMES);
}

static void enforce_limits(CodeMap *map) {
        while (map->retired.first && map->retired.count > MAX_RETIRED)
                drop_oldest(map, &map->retired);
        while (map->size_bytes > MAX_CODE_MAP_BYTES || is_over_budget(map)) {
                if (map->retired.first)
                        drop_oldest(map, &map->retired);
                else if (map->living.first) {
                        if (is_over_budget(map))
                                memory_budget_report_shortage(map->budget, MEMORY_CODE_NAMES);
                        drop_oldest(map, &map->living);
                        map->overflowed = true;
                } else
                        break;
        }
}

static bool has_same_name(const CodeEntry *a, const CodeEntry *b) {
        return texts_size(a) == texts_size(b) && memcmp(a->name, b->name, texts_size(a)) == 0;
}

static bool adds_nothing(const CodeMap *map, const CodeEntry *entry) {
        const CodeEntry *other = find_living(map, entry->start, entry->start + 1);
        if (!other || other->start != entry->start)
                return false;
        if (entry->sizeless || other->sizeless)
                return entry->sizeless && (!other->sizeless || has_same_name(other, entry));
        return (other->since_ns > entry->since_ns && entry->undated) ||
               (other->end == entry->end && has_same_name(other, entry));
}

static void insert(CodeMap *map, CodeEntry *entry) {
        charge(map, entry, 1);
        for (CodeEntry *other; (other = find_living(map, entry->start, entry->end));) {
                if (other->since_ns > entry->since_ns &&
                    !other->sizeless) { /* news from two threads can overtake each other */
                        keep_as_retired(map, entry, other->since_ns);
                        return;
                }
                retire(map, other, entry->since_ns);
        }
        if (tsearch(entry, &map->tree, compare_entries))
                list_append(&map->living, entry);
        else
                keep_as_retired(map, entry, entry->since_ns);
}

static char *put_text(char *place, Bytes text, size_t size) {
        return size > 0 ? mempcpy(place, text.data, size) : place;
}

void code_map_add_method(CodeMap *map, const Code *code, const SymbolName *name) {
        if (code->size == 0 || code->size > MAX_CODE_BYTES || code->start > UINT64_MAX - code->size)
                return;

        Bytes function = name->function;
        size_t length = code->has_data ? MIN(function.size, (size_t) MAX_CODE_DATA_BYTES)
                                       : strnlen((const char *) function.data,
                                                 MIN(function.size, (size_t) MAX_CODE_NAME_BYTES));
        const CodeEntry head = { .start = code->start,
                                 .end = code->start + code->size,
                                 .since_ns = code->since_ns,
                                 .name_size = (uint16_t) length,
                                 .return_type_size =
                                         (uint16_t) MIN(name->return_type.size, (size_t) MAX_CODE_NAME_BYTES),
                                 .module_size = (uint8_t) MIN(name->module.size, (size_t) UINT8_MAX),
                                 .tier_size = (uint8_t) MIN(name->tier.size, (size_t) UINT8_MAX),
                                 .undated = code->undated,
                                 .sizeless = code->sizeless };
        _cleanup_free_ CodeEntry *entry = calloc(1, sizeof *entry + texts_size(&head));
        if (!entry)
                return;
        *entry = head;
        char *next = put_text(entry->name, function, length) + 1;
        next = put_text(next, name->module, head.module_size);
        next = put_text(next, name->return_type, head.return_type_size);
        (void) put_text(next, name->tier, head.tier_size);
        if (adds_nothing(map, entry))
                return;

        map->changed_ns = MAX(map->changed_ns, entry->since_ns);
        entry->serial = ++map->version;
        insert(map, TAKE_PTR(entry));
        enforce_limits(map);
}

void code_map_add(CodeMap *map, const Code *code, Bytes name) {
        code_map_add_method(map, code, &(SymbolName){ .function = name });
}

void code_map_remove(CodeMap *map, uint64_t address, int64_t time_ns) {
        CodeEntry *entry = find_living(map, address, address + 1);
        if (entry && entry->since_ns <= time_ns) {
                retire(map, entry, time_ns);
                map->version++;
                enforce_limits(map);
        }
}

/* Of the entries that had not been retired by then: the latest that had begun, else the first undated. */
static bool is_better(const CodeEntry *entry, const CodeEntry *best, int64_t time_ns) {
        if (entry->since_ns <= time_ns)
                return !best || best->since_ns > time_ns || entry->since_ns > best->since_ns;
        return entry->undated && (!best || entry->since_ns < best->since_ns);
}

static const CodeEntry *find_at_time(const CodeMap *map, uint64_t address, int64_t time_ns) {
        const CodeEntry *living = find_living(map, address, address + 1);
        if (living && living->since_ns <= time_ns)
                return living;

        const CodeEntry *best = living && living->undated ? living : NULL;
        if (time_ns < map->retired_until_ns)
                for (const CodeEntry *entry = map->retired.last; entry; entry = entry->older)
                        if (address >= entry->start && address < entry->end && time_ns < entry->until_ns &&
                            is_better(entry, best, time_ns))
                                best = entry;
        return best;
}

bool code_map_find(const CodeMap *map, uint64_t address, int64_t time_ns, JitSymbol *ret) {
        const CodeEntry *entry = find_at_time(map, address, time_ns);
        if (!entry)
                return false;

        const uint8_t *module = (const uint8_t *) entry->name + entry->name_size + 1,
                      *return_type = module + entry->module_size;
        *ret = (JitSymbol){ .start = entry->start,
                            .end = entry->end,
                            .serial = entry->serial,
                            .name = entry->name,
                            .name_size = entry->name_size,
                            .module = { module, entry->module_size },
                            .return_type = { return_type, entry->return_type_size },
                            .tier = { return_type + entry->return_type_size, entry->tier_size },
                            .since_ns = entry->since_ns };
        return true;
}

void code_pack(Buffer *batch, const Code *code, Bytes name) {
        uint16_t size = (uint16_t) MIN(name.size,
                                       (size_t) (code->has_data ? MAX_CODE_DATA_BYTES : MAX_CODE_NAME_BYTES));

        buffer_append(batch, code, sizeof *code);
        buffer_append_u16(batch, size);
        buffer_append(batch, name.data, size);
}

bool code_unpack(Cursor *batch, Code *ret_code, Bytes *ret_name) {
        cursor_copy(batch, ret_code, sizeof *ret_code);
        *ret_name = cursor_bytes(batch, cursor_u16(batch));
        return !batch->failed;
}
