/* The constants of the NetTrace v6 container, shared by its reader and its writer. */
#pragma once

#define NETTRACE_MAGIC "Nettrace"
#define NETTRACE_MAJOR_VERSION 6
#define NETTRACE_STREAM_HEADER_BYTES 20

/* A block opens with a u32: the size of its content, and its kind in the top byte. */
#define NETTRACE_BLOCK_KIND_SHIFT 24
#define NETTRACE_BLOCK_MAX_BYTES ((1U << NETTRACE_BLOCK_KIND_SHIFT) - 1)

typedef enum NettraceBlockKind {
        NETTRACE_BLOCK_END = 0,
        NETTRACE_BLOCK_TRACE = 1,
        NETTRACE_BLOCK_EVENT = 2,
        NETTRACE_BLOCK_METADATA = 3,
        NETTRACE_BLOCK_SEQUENCE_POINT = 4,
        NETTRACE_BLOCK_STACK = 5,
        NETTRACE_BLOCK_THREAD = 6,
        NETTRACE_BLOCK_REMOVE_THREAD = 7,
        NETTRACE_BLOCK_LABEL_LIST = 8,
} NettraceBlockKind;

#define NETTRACE_EVENT_BLOCK_HEADER_BYTES 20
#define NETTRACE_EVENT_BLOCK_COMPRESSED 0x01

/* Which fields a compressed event row has. */
enum {
        NETTRACE_ROW_METADATA_ID = 0x01,
        NETTRACE_ROW_CAPTURE = 0x02, /* sequence delta, capture thread, processor */
        NETTRACE_ROW_THREAD = 0x04,
        NETTRACE_ROW_STACK_ID = 0x08,
        NETTRACE_ROW_LABEL_LIST = 0x10,
        NETTRACE_V4_ROW_ACTIVITY = 0x10,
        NETTRACE_V4_ROW_RELATED_ACTIVITY = 0x20,
        NETTRACE_ROW_SORTED = 0x40,
        NETTRACE_ROW_PAYLOAD_SIZE = 0x80,
};

/* In the metadata id of an uncompressed row. */
#define NETTRACE_ROW_UNSORTED_BIT 0x80000000U

/* Which ids a sequence point ends, beside those of stacks and label lists. */
enum {
        NETTRACE_SEQUENCE_POINT_THREADS = 0x01,
        NETTRACE_SEQUENCE_POINT_METADATA = 0x02,
};

enum {
        NETTRACE_THREAD_NAME = 1,
        NETTRACE_THREAD_PID = 2,
        NETTRACE_THREAD_TID = 3,
        NETTRACE_THREAD_KEY_VALUE = 4,
};

/* The optional items of a metadata row. */
enum {
        NETTRACE_METADATA_OPCODE = 1,
        NETTRACE_METADATA_KEYWORDS = 3,
        NETTRACE_METADATA_TEMPLATE = 4,
        NETTRACE_METADATA_DESCRIPTION = 5,
        NETTRACE_METADATA_KEY_VALUE = 6,
        NETTRACE_METADATA_PROVIDER_GUID = 7,
        NETTRACE_METADATA_LEVEL = 8,
        NETTRACE_METADATA_VERSION = 9,
};

#define NETTRACE_GUID_BYTES 16

typedef enum NettraceType {
        NETTRACE_TYPE_NONE = 0,
        NETTRACE_TYPE_OBJECT = 1,
        NETTRACE_TYPE_BOOLEAN32 = 3,
        NETTRACE_TYPE_INT8 = 5, /* then by size, each unsigned integer after the signed one */
        NETTRACE_TYPE_INT32 = 9,
        NETTRACE_TYPE_FLOAT = 13,
        NETTRACE_TYPE_DOUBLE = 14,
        NETTRACE_TYPE_GUID = 17,
        NETTRACE_TYPE_UTF16_STRING = 18,
        NETTRACE_TYPE_ARRAY = 19,
        NETTRACE_TYPE_VARUINT = 21,
        NETTRACE_TYPE_FIXED_ARRAY = 22,
        NETTRACE_TYPE_UTF8_UNIT = 23,
} NettraceType;

/* Keys of the Trace block. */
#define NETTRACE_KEY_CPU_COUNT "HardwareThreadCount"
#define NETTRACE_KEY_PERIOD_NS "ExpectedCPUSamplingRate"
#define NETTRACE_KEY_PID "ProcessId"
#define NETTRACE_KEY_PAGE_SIZE "SystemPageSize"
#define NETTRACE_KEY_FORMAT "nettraced.format"
#define NETTRACE_KEY_HOST "nettraced.host"
#define NETTRACE_KEY_BOOT_ID "nettraced.boot_id"
#define NETTRACE_KEY_BACKEND "nettraced.backend"
#define NETTRACE_KEY_GC_EVENTS "nettraced.gc_events"
#define NETTRACE_KEY_RECORDED "nettraced.recorded"

/* The bits of that last key: what was being recorded beside CPU time, though a chunk may have none of it. */
enum {
        RECORDED_WAITS = 1 << 0,
        RECORDED_GROWTH = 1 << 1,
        RECORDED_ALLOCATIONS = 1 << 2,
        RECORDED_RESIDENT = 1 << 3,
};
