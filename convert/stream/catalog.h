/* What the ids in events stand for. Equal things share an id, in all the inputs of a job, so the catalog
 * grows with the distinct stacks and not with the length of the input.
 *
 * A name may arrive after the samples that need it. The reader then fills it in here, and the ids stay as
 * they are. So a consumer counts by id, and looks at names only when the stream has ended. */
#pragma once

#include "common/base/interner.h"

/* Id 0 of each kind: the empty text, the empty stack, no mapping, no symbol. */
#define CATALOG_NONE 0

/* The rows below are compared as bytes, so they have no padding. A row that still lacks a name carries a
 * `scope` from catalog_new_scope(), which keeps it apart from rows that may get another name. */

typedef struct Process {
        uint32_t pid;
        uint32_t namespace_pid;
        uint32_t name;   /* a text */
        uint32_t cgroup; /* a text */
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

typedef struct Mapping {
        uint64_t start, end;
        uint64_t file_offset;
        uint32_t file_name; /* a text */
        uint32_t metadata;  /* a text: JSON that identifies the file's build */
} Mapping;

typedef struct Symbol {
        uint64_t start, end;
        uint64_t name; /* a text */
} Symbol;

typedef struct Location {
        uint64_t address;
        uint32_t mapping;
        uint32_t symbol;
        uint64_t scope;
} Location;

typedef struct Stack {
        const uint32_t *locations; /* leaf first */
        size_t depth;
} Stack;

typedef struct RecordType {
        uint32_t provider, name; /* texts; the .NET runtime's own events have no name in their files */
        uint32_t id;
        uint32_t fields; /* a text: the field list as NetTrace v6 metadata has it; or none */
        uint16_t version;
        uint8_t opcode;
        uint8_t pointer_bytes;
} RecordType;

/* Units of weight for inputs that name none. With the last two, the number of samples may be unknown too. */
#define UNIT_SAMPLES "samples"
#define UNIT_UNNAMED "units"
#define UNIT_MILLIONTHS "millionths"

/* Where and how the first input was recorded. Texts are ids; what is unknown is 0. */
typedef struct Recording {
        bool known;
        bool has_samples; /* so `weight_unit` is settled */
        bool has_waits;   /* also if they were not asked for */
        bool has_many_hosts;
        uint32_t latest_host; /* of the trace that was opened last */
        uint32_t host, boot_id, backend, page_size;
        uint32_t cpu_count;
        uint32_t weight_unit; /* none for nanoseconds; else what is counted, such as "cycles". All inputs
                                 share it. */
} Recording;

typedef enum RowKind {
        ROW_TEXT,
        ROW_PROCESS,
        ROW_THREAD,
        ROW_MAPPING,
        ROW_SYMBOL,
        ROW_LOCATION,
        ROW_STACK,
        ROW_RECORD_TYPE,
        ROW_KIND_COUNT,
} RowKind;

typedef enum ChangeKind {
        /* Below this, a new row of that RowKind. */
        CHANGE_NAMED_FRAME = ROW_KIND_COUNT, /* a location of named-frames.h, with its mapping and symbol */
        CHANGE_PROCESS_NAME,
        CHANGE_LOCATION_MAPPING,
        CHANGE_LOCATION_SYMBOL,
} ChangeKind;

typedef struct CatalogChange {
        uint32_t kind;
        uint32_t id;
} CatalogChange;

typedef struct Catalog {
        Interner texts, stacks, process_keys, thread_keys, mapping_keys, symbol_keys, location_keys,
                record_types;
        /* The rows that can be named late, as they are now. */
        ARRAY(Process) processes;
        ARRAY(Location) locations;
        uint32_t scopes;
        Recording recording;
        bool logs_changes; /* for catalog-copy.h */
        ARRAY(CatalogChange) changes;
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
int catalog_put_location(Catalog *catalog, const Location *location, uint32_t *ret_id);
int catalog_put_stack(Catalog *catalog, Stack stack, uint32_t *ret_id);
int catalog_put_record_type(Catalog *catalog, const RecordType *type, uint32_t *ret_id);

/* Late names. Each row gets each at most once: a location that has a symbol keeps it. */
int catalog_name_process(Catalog *catalog, uint32_t id, const Process *process);
int catalog_map_location(Catalog *catalog, uint32_t id, uint32_t mapping);
int catalog_name_location(Catalog *catalog, uint32_t id, uint32_t symbol);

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

static inline const RecordType *catalog_record_type(const Catalog *catalog, uint32_t id) {
        return (const void *) interner_get(&catalog->record_types, id).data;
}

static inline Stack catalog_stack(const Catalog *catalog, uint32_t id) {
        Bytes bytes = interner_get(&catalog->stacks, id);
        return (Stack){ (const void *) bytes.data, bytes.size / sizeof(uint32_t) };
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
