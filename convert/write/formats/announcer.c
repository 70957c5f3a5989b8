#include "convert/write/formats/announcer.h"

#include <assert.h>

#include "common/base/id-map.h"
#include "convert/stream/range-map.h"

/* With a location's id, in place of a symbol or of lines: a sample has used it without, so a reader would
 * give it the next. The catalog's ids leave this bit free. */
#define UNTOLD 0x80000000U

typedef struct KnownMapping {
        uint64_t id; /* in the export */
        uint32_t mapping;
        RangeMap symbols; /* to the catalog's id, or UNTOLD | location */
        IdMap lines;      /* by address: the same */
} KnownMapping;

typedef struct KnownProcess {
        uint32_t process;
        bool announced;
        ARRAY(KnownMapping) mappings;
        RangeMap layout; /* to an index + 1 in those */
        IdMap stacks;    /* the set of those that are ready */
        IdMap unmapped;  /* the set of locations that were written without a mapping */
        IdMap made_up;   /* the set of those without an address that are ready */
} KnownProcess;

/* One whose name or lines may yet come. */
typedef struct OpenLocation {
        uint32_t location;
        uint32_t pid;
        uint64_t mapping_id;
        bool lacked_name;
} OpenLocation;

struct Announcer {
        NettraceWriter *writer;
        StackEncoder *encoder;
        const Catalog *catalog;
        NettraceOrigin origin;
        IdMap by_pid;
        IdMap metadata; /* the set of texts that were written; a text's id is also the export's */
        ARRAY(OpenLocation) open;
        uint64_t last_mapping_id, last_symbol_id;
        ARRAY(uint64_t) made_up; /* by location: the encoder's address for it, or 0 */
        ARRAY(uint64_t) addresses;
        SourceLine lines[MAX_LOCATION_LINES];
};

static void known_process_clear(KnownProcess *known) {
        ARRAY_FOREACH(mapping, &known->mappings) {
                range_map_deinit(&mapping->symbols);
                id_map_deinit(&mapping->lines);
        }
        ARRAY_DEINIT(&known->mappings);
        range_map_deinit(&known->layout);
        id_map_deinit(&known->stacks);
        id_map_deinit(&known->unmapped);
        id_map_deinit(&known->made_up);
        known->announced = false;
}

int announcer_new(NettraceWriter *writer, StackEncoder *encoder, const Catalog *catalog, Announcer **ret) {
        Announcer *announcer = malloc(sizeof *announcer);
        if (!announcer)
                return -ENOMEM;
        *announcer = (Announcer){ .writer = writer, .encoder = encoder, .catalog = catalog };
        *ret = announcer;
        return 0;
}

void announcer_free(Announcer *announcer) {
        if (!announcer)
                return;

        ID_MAP_FOREACH(entry, &announcer->by_pid) {
                known_process_clear(entry->pointer);
                free(entry->pointer);
        }
        id_map_deinit(&announcer->by_pid);
        id_map_deinit(&announcer->metadata);
        ARRAY_DEINIT(&announcer->open);
        ARRAY_DEINIT(&announcer->made_up);
        ARRAY_DEINIT(&announcer->addresses);
        free(announcer);
}

static void speak_of(Announcer *announcer, uint32_t pid) {
        announcer->origin.pid = announcer->origin.tid = pid;
}

static int write_process(Announcer *announcer, KnownProcess *known) {
        const Process *process = catalog_process(announcer->catalog, known->process);
        UniversalProcess payload = { .namespace_pid = process->namespace_pid,
                                     .name = catalog_bytes(announcer->catalog, process->name),
                                     .cgroup = catalog_text(announcer->catalog, process->cgroup) };
        NettraceOrigin origin = announcer->origin;

        origin.thread_name = catalog_text(announcer->catalog, process->program);
        known->announced = true;
        return universal_write_process(announcer->writer, &origin, &payload);
}

static int write_symbol(Announcer *announcer, uint64_t mapping_id, const Symbol *symbol) {
        UniversalSymbol payload = { .id = ++announcer->last_symbol_id,
                                    .mapping_id = mapping_id,
                                    .start = symbol->start,
                                    .end = symbol->end,
                                    .name = catalog_symbol_name(announcer->catalog, symbol) };
        return universal_write_symbol(announcer->writer, &announcer->origin, &payload);
}

/* A location's symbol, cut down so that it can't take any other address. */
static Symbol narrow_symbol(const Catalog *catalog, const Location *location) {
        Symbol symbol = *catalog_symbol(catalog, location->symbol);

        symbol.start = location->address;
        symbol.end = location->address + 1;
        return symbol;
}

/* Valid until the next call. */
static SourceLocation spell_location(Announcer *announcer, const Location *location) {
        const Catalog *catalog = announcer->catalog;
        Lines lines = catalog_lines(catalog, location->lines);

        assert(lines.count <= MAX_LOCATION_LINES);
        for (size_t i = 0; i < lines.count; i++) {
                const Function *function = catalog_function(catalog, lines.items[i].function);
                announcer->lines[i] = (SourceLine){ .module = catalog_bytes(catalog, function->module),
                                                    .function = catalog_bytes(catalog, function->name),
                                                    .file = catalog_bytes(catalog, function->file),
                                                    .line = lines.items[i].line,
                                                    .is_bare = function->is_bare };
        }
        return (SourceLocation){
                .lines = announcer->lines,
                .line_count = lines.count,
                .mapping = catalog_bytes(catalog, catalog_mapping(catalog, location->mapping)->file_name),
                .symbol = catalog_symbol_name(catalog, catalog_symbol(catalog, location->symbol)),
        };
}

static int write_lines(Announcer *announcer, uint64_t mapping_id, const Location *location) {
        if (!location->lines_are_given)
                return 0;

        const SourceLocation source = spell_location(announcer, location);
        return stack_encoder_add_lines(announcer->encoder, &announcer->origin, mapping_id, location->address,
                                       &source);
}

static int write_metadata(Announcer *announcer, uint32_t text) {
        if (text == CATALOG_NONE || id_map_get_number(&announcer->metadata, text))
                return 0;

        UniversalMappingMetadata payload = { text, catalog_bytes(announcer->catalog, text) };
        int r = universal_write_mapping_metadata(announcer->writer, &announcer->origin, &payload);
        return r < 0 ? r : id_map_put_number(&announcer->metadata, text, true);
}

/* Returns 1 if it replaced part of another mapping. */
static int write_mapping(Announcer *announcer, KnownProcess *known, uint32_t mapping_id) {
        const Mapping *mapping = catalog_mapping(announcer->catalog, mapping_id);
        UniversalMapping payload = {
                .id = ++announcer->last_mapping_id,
                .start = mapping->start,
                .end = mapping->end,
                .file_offset = mapping->file_offset,
                .file_name = catalog_bytes(announcer->catalog, mapping->file_name),
                .metadata_id = mapping->metadata,
        };

        int r = write_metadata(announcer, mapping->metadata);
        if (r < 0)
                return r;
        r = universal_write_mapping(announcer->writer, &announcer->origin, &payload);
        if (r < 0)
                return r;
        if (ARRAY_APPEND(&known->mappings, (KnownMapping){ .id = payload.id, .mapping = mapping_id }) < 0)
                return -ENOMEM;
        return range_map_put(&known->layout, mapping->start, mapping->end, (uint32_t) known->mappings.count);
}

/* Those that a reader has for the address, or will have at the end. */
static uint32_t lines_at(const Announcer *announcer, const KnownMapping *mapping, uint64_t address) {
        uint32_t told = (uint32_t) id_map_get_number(&mapping->lines, address);
        return told & UNTOLD ? catalog_location(announcer->catalog, told & ~UNTOLD)->lines : told;
}

/* Whether a reader would get this location's name wrong, or another's once it has been told this one. */
static bool contradicts(const Announcer *announcer, const KnownMapping *mapping, uint32_t location_id) {
        const Location *location = catalog_location(announcer->catalog, location_id);
        uint32_t told = range_map_get(&mapping->symbols, location->address);
        uint32_t told_lines = lines_at(announcer, mapping, location->address);
        if (told_lines != CATALOG_NONE && told_lines != location->lines)
                return true;
        if (location->symbol == CATALOG_NONE)
                return told != 0 && told != (UNTOLD | location_id);

        const Symbol *symbol = catalog_symbol(announcer->catalog, location->symbol);
        return told != location->symbol && range_map_find(&mapping->symbols, symbol->start, symbol->end) != 0;
}

static int keep_open(Announcer *announcer, const KnownMapping *mapping, uint32_t location, bool lacks_name) {
        return ARRAY_APPEND(&announcer->open, (OpenLocation){ .location = location,
                                                              .pid = announcer->origin.pid,
                                                              .mapping_id = mapping->id,
                                                              .lacked_name = lacks_name });
}

static int name_location(Announcer *announcer, KnownMapping *mapping, uint32_t location_id) {
        const Location *location = catalog_location(announcer->catalog, location_id);
        uint32_t told = range_map_get(&mapping->symbols, location->address);

        if (location->symbol == CATALOG_NONE) {
                if (told != 0)
                        return 0;
                if (keep_open(announcer, mapping, location_id, true) < 0)
                        return -ENOMEM;
                return range_map_put(&mapping->symbols, location->address, location->address + 1,
                                     UNTOLD | location_id);
        }
        if (told == location->symbol)
                return 0;

        Symbol symbol = contradicts(announcer, mapping, location_id)
                                ? narrow_symbol(announcer->catalog, location)
                                : *catalog_symbol(announcer->catalog, location->symbol);
        if (range_map_put(&mapping->symbols, symbol.start, symbol.end, location->symbol) < 0)
                return -ENOMEM;
        return write_symbol(announcer, mapping->id, &symbol);
}

/* Returns 1 if they replace others. Lines that come after a sample are left to announcer_finish(). */
static int give_lines(Announcer *announcer, KnownMapping *mapping, uint32_t location_id) {
        const Location *location = catalog_location(announcer->catalog, location_id);
        uint64_t told = id_map_get_number(&mapping->lines, location->address);

        if (location->symbol == CATALOG_NONE || (told != CATALOG_NONE && !location->lines_are_given) ||
            lines_at(announcer, mapping, location->address) == location->lines)
                return 0;
        if (!location->lines_are_given)
                return keep_open(announcer, mapping, location_id, false)
                               ?: id_map_put_number(&mapping->lines, location->address, UNTOLD | location_id);
        if (id_map_put_number(&mapping->lines, location->address, location->lines) < 0)
                return -ENOMEM;
        return write_lines(announcer, mapping->id, location) ?: told != CATALOG_NONE;
}

/* One whose name may yet come has an address of its own, which settle_process() names. */
static int make_up_address(Announcer *announcer, KnownProcess *known, uint32_t location_id) {
        const Location *location = catalog_location(announcer->catalog, location_id);
        if (id_map_get_number(&known->made_up, location_id))
                return 0;
        while (announcer->made_up.count <= location_id)
                if (ARRAY_APPEND(&announcer->made_up, 0) < 0)
                        return -ENOMEM;
        if (id_map_put_number(&known->made_up, location_id, true) < 0)
                return -ENOMEM;

        uint64_t *address = &announcer->made_up.items[location_id];
        if (location->scope == 0) {
                const SourceLocation source = spell_location(announcer, location);
                return stack_encoder_put_location(announcer->encoder, &announcer->origin, &source, address);
        }
        if (*address == 0 && stack_encoder_reserve(announcer->encoder, address) < 0)
                return -ENOMEM;
        return id_map_put_number(&known->unmapped, location_id, true);
}

/* With `may_renew`, a mapping whose symbols contradict the location starts afresh, under a new id. Returns 1
 * if that or anything else has undone what was told before. */
static int announce_location(Announcer *announcer, KnownProcess *known, uint32_t location_id,
                             bool may_renew) {
        const Location *location = catalog_location(announcer->catalog, location_id);
        if (location->address == 0)
                return make_up_address(announcer, known, location_id);
        if (location->mapping == CATALOG_NONE)
                return id_map_put_number(&known->unmapped, location_id, true);

        uint32_t index = range_map_get(&known->layout, location->address);
        int replaced = 0;
        if (index == 0 || known->mappings.items[index - 1].mapping != location->mapping ||
            (may_renew && contradicts(announcer, &known->mappings.items[index - 1], location_id))) {
                replaced = write_mapping(announcer, known, location->mapping);
                if (replaced < 0)
                        return replaced;
                index = (uint32_t) known->mappings.count;
        }

        KnownMapping *mapping = &known->mappings.items[index - 1];
        int r = name_location(announcer, mapping, location_id);
        if (r < 0)
                return r;
        r = give_lines(announcer, mapping, location_id);
        return r < 0 ? r : r | replaced;
}

static int announce_stack(Announcer *announcer, KnownProcess *known, Stack stack, bool may_renew) {
        int replaced = 0;
        for (size_t i = 0; i < stack.depth; i++) {
                int r = announce_location(announcer, known, stack.locations[i], may_renew);
                if (r < 0)
                        return r;
                replaced |= r;
        }
        return replaced;
}

static int settle_location(Announcer *announcer, KnownProcess *known, uint32_t location_id) {
        const Location *location = catalog_location(announcer->catalog, location_id);
        if (location->mapping == CATALOG_NONE && location->symbol == CATALOG_NONE)
                return 0;
        if (location->address != 0)
                return announce_location(announcer, known, location_id, false);

        const SourceLocation source = spell_location(announcer, location);
        return stack_encoder_name_reserved(announcer->encoder, &announcer->origin,
                                           announcer->made_up.items[location_id], &source);
}

/* Tells what came late, while the pid still means this process. */
static int settle_process(Announcer *announcer, KnownProcess *known) {
        ID_MAP_FOREACH(entry, &known->unmapped) {
                int r = settle_location(announcer, known, (uint32_t) entry->key);
                if (r < 0)
                        return r;
        }
        return known->announced ? 0 : write_process(announcer, known);
}

static bool is_same_process(const Catalog *catalog, uint32_t a, uint32_t b) {
        return a == b ||
               memcmp(catalog_process(catalog, a), catalog_process(catalog, b), sizeof(Process)) == 0;
}

static int enter_process(Announcer *announcer, uint32_t process_id, KnownProcess **ret) {
        const Process *process = catalog_process(announcer->catalog, process_id);
        KnownProcess *known = id_map_get(&announcer->by_pid, process->pid);

        speak_of(announcer, process->pid);
        if (known && is_same_process(announcer->catalog, known->process, process_id)) {
                *ret = known;
                return 0;
        }

        bool is_first = !known;
        if (is_first) {
                _cleanup_free_ KnownProcess *fresh = calloc(1, sizeof *fresh);
                if (!fresh || id_map_put(&announcer->by_pid, process->pid, fresh) < 0)
                        return -ENOMEM;
                known = TAKE_PTR(fresh);
        } else {
                int r = settle_process(announcer, known);
                if (r < 0)
                        return r;
                known_process_clear(known);
                stack_encoder_forget_process(announcer->encoder, process->pid);
        }

        known->process = process_id;
        *ret = known;
        /* Only the first process with a pid can be named late: any other event starts the pid afresh. */
        return is_first && process_awaits_name(process) ? 0 : write_process(announcer, known);
}

static int make_ready(Announcer *announcer, KnownProcess *known, uint32_t stack_id, Stack stack) {
        if (id_map_get_number(&known->stacks, stack_id))
                return 0;

        int r = announce_stack(announcer, known, stack, true);
        if (r > 0) {
                /* The stack's earlier frames may have been undone too. */
                id_map_deinit(&known->stacks);
                r = announce_stack(announcer, known, stack, false);
        }
        return r < 0 ? r : id_map_put_number(&known->stacks, stack_id, true);
}

static int list_addresses(Announcer *announcer, Stack stack, NettraceOrigin *origin) {
        if (ARRAY_RESERVE(&announcer->addresses, stack.depth + 1) < 0)
                return -ENOMEM;

        uint64_t *addresses = announcer->addresses.items;
        for (size_t i = 0; i < stack.depth; i++)
                addresses[i] = catalog_location(announcer->catalog, stack.locations[i])->address
                                       ?: announcer->made_up.items[stack.locations[i]];
        origin->frames = addresses;
        origin->frame_count = stack.depth;

        if (stack.end == STACK_CUT)
                return stack_encoder_put_cut(announcer->encoder, &announcer->origin, stack.cause,
                                             &addresses[origin->frame_count++]);
        if (stack.end == STACK_END_UNKNOWN && stack.depth > 0)
                addresses[stack.depth - 1] = address_as_doubtful_root(addresses[stack.depth - 1]);
        return 0;
}

int announcer_prepare(Announcer *announcer, uint32_t process_id, uint32_t stack_id, NettraceOrigin *origin) {
        Stack stack = catalog_stack(announcer->catalog, stack_id);
        KnownProcess *known;

        announcer->origin.timestamp_ns = origin->timestamp_ns;
        int r = enter_process(announcer, process_id, &known);
        if (r < 0)
                return r;
        r = make_ready(announcer, known, stack_id, stack);
        return r < 0 ? r : list_addresses(announcer, stack, origin);
}

int announcer_finish(Announcer *announcer, int64_t timestamp_ns) {
        int r = 0;

        announcer->origin.timestamp_ns = timestamp_ns;
        ID_MAP_FOREACH(entry, &announcer->by_pid) {
                speak_of(announcer, (uint32_t) entry->key);
                if (r == 0)
                        r = settle_process(announcer, entry->pointer);
        }
        ARRAY_FOREACH(open, &announcer->open) {
                const Location *location = catalog_location(announcer->catalog, open->location);
                Symbol symbol = narrow_symbol(announcer->catalog, location);
                speak_of(announcer, open->pid);
                if (r == 0 && location->symbol != CATALOG_NONE)
                        r = write_lines(announcer, open->mapping_id, location);
                if (r == 0 && location->symbol != CATALOG_NONE && open->lacked_name)
                        r = write_symbol(announcer, open->mapping_id, &symbol);
        }
        return r;
}
