/* What the ids in events stand for. Equal things share an id, in all the inputs of a job, so the catalog
 * grows with the distinct stacks and not with the length of the input.
 *
 * A name or lines may arrive after their samples. The reader then fills them in here, and the ids stay as
 * they are. So a consumer counts by id, and looks at names only when the stream has ended. */
#pragma once

#include "common/base/interner.h"
#include "common/nettrace/stack-codec.h"

/* Id 0 of each kind: the empty text, the empty stack, no mapping, no symbol, no lines. */
#define CATALOG_NONE 0

/* The rows below are compared as bytes, so they have no padding. A row that still lacks a name carries a
 * `scope` from catalog_new_scope(), which keeps it apart from rows that may get another name. */

typedef struct Process {
        uint32_t pid;
        uint32_t namespace_pid;
        uint32_t name;    /* a text */
        uint32_t program; /* a text: the kernel's name for it, if a runtime has given it another */
        uint32_t cgroup;  /* a text */
        uint32_t scope;
        uint32_t host; /* a text */
} Process;

/* Of stacks that come with none. */
#define NO_PROCESS ((Process){ .namespace_pid = UINT32_MAX })

typedef struct Thread {
        uint32_t process;
        uint32_t tid;
        uint32_t name; /* a text */
} Thread;

/* Of a location that has no address, the mapping and the symbol are only names. */
typedef struct Mapping {
        uint64_t start, end;
        uint64_t file_offset;
        uint32_t file_name; /* a text */
        uint32_t metadata;  /* a text: JSON that identifies the file's build */
} Mapping;

typedef struct Symbol {
        uint64_t start, end;
        uint32_t name, module, return_type,
                tier; /* the texts of a SymbolName; what is shown is in the lines */
} Symbol;

typedef struct Function {
        uint32_t module, name, file; /* texts; none where unknown */
        uint32_t is_bare;            /* it is shown by its name alone, as CPU_TIME is */
} Function;

typedef struct Line {
        uint32_t function;
        uint32_t line; /* or 0 */
} Line;

typedef struct Lines {
        const Line *items; /* innermost first; more than one where code was inlined */
        size_t count;
} Lines;

typedef struct Location {
        uint64_t address; /* 0 if it has none */
        uint32_t mapping;
        uint32_t symbol; /* none while it lacks a name */
        uint32_t scope;
        /* Unless the input gives them, the catalog makes one line of the mapping and the symbol. */
        uint32_t lines : 31;
        uint32_t lines_are_given : 1;
} Location;

typedef enum StackEnd {
        STACK_END_UNKNOWN, /* the input does not mark the stacks that it cut */
        STACK_WHOLE,
        STACK_CUT,
} StackEnd;

typedef struct Stack {
        const uint32_t *locations; /* leaf first */
        size_t depth;
        StackEnd end;
        TruncationCause cause; /* of a cut */
} Stack;

typedef struct RecordType {
        uint32_t provider, name; /* texts; the .NET runtime's own events have no name in their files */
        uint32_t id;
        uint32_t fields; /* a text: the field list as NetTrace v6 metadata has it; or none */
        uint16_t version;
        uint8_t opcode;
        uint8_t pointer_bytes;
} RecordType;

/* The first rows are those of value_types, with the same ids. */
typedef struct SampleType {
        uint32_t name, unit;    /* texts */
        uint16_t is_wait;       /* --time blocked takes it */
        uint16_t replaces_time; /* it is all that the input tells of its time, as "cycles" may be */
} SampleType;

/* It has no samples, and only tells of a name that --event takes. */
static inline bool sample_type_is_offer(const SampleType *type) {
        return type->unit == CATALOG_NONE;
}

/* What is counted in inputs that do not say. With the last two, the number of samples may be unknown too. */
#define UNIT_SAMPLES "samples"
#define UNIT_UNNAMED "units"
#define UNIT_MILLIONTHS "millionths"

/* Where and how the first input was recorded. Texts are ids; what is unknown is 0. */
typedef struct Recording {
        bool known;
        bool has_samples; /* so `value_type` is settled */
        bool seeks_value; /* --event can only mean a value type that a trace declares */
        bool has_waits;   /* also if they were not asked for */
        bool has_many_hosts;
        uint32_t latest_host, recorded; /* of the trace that was opened last; the second is RECORDED_* */
        uint32_t host, boot_id, backend, page_size;
        uint32_t cpu_count;
        uint32_t value_type; /* of the first sample; all others can be added to it */
} Recording;

typedef enum RowKind {
        ROW_TEXT,
        ROW_PROCESS,
        ROW_THREAD,
        ROW_MAPPING,
        ROW_SYMBOL,
        ROW_FUNCTION,
        ROW_LINES,
        ROW_LOCATION,
        ROW_STACK,
        ROW_RECORD_TYPE,
        ROW_VALUE_TYPE,
        ROW_KIND_COUNT,
} RowKind;

typedef enum ChangeKind {
        /* Below this, a new row of that RowKind. */
        CHANGE_PROCESS_NAME = ROW_KIND_COUNT,
        CHANGE_LOCATION_MAPPING,
        CHANGE_LOCATION_SYMBOL,
        CHANGE_LOCATION_LINES,
} ChangeKind;

typedef struct CatalogChange {
        uint32_t kind;
        uint32_t id;
} CatalogChange;

typedef struct Catalog {
        Interner texts, stacks, process_keys, thread_keys, mapping_keys, symbol_keys, functions, lines,
                location_keys, record_types, value_types;
        /* The rows that can be named late, as they are now. */
        ARRAY(Process) processes;
        ARRAY(Location) locations;
        uint32_t scopes;
        Recording recording;
        bool shows_raw_names; /* for writers: .NET methods are not given their source names */
        bool logs_changes;    /* for catalog-copy.h; it then leaves the making of lines to the copy */
        ARRAY(CatalogChange) changes;
        Buffer scratch;
} Catalog;

int catalog_init(Catalog *catalog);
void catalog_deinit(Catalog *catalog);

static inline uint32_t catalog_new_scope(Catalog *catalog) {
        return ++catalog->scopes;
}

/* These return 1 if the row is new, 0 if it was known. */
int catalog_put_text(Catalog *catalog, Bytes text, uint32_t *ret_id);
int catalog_put_process(Catalog *catalog, const Process *process, uint32_t *ret_id);
int catalog_put_thread(Catalog *catalog, const Thread *thread, uint32_t *ret_id);
int catalog_put_mapping(Catalog *catalog, const Mapping *mapping, uint32_t *ret_id);
int catalog_put_symbol(Catalog *catalog, const Symbol *symbol, uint32_t *ret_id);
int catalog_put_function(Catalog *catalog, const Function *function, uint32_t *ret_id);
int catalog_put_lines(Catalog *catalog, Lines lines, uint32_t *ret_id);
int catalog_put_location(Catalog *catalog, const Location *location, uint32_t *ret_id);
int catalog_put_stack(Catalog *catalog, Stack stack, uint32_t *ret_id);
int catalog_put_record_type(Catalog *catalog, const RecordType *type, uint32_t *ret_id);
int catalog_put_value_type(Catalog *catalog, const SampleType *type, uint32_t *ret_id);

/* The value type of an input that counts something in place of time. */
int catalog_put_counted(Catalog *catalog, Bytes what, bool is_wait, uint32_t *ret_type);

/* Tells that --event takes this name, which must not be the catalog's own. */
int catalog_offer_event(Catalog *catalog, Bytes name);

/* Puts the texts, which must not be the catalog's own, and sets them in `symbol`. */
int catalog_put_symbol_name(Catalog *catalog, const SymbolName *name, Symbol *symbol);

/* Puts its texts, which must not be the catalog's own, and its function. */
int catalog_put_source_line(Catalog *catalog, const SourceLine *source, Line *ret);

/* Late names. Each row gets each at most once: a location that has a symbol keeps it. `lines` may be none. */
int catalog_name_process(Catalog *catalog, uint32_t id, const Process *process);
int catalog_map_location(Catalog *catalog, uint32_t id, uint32_t mapping);
int catalog_name_location(Catalog *catalog, uint32_t id, uint32_t symbol, uint32_t lines);
/* Late lines, for a location that has a symbol. One whose lines are given keeps them. */
int catalog_refine_location(Catalog *catalog, uint32_t id, uint32_t lines);

/* For each trace that is opened. The first tells where and how all was recorded. */
void catalog_note_trace(Catalog *catalog, const Recording *trace);

static inline int catalog_log_change(Catalog *catalog, uint32_t kind, uint32_t id) {
        return catalog->logs_changes ? ARRAY_APPEND(&catalog->changes, (CatalogChange){ kind, id }) : 0;
}

/* What these give is valid until the next put. A text may hold any bytes, and is followed by a NUL. */
static inline Bytes catalog_bytes(const Catalog *catalog, uint32_t id) {
        return interner_get(&catalog->texts, id);
}

static inline const char *catalog_text(const Catalog *catalog, uint32_t id) {
        return interner_get_text(&catalog->texts, id);
}

static inline Process *catalog_process(const Catalog *catalog, uint32_t id) {
        return &catalog->processes.items[id];
}

static inline Location *catalog_location(const Catalog *catalog, uint32_t id) {
        return &catalog->locations.items[id];
}

static inline const Thread *catalog_thread(const Catalog *catalog, uint32_t id) {
        return (const void *) interner_get(&catalog->thread_keys, id).data;
}

static inline const Mapping *catalog_mapping(const Catalog *catalog, uint32_t id) {
        return (const void *) interner_get(&catalog->mapping_keys, id).data;
}

static inline const Symbol *catalog_symbol(const Catalog *catalog, uint32_t id) {
        return (const void *) interner_get(&catalog->symbol_keys, id).data;
}

static inline SymbolName catalog_symbol_name(const Catalog *catalog, const Symbol *symbol) {
        return (SymbolName){ .function = catalog_bytes(catalog, symbol->name),
                             .module = catalog_bytes(catalog, symbol->module),
                             .return_type = catalog_bytes(catalog, symbol->return_type),
                             .tier = catalog_bytes(catalog, symbol->tier) };
}

static inline const RecordType *catalog_record_type(const Catalog *catalog, uint32_t id) {
        return (const void *) interner_get(&catalog->record_types, id).data;
}

static inline const SampleType *catalog_value_type(const Catalog *catalog, uint32_t id) {
        return (const void *) interner_get(&catalog->value_types, id).data;
}

/* The kinds of time can be added to each other, and other values only to those of the same name and unit. */
static inline bool catalog_can_add(const Catalog *catalog, uint32_t a, uint32_t b) {
        if (value_type_is_time(a) || value_type_is_time(b))
                return value_type_is_time(a) && value_type_is_time(b);

        const SampleType *x = catalog_value_type(catalog, a), *y = catalog_value_type(catalog, b);
        return x->name == y->name && x->unit == y->unit;
}

/* What a sum is a number of: its unit, or what is counted. */
static inline const char *catalog_unit_of(const Catalog *catalog, uint32_t id) {
        const SampleType *type = catalog_value_type(catalog, id);
        const char *unit = catalog_text(catalog, type->unit);
        return streq(unit, UNIT_COUNT) ? catalog_text(catalog, type->name) : unit;
}

static inline const Function *catalog_function(const Catalog *catalog, uint32_t id) {
        return (const void *) interner_get(&catalog->functions, id).data;
}

static inline Lines catalog_lines(const Catalog *catalog, uint32_t id) {
        Bytes bytes = interner_get(&catalog->lines, id);
        return (Lines){ (const void *) bytes.data, bytes.size / sizeof(Line) };
}

/* Two bytes after its locations tell how it ends, if that is known. */
static inline Stack catalog_stack(const Catalog *catalog, uint32_t id) {
        Bytes bytes = interner_get(&catalog->stacks, id);
        Stack stack = { .locations = (const void *) bytes.data, .depth = bytes.size / sizeof(uint32_t) };

        if (bytes.size % sizeof(uint32_t) != 0) {
                stack.end = bytes.data[bytes.size - 2];
                stack.cause = bytes.data[bytes.size - 1];
        }
        return stack;
}

/* An address in a known build is the same code in every process and every chunk. */
static inline bool catalog_knows_build(const Catalog *catalog, uint32_t mapping) {
        return strstr(catalog_text(catalog, catalog_mapping(catalog, mapping)->metadata), "\"ELF\"");
}

/* The outermost: the one that was not inlined. */
static inline const Function *catalog_function_at(const Catalog *catalog, uint32_t location) {
        Lines lines = catalog_lines(catalog, catalog_location(catalog, location)->lines);
        return catalog_function(catalog, lines.items[lines.count - 1].function);
}

/* Its scope is cleared when its name comes. */
static inline bool process_awaits_name(const Process *process) {
        return process->scope != 0;
}

static inline bool process_is_none(const Process *process) {
        return process->pid == 0 && process->namespace_pid == NO_PROCESS.namespace_pid;
}

/* "?" if the input never tells it. */
static inline const char *catalog_process_name(const Catalog *catalog, const Process *process) {
        return process->name != CATALOG_NONE ? catalog_text(catalog, process->name) : "?";
}
