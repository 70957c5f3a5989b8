/* What a perf.data tells of itself: its events, its builds, its host and its clock. A file has that around
 * its records, and a pipe among them. Zero it. A part that is damaged is -EBADMSG, with no message. */
#pragma once

#include <linux/perf_event.h>

#include "common/base/id-map.h"
#include "common/base/interner.h"
#include "common/unwind/user-context.h"

#define PERF_BUILD_ID_BYTES 20
#define PERF_KERNEL_PATH "[kernel.kallsyms]"
/* The pid or the tid of a task that has given up its own, in its last moments. */
#define PERF_NO_ID UINT32_MAX
/* Over a century, and far from overflow. */
#define PERF_MAX_TIME_NS (UINT64_C(1) << 62)

/* perf's own records, beside the kernel's. */
enum {
        PERF_TOOL_ATTR = 64,
        PERF_TOOL_TRACING_DATA = 66,
        PERF_TOOL_BUILD_ID = 67,
        PERF_TOOL_FINISHED_ROUND = 68,
        PERF_TOOL_AUXTRACE_INFO = 70,
        PERF_TOOL_AUXTRACE = 71,
        PERF_TOOL_STAT_CONFIG = 75,
        PERF_TOOL_EVENT_UPDATE = 78,
        PERF_TOOL_FEATURE = 80,
        PERF_TOOL_COMPRESSED = 81,
        PERF_TOOL_COMPRESSED_PADDED = 83,
};

enum {
        PERF_FEATURE_TRACING_DATA = 1,
        PERF_FEATURE_BUILD_IDS = 2,
        PERF_FEATURE_HOST = 3,
        PERF_FEATURE_RELEASE = 4,
        PERF_FEATURE_ARCHITECTURE = 6,
        PERF_FEATURE_CPU_COUNT = 7,
        PERF_FEATURE_EVENT_NAMES = 12,
        PERF_FEATURE_STAT = 19,
        PERF_FEATURE_SAMPLE_TIMES = 21,
        PERF_FEATURE_DIRECTORY = 24,
        PERF_FEATURE_CLOCK = 29,
        PERF_FEATURE_COUNT = 256,
};

typedef struct PerfBuildId {
        char text[2 * PERF_BUILD_ID_BYTES + 1]; /* lower-case hex, or empty */
} PerfBuildId;

typedef struct PerfAttribute {
        struct perf_event_attr kernel;
        char name[256];
} PerfAttribute;

typedef struct PerfDataHeader {
        ARRAY(PerfAttribute) attributes;
        IdMap attribute_by_id; /* index + 1 */
        Interner build_paths;
        ARRAY(PerfBuildId) builds; /* by path; empty if it had several */
        IdMap listed_files;        /* by the index of a path: how many files of it are listed */
        Buffer tracing_data;
        char host[65], release[65]; /* empty if unknown */
        Architecture architecture;
        bool has_architecture, has_wall_clock;
        uint32_t cpu_count;
        int64_t wall_offset_ns; /* added to a record's time */
        int64_t last_sample_ns; /* or 0 */
} PerfDataHeader;

void perf_header_deinit(PerfDataHeader *header);

/* `ids` are those by which records name it. */
int perf_header_add_attribute(PerfDataHeader *header, Bytes bytes, Cursor ids);
int perf_header_add_feature(PerfDataHeader *header, uint64_t feature, Cursor content);
/* One of perf's own. Those that tell nothing of use are passed over. */
int perf_header_add_record(PerfDataHeader *header, struct perf_event_header record, Cursor body);

/* NULL if there is none. Valid until the next is added. */
const PerfAttribute *perf_header_find_attribute(const PerfDataHeader *header, uint64_t id);
PerfBuildId perf_header_find_build(const PerfDataHeader *header, const char *path);
uint64_t perf_header_count_files(const PerfDataHeader *header, const char *path);

/* Whether samples may hold a program's own data: its stack, its registers or a tracepoint's fields. */
bool perf_header_has_private_data(const PerfDataHeader *header);

PerfBuildId perf_build_id_of(Bytes bytes);
/* perf keeps 20 bytes of an id, and older versions pad a shorter one to that. */
bool perf_build_id_matches(const PerfBuildId *recorded, const char *actual);
