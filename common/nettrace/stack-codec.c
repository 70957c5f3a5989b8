#include "common/nettrace/stack-codec.h"

#include <assert.h>

#include "common/base/id-map.h"
#include "common/base/interner.h"

#define FIRST_ID (UINT64_C(1) << 30)

#define CUT_ADDRESS 0x10 /* plus the cause */
#define RUNNABLE_ADDRESS 0x20
#define RUNNABLE_NAME "[runnable]"
#define BARE_MODULE "[frame]"

/* Between user space and the kernel, where no real code lies. The first module's room is for the reserved
 * addresses. */
#define FIRST_ADDRESS (UINT64_C(1) << 57)
#define MODULE_BYTES (UINT64_C(1) << 32)
#define MAX_MODULES (UINT64_C(1) << 30)
/* A location is at the second of its bytes, or as a doubtful root at the first. TraceEvent leaves out the
 * last. */
#define LOCATION_BYTES 4
#define MAX_LOCATIONS (MODULE_BYTES / LOCATION_BYTES)

struct StackEncoder {
        NettraceWriter *writer;
        Interner modules, locations, value_types;
        /* For each pid an IdMap: from the start of a mapping to its id, and from an address to true. */
        IdMap told_by_pid;
        uint64_t next_id, reserved_count;
        Buffer key;
};

int stack_encoder_new(NettraceWriter *writer, StackEncoder **ret) {
        StackEncoder *encoder = malloc(sizeof *encoder);
        if (!encoder)
                return -ENOMEM;
        *encoder = (StackEncoder){ .writer = writer, .next_id = FIRST_ID };
        *ret = encoder;
        return 0;
}

static void told_free(IdMap *told) {
        if (told)
                id_map_deinit(told);
        free(told);
}

void stack_encoder_free(StackEncoder *encoder) {
        if (!encoder)
                return;
        ID_MAP_FOREACH(entry, &encoder->told_by_pid)
                told_free(entry->pointer);
        id_map_deinit(&encoder->told_by_pid);
        interner_deinit(&encoder->modules);
        interner_deinit(&encoder->locations);
        interner_deinit(&encoder->value_types);
        buffer_deinit(&encoder->key);
        free(encoder);
}

void stack_encoder_forget_process(StackEncoder *encoder, uint32_t pid) {
        told_free(id_map_remove(&encoder->told_by_pid, pid));
}

static IdMap *told_of(StackEncoder *encoder, uint32_t pid) {
        IdMap *told = id_map_get(&encoder->told_by_pid, pid);
        if (told)
                return told;

        _cleanup_free_ IdMap *fresh = calloc(1, sizeof *fresh);
        if (!fresh || id_map_put(&encoder->told_by_pid, pid, fresh) < 0)
                return NULL;
        return TAKE_PTR(fresh);
}

static int write_mapping(StackEncoder *encoder, const NettraceOrigin *origin, uint64_t start, uint64_t size,
                         Bytes name, uint64_t *ret_id) {
        *ret_id = encoder->next_id++;
        return universal_write_mapping(
                encoder->writer, origin,
                &(UniversalMapping){ .id = *ret_id, .start = start, .end = start + size, .file_name = name });
}

static int write_symbol(StackEncoder *encoder, const NettraceOrigin *origin, uint64_t mapping_id,
                        uint64_t start, uint64_t size, SymbolName name) {
        const UniversalSymbol symbol = { .id = encoder->next_id++,
                                         .mapping_id = mapping_id,
                                         .start = start,
                                         .end = start + size,
                                         .name = name };
        return name.function.size > 0 ? universal_write_symbol(encoder->writer, origin, &symbol) : 0;
}

static int put_mark(StackEncoder *encoder, const NettraceOrigin *origin, uint64_t start, uint64_t size,
                    const char *module, const char *name) {
        IdMap *told = told_of(encoder, origin->pid);
        if (!told)
                return -ENOMEM;
        if (id_map_get_number(told, start))
                return 0;

        uint64_t mapping_id;
        int r = write_mapping(encoder, origin, start, size, bytes_of_text(module), &mapping_id);
        if (r < 0)
                return r;
        r = write_symbol(encoder, origin, mapping_id, start, size,
                         (SymbolName){ .function = bytes_of_text(name) });
        return r < 0 ? r : id_map_put_number(told, start, mapping_id);
}

int stack_encoder_put_runnable(StackEncoder *encoder, const NettraceOrigin *origin, uint64_t *ret_address) {
        *ret_address = RUNNABLE_ADDRESS;
        return put_mark(encoder, origin, RUNNABLE_ADDRESS, 1, BARE_MODULE, RUNNABLE_NAME);
}

int stack_encoder_put_cut(StackEncoder *encoder, const NettraceOrigin *origin, TruncationCause cause,
                          uint64_t *ret_address) {
        assert(cause <= TRUNCATED_CAUSE_UNKNOWN);
        *ret_address = CUT_ADDRESS + cause;
        return put_mark(encoder, origin, CUT_ADDRESS, RUNNABLE_ADDRESS - CUT_ADDRESS, TRUNCATED_FRAME_NAME,
                        TRUNCATED_FRAME_NAME);
}

static bool is_same_text(Bytes a, Bytes b) {
        return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static Bytes stored_module(const SourceLine *line) {
        return line->is_bare ? bytes_of_text(BARE_MODULE) : line->module;
}

/* What a reader makes of them. */
static SourceLine line_of_names(Bytes mapping, const SymbolName *symbol) {
        SourceLine line = source_line_of_mapping(mapping);
        if (line.function.size > 0)
                return line;

        SymbolName read = symbol->module.size > 0 ? *symbol : symbol_name_parse(symbol->function);
        if (read.module.size > 0)
                return (SourceLine){ .module = read.module, .function = read.function };
        line.function = read.function;
        return line;
}

static bool names_tell_all(const SourceLocation *location) {
        const SourceLine *line = location->lines;
        if (location->line_count > 1 || line->file.size > 0 || line->line > 0)
                return false;

        SourceLine told = line_of_names(location->mapping, &location->symbol);
        return is_same_text(stored_module(&told), stored_module(line)) &&
               is_same_text(told.function, line->function);
}

int stack_encoder_add_lines(StackEncoder *encoder, const NettraceOrigin *origin, uint64_t mapping_id,
                            uint64_t address, const SourceLocation *location) {
        assert(location->line_count > 0);
        if (names_tell_all(location))
                return 0;

        for (size_t left = MIN(location->line_count, (size_t) MAX_LOCATION_LINES); left > 0; left--) {
                const SourceLine *line = &location->lines[location->line_count - left];
                int r = nettraced_write_location(encoder->writer, origin,
                                                 &(NettracedLocation){ .mapping_id = mapping_id,
                                                                       .address = address,
                                                                       .callers = left - 1,
                                                                       .module = stored_module(line),
                                                                       .function = line->function,
                                                                       .file = line->file,
                                                                       .line = line->line });
                if (r < 0)
                        return r;
        }
        return 0;
}

static SourceLocation with_names(SourceLocation location) {
        assert(location.line_count > 0);
        const SourceLine *outermost = &location.lines[location.line_count - 1];

        if (location.mapping.size == 0)
                location.mapping = stored_module(outermost);
        if (location.symbol.function.size == 0)
                location.symbol.function = outermost->function;
        return location;
}

static int describe(StackEncoder *encoder, const NettraceOrigin *origin, uint64_t mapping_id,
                    uint64_t address, const SourceLocation *location) {
        /* Samples that wait for a name take the first that comes. */
        int r = stack_encoder_add_lines(encoder, origin, mapping_id, address, location);
        return r < 0 ? r
                     : write_symbol(encoder, origin, mapping_id, address - 1, LOCATION_BYTES,
                                    location->symbol);
}

static void append_sized(Buffer *key, Bytes text) {
        buffer_append_uleb(key, text.size);
        buffer_append(key, text.data, text.size);
}

static int number_location(StackEncoder *encoder, const SourceLocation *location, uint32_t *ret_number) {
        Buffer *key = &encoder->key;

        buffer_clear(key);
        Bytes pieces[MAX_SYMBOL_NAME_PIECES];
        size_t count = symbol_name_spell(&location->symbol, pieces);
        buffer_append_u8(key, (uint8_t) count);
        FOREACH_ARRAY(piece, pieces, count)
                append_sized(key, *piece);
        FOREACH_ARRAY(line, location->lines, location->line_count) {
                append_sized(key, stored_module(line));
                append_sized(key, line->function);
                append_sized(key, line->file);
                buffer_append_u32(key, line->line);
        }
        return key->failed ? -ENOMEM : interner_put(&encoder->locations, key->data, key->size, ret_number);
}

int stack_encoder_put_location(StackEncoder *encoder, const NettraceOrigin *origin,
                               const SourceLocation *location, uint64_t *ret_address) {
        const SourceLocation named = with_names(*location);
        IdMap *told = told_of(encoder, origin->pid);
        uint32_t module, number;
        if (!told || interner_put(&encoder->modules, named.mapping.data, named.mapping.size, &module) < 0 ||
            number_location(encoder, &named, &number) < 0 || module + 1 >= MAX_MODULES ||
            number >= MAX_LOCATIONS)
                return -ENOMEM;

        uint64_t start = FIRST_ADDRESS + (module + 1) * MODULE_BYTES;
        *ret_address = start + (uint64_t) number * LOCATION_BYTES + 1;
        if (id_map_get_number(told, *ret_address))
                return 0;

        uint64_t mapping_id = id_map_get_number(told, start);
        if (mapping_id == 0) {
                int r = write_mapping(encoder, origin, start, MODULE_BYTES, named.mapping, &mapping_id);
                if (r < 0)
                        return r;
        }
        if (id_map_put_number(told, start, mapping_id) < 0 || id_map_put_number(told, *ret_address, true) < 0)
                return -ENOMEM;
        return describe(encoder, origin, mapping_id, *ret_address, &named);
}

int stack_encoder_reserve(StackEncoder *encoder, uint64_t *ret_address) {
        if (encoder->reserved_count == MAX_LOCATIONS)
                return -ENOMEM;
        *ret_address = FIRST_ADDRESS + encoder->reserved_count++ * LOCATION_BYTES + 1;
        return 0;
}

int stack_encoder_name_reserved(StackEncoder *encoder, const NettraceOrigin *origin, uint64_t address,
                                const SourceLocation *location) {
        const SourceLocation named = with_names(*location);
        uint64_t mapping_id;

        int r = write_mapping(encoder, origin, address - 1, LOCATION_BYTES, named.mapping, &mapping_id);
        return r < 0 ? r : describe(encoder, origin, mapping_id, address, &named);
}

int stack_encoder_add_value(StackEncoder *encoder, const NettraceOrigin *origin, const ValueType *type,
                            uint64_t value) {
        NettracedValueType declaration = { .name = bytes_of_text(type->name),
                                           .unit = bytes_of_text(type->unit) };
        Buffer *key = &encoder->key;
        uint32_t number = 0;

        buffer_clear(key);
        append_sized(key, declaration.name);
        append_sized(key, declaration.unit);
        int r = key->failed ? -ENOMEM : interner_put(&encoder->value_types, key->data, key->size, &number);
        declaration.id = (uint64_t) number + 1;
        if (r > 0)
                r = nettraced_write_value_type(
                        encoder->writer,
                        &(NettraceOrigin){ .timestamp_ns = origin->timestamp_ns, .cpu = origin->cpu },
                        &declaration);
        return r < 0 ? r : nettraced_write_value(encoder->writer, origin, declaration.id, value);
}

bool address_is_made_up(uint64_t address) {
        return address >= FIRST_ADDRESS && address < FIRST_ADDRESS + MAX_MODULES * MODULE_BYTES;
}

bool mapping_is_made_up(uint64_t start, Bytes name) {
        return address_is_made_up(start) || bytes_equal_text(name, BARE_MODULE);
}

uint64_t address_as_doubtful_root(uint64_t address) {
        return address_is_made_up(address) ? address & ~UINT64_C(1) : address;
}

bool address_is_doubtful_root(uint64_t address) {
        return address_is_made_up(address) && address % 2 == 0;
}

uint64_t address_of_lines(uint64_t address) {
        return address_is_made_up(address) ? address | 1 : address;
}

bool address_marks_cut(uint64_t address, Bytes mapping, TruncationCause *ret_cause) {
        if (!bytes_equal_text(mapping, TRUNCATED_FRAME_NAME))
                return false;
        *ret_cause = address - CUT_ADDRESS < TRUNCATION_CAUSE_COUNT
                             ? (TruncationCause) (address - CUT_ADDRESS)
                             : TRUNCATED_CAUSE_UNKNOWN;
        return true;
}

static SourceLine make_line(Bytes module, Bytes function) {
        if (bytes_equal_text(module, BARE_MODULE))
                return (SourceLine){ .module = bytes_of_text(""), .function = function, .is_bare = true };
        return (SourceLine){ .module = module, .function = function };
}

SourceLine source_line_of_mapping(Bytes mapping) {
        const uint8_t *slash = mapping.size > 0 ? memrchr(mapping.data, '/', mapping.size) : NULL;
        Bytes module =
                slash ? (Bytes){ slash + 1, (size_t) (mapping.data + mapping.size - slash - 1) } : mapping;

        if (bytes_equal_text(mapping, TRUNCATED_FRAME_NAME))
                return make_line(bytes_of_text(BARE_MODULE), bytes_of_text(TRUNCATED_FRAME_NAME));
        return make_line(module, bytes_of_text(""));
}

SourceLine source_line_of_event(const NettracedLocation *event) {
        SourceLine line = make_line(event->module, event->function);
        line.file = event->file;
        line.line = (uint32_t) MIN(event->line, (uint64_t) UINT32_MAX);
        return line;
}
