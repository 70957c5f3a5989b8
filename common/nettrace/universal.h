/* The events that a chunk holds: those of the Universal providers, and our own (docs/store-format.md).
 * The structs are plain data whose texts belong to the caller; the writers make them valid UTF-8. */
#pragma once

#include "common/nettrace/method-names.h"
#include "common/nettrace/writer.h"

#define UNIVERSAL_SYSTEM_PROVIDER "Universal.System"
#define UNIVERSAL_EVENTS_PROVIDER "Universal.Events"
#define NETTRACED_PROVIDER "Nettraced"

/* Universal.System is matched by id, Universal.Events by name. */
enum {
        UNIVERSAL_EXISTING_PROCESS = 0,
        UNIVERSAL_PROCESS_CREATE = 1,
        UNIVERSAL_PROCESS_EXIT = 2,
        UNIVERSAL_PROCESS_MAPPING = 3,
        UNIVERSAL_PROCESS_SYMBOL = 4,
        UNIVERSAL_MAPPING_METADATA = 5,
};
#define UNIVERSAL_CPU_EVENT "cpu"
#define UNIVERSAL_CPU_EVENT_ID 1
#define UNIVERSAL_CSWITCH_EVENT "cswitch"
#define UNIVERSAL_CSWITCH_EVENT_ID 2

enum {
        NETTRACED_LOSS = 1,
        NETTRACED_SAMPLING_PERIOD = 2,
        NETTRACED_PROCESS_CGROUP = 3, /* only in exports, which may span a change of frequency */
        NETTRACED_THREAD_TIME = 4,    /* only in exports of a runtime's samples */
        NETTRACED_LOCATION = 5,
        NETTRACED_VALUE_TYPE = 6,
        NETTRACED_VALUE = 7,
        NETTRACED_MARK = 8,
};

/* The kinds of marks. */
#define MARK_OF_COLLECTIONS "collection" /* only in summaries; its value is the time of the pauses */
#define MARK_OF_OOM_KILL "oom"

#define KERNEL_MAPPING_NAME "vmlinux"

/* In a mapping's metadata: what would name its addresses that have no name. */
#define METADATA_KEY_ADVICE "advice"
/* In that of generated code: what would make its stacks whole. */
#define METADATA_KEY_STACKS_ADVICE "stacks_advice"
/* How the names of an interpreter's own functions in it begin. "?" stands for generated code with no name. */
#define METADATA_KEY_INTERPRETER "interpreter"

typedef struct UniversalProcess {
        bool created; /* during the trace; else it was there before */
        uint32_t namespace_pid;
        Bytes name;
        const char *cgroup; /* or NULL; it goes into an event of our own, just before */
} UniversalProcess;

typedef struct UniversalMapping {
        uint64_t id;
        uint64_t start, end; /* the end is exclusive */
        uint64_t file_offset;
        Bytes file_name;
        uint64_t metadata_id; /* or 0 */
} UniversalMapping;

typedef struct UniversalMappingMetadata {
        uint64_t id;
        Bytes symbol_json;
} UniversalMappingMetadata;

typedef struct UniversalSymbol {
        uint64_t id;
        uint64_t mapping_id;
        uint64_t start, end; /* exclusive here; the file holds the last byte */
        SymbolName name;
} UniversalSymbol;

typedef struct NettracedProcessCgroup {
        uint32_t pid;
        Bytes cgroup;
} NettracedProcessCgroup;

typedef struct NettracedLoss {
        Bytes reason;
        uint64_t samples; /* each stood for one sampling period */
        uint64_t other_records;
        uint64_t duration_ns; /* they were lost within this time before the event */
} NettracedLoss;

/* Things of one kind that happened to a process, for a timeline to show. */
typedef struct NettracedMark {
        Bytes kind;
        uint64_t count, value;
        uint64_t start_age_ns, end_age_ns; /* how long before the event the first began and the last ended */
} NettracedMark;

/* One line of an address's location. */
typedef struct NettracedLocation {
        uint64_t mapping_id, address;
        uint64_t callers; /* into which it was inlined; their events follow */
        Bytes module, function, file;
        uint64_t line;
} NettracedLocation;

typedef struct NettracedValueType {
        uint64_t id;
        Bytes name, unit;
} NettracedValueType;

int universal_write_process(NettraceWriter *writer, const NettraceOrigin *origin,
                            const UniversalProcess *process);
int universal_write_process_exit(NettraceWriter *writer, const NettraceOrigin *origin);
int universal_write_mapping(NettraceWriter *writer, const NettraceOrigin *origin,
                            const UniversalMapping *mapping);
int universal_write_mapping_metadata(NettraceWriter *writer, const NettraceOrigin *origin,
                                     const UniversalMappingMetadata *metadata);
int universal_write_symbol(NettraceWriter *writer, const NettraceOrigin *origin,
                           const UniversalSymbol *symbol);
int universal_write_cpu(NettraceWriter *writer, const NettraceOrigin *origin, uint64_t samples);
int universal_write_cswitch(NettraceWriter *writer, const NettraceOrigin *origin, uint64_t blocked_ns);
/* Whether the `cpu` events that follow are of threads that may have been waiting. */
int nettraced_write_thread_time(NettraceWriter *writer, const NettraceOrigin *origin, bool is_thread_time);
int nettraced_write_loss(NettraceWriter *writer, const NettraceOrigin *origin, const NettracedLoss *loss);
int nettraced_write_mark(NettraceWriter *writer, const NettraceOrigin *origin, const NettracedMark *mark);
/* Replaces the Trace block's period for the samples that follow. */
int nettraced_write_sampling_period(NettraceWriter *writer, const NettraceOrigin *origin, uint64_t period_ns);
/* These are for stack-codec.h. */
int nettraced_write_location(NettraceWriter *writer, const NettraceOrigin *origin,
                             const NettracedLocation *location);
int nettraced_write_value_type(NettraceWriter *writer, const NettraceOrigin *origin,
                               const NettracedValueType *value_type);
int nettraced_write_value(NettraceWriter *writer, const NettraceOrigin *origin, uint64_t type_id,
                          uint64_t value);

/* one-collect declares a text as a single UTF-8 code unit. This appends a Universal.System event's field list
 * with each of those made an array, as the payload has it. */
void universal_correct_fields(Bytes fields, Buffer *corrected);

/* These decode a payload by position, since other writers declare the fields wrongly, and leave any excess.
 * Texts point into the payload. The caller checks `payload->failed`. */
UniversalProcess universal_read_process(Cursor *payload, bool created);
UniversalMapping universal_read_mapping(Cursor *payload);
UniversalMappingMetadata universal_read_mapping_metadata(Cursor *payload);
/* Its name lies in `scratch`, which the caller checks too. */
UniversalSymbol universal_read_symbol(Cursor *payload, Buffer *scratch);
NettracedLoss nettraced_read_loss(Cursor *payload);
NettracedMark nettraced_read_mark(Cursor *payload);
NettracedProcessCgroup nettraced_read_process_cgroup(Cursor *payload);
NettracedLocation nettraced_read_location(Cursor *payload);
NettracedValueType nettraced_read_value_type(Cursor *payload);
