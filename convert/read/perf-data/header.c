#include "convert/read/perf-data/header.h"

#include <inttypes.h>
#include <stdio.h>

#include "convert/read/text/text-scan.h"

/* Recording all tracepoints takes some thousands. */
#define MAX_ATTRIBUTES 16384
#define BUILD_ID_HAS_SIZE (1 << 15)
#define UPDATE_OF_NAME 2
#define CLOCK_VERSION 1
#define MAX_CPUS 65536

void perf_header_deinit(PerfDataHeader *header) {
        ARRAY_DEINIT(&header->attributes);
        id_map_deinit(&header->attribute_by_id);
        interner_deinit(&header->build_paths);
        ARRAY_DEINIT(&header->builds);
        id_map_deinit(&header->listed_files);
        buffer_deinit(&header->tracing_data);
}

/* The real names come last in a file, so one that was cut has only these. */
static void name_by_number(PerfAttribute *attribute) {
        static const char *const hardware[] = { "cycles",       "instructions", "cache-references",
                                                "cache-misses", "branches",     "branch-misses" };
        static const char *const software[] = { "cpu-clock",        "task-clock",     "page-faults",
                                                "context-switches", "cpu-migrations", "minor-faults",
                                                "major-faults" };
        const struct perf_event_attr *kernel = &attribute->kernel;
        uint32_t number = (uint32_t) kernel->config; /* the upper half is the PMU of a hybrid CPU */
        const char *name =
                kernel->type == PERF_TYPE_HARDWARE && number < ELEMENTSOF(hardware)   ? hardware[number]
                : kernel->type == PERF_TYPE_SOFTWARE && number < ELEMENTSOF(software) ? software[number]
                                                                                      : NULL;
        const char *modifier = kernel->exclude_kernel ? ":u" : kernel->exclude_user ? ":k" : "";

        if (name)
                (void) snprintf(attribute->name, sizeof attribute->name, "%s%s", name, modifier);
        else
                (void) snprintf(attribute->name, sizeof attribute->name, "event-%" PRIu32 "-%" PRIu64,
                                kernel->type, (uint64_t) kernel->config);
}

int perf_header_add_attribute(PerfDataHeader *header, Bytes bytes, Cursor ids) {
        PerfAttribute attribute = { 0 };

        if (bytes.size < PERF_ATTR_SIZE_VER0 || ids.failed || header->attributes.count == MAX_ATTRIBUTES)
                return -EBADMSG;
        memcpy(&attribute.kernel, bytes.data, MIN(bytes.size, sizeof attribute.kernel));
        name_by_number(&attribute);
        if (ARRAY_APPEND(&header->attributes, attribute) < 0)
                return -ENOMEM;

        while (cursor_remaining(&ids) >= sizeof(uint64_t))
                if (id_map_put_number(&header->attribute_by_id, cursor_u64(&ids), header->attributes.count) <
                    0)
                        return -ENOMEM;
        return 0;
}

const PerfAttribute *perf_header_find_attribute(const PerfDataHeader *header, uint64_t id) {
        uint64_t number = id_map_get_number(&header->attribute_by_id, id);

        /* The records that perf makes up have the id 0. */
        if (number == 0 && (header->attributes.count == 1 || (header->attributes.count > 0 && id == 0)))
                number = 1;
        return number > 0 ? &header->attributes.items[number - 1] : NULL;
}

bool perf_header_has_private_data(const PerfDataHeader *header) {
        ARRAY_FOREACH(attribute, &header->attributes)
                if (attribute->kernel.sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER |
                                                     PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_RAW))
                        return true;
        return header->attributes.count == 0;
}

PerfBuildId perf_build_id_of(Bytes bytes) {
        PerfBuildId id = { 0 };

        for (size_t i = 0; i < MIN(bytes.size, PERF_BUILD_ID_BYTES); i++)
                (void) snprintf(id.text + 2 * i, 3, "%02x", bytes.data[i]);
        return id.text[strspn(id.text, "0")] ? id : (PerfBuildId){ 0 };
}

bool perf_build_id_matches(const PerfBuildId *recorded, const char *actual) {
        size_t digits = strnlen(actual, sizeof recorded->text - 1);

        return digits > 0 && strncmp(recorded->text, actual, digits) == 0 &&
               !recorded->text[digits + strspn(recorded->text + digits, "0")];
}

PerfBuildId perf_header_find_build(const PerfDataHeader *header, const char *path) {
        uint32_t index;
        return interner_find(&header->build_paths, path, strlen(path), &index) ? header->builds.items[index]
                                                                               : (PerfBuildId){ 0 };
}

uint64_t perf_header_count_files(const PerfDataHeader *header, const char *path) {
        uint32_t index;
        return interner_find(&header->build_paths, path, strlen(path), &index)
                       ? id_map_get_number(&header->listed_files, index)
                       : 0;
}

static int add_build(PerfDataHeader *header, uint16_t misc, Cursor body) {
        cursor_skip(&body, sizeof(uint32_t));
        Bytes bytes = cursor_bytes(&body, PERF_BUILD_ID_BYTES);
        uint8_t size = (uint8_t) cursor_u32(&body);
        const char *path = cursor_string(&body);
        if (body.failed)
                return -EBADMSG;

        uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
        if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
                return 0;
        /* If perf has found the kernel's image, it gives that path. */
        if (mode == PERF_RECORD_MISC_KERNEL && strstr(path, "vmlinux"))
                path = PERF_KERNEL_PATH;

        PerfBuildId id = perf_build_id_of(misc & BUILD_ID_HAS_SIZE ? scan_before(bytes, size) : bytes);
        uint32_t index;
        int r = interner_put(&header->build_paths, path, strlen(path), &index);
        if (r < 0 || (r > 0 && ARRAY_APPEND(&header->builds, id) < 0))
                return -ENOMEM;
        if (!streq(header->builds.items[index].text, id.text))
                header->builds.items[index] = (PerfBuildId){ 0 };
        return id_map_put_number(&header->listed_files, index,
                                 id_map_get_number(&header->listed_files, index) + 1);
}

static int add_builds(PerfDataHeader *header, Cursor *content) {
        while (cursor_remaining(content) > 0) {
                struct perf_event_header record;
                cursor_copy(content, &record, sizeof record);
                int r = add_build(header, record.misc, cursor_split(content, record.size - sizeof record));
                if (r < 0)
                        return r;
        }
        return 0;
}

/* Its length counts the NULs that pad it. */
static void read_string(Cursor *content, char *text, size_t size) {
        Bytes bytes = cursor_bytes(content, cursor_u32(content));
        (void) snprintf(text, size, "%.*s", (int) MIN(bytes.size, size), bytes.data);
}

static void read_event_names(PerfDataHeader *header, Cursor *content) {
        uint32_t count = cursor_u32(content), attribute_bytes = cursor_u32(content);

        FOREACH_ARRAY(attribute, header->attributes.items, MIN(count, header->attributes.count)) {
                cursor_skip(content, attribute_bytes);
                uint64_t id_count = cursor_u32(content);
                read_string(content, attribute->name, sizeof attribute->name);
                cursor_skip(content, id_count * sizeof(uint64_t));
                if (!attribute->name[0])
                        name_by_number(attribute);
        }
}

static void read_architecture(PerfDataHeader *header, Cursor *content) {
        char name[16];

        read_string(content, name, sizeof name);
        header->has_architecture = true;
        header->architecture = streq(name, "x86_64")    ? ARCHITECTURE_X86_64
                               : streq(name, "aarch64") ? ARCHITECTURE_AARCH64
                                                        : ARCHITECTURE_OTHER;
}

/* Without times, perf writes all ones. */
static void read_sample_times(PerfDataHeader *header, Cursor *content) {
        cursor_skip(content, sizeof(uint64_t));

        uint64_t last_ns = cursor_u64(content);
        header->last_sample_ns = last_ns < PERF_MAX_TIME_NS ? (int64_t) last_ns : 0;
}

static void read_clock(PerfDataHeader *header, Cursor *content) {
        if (cursor_u32(content) != CLOCK_VERSION)
                return;
        cursor_skip(content, sizeof(uint32_t));

        uint64_t wall_ns = cursor_u64(content), own_ns = cursor_u64(content);
        if (wall_ns >= PERF_MAX_TIME_NS || own_ns >= PERF_MAX_TIME_NS)
                return cursor_fail(content);
        header->has_wall_clock = true;
        header->wall_offset_ns = (int64_t) wall_ns - (int64_t) own_ns;
}

int perf_header_add_feature(PerfDataHeader *header, uint64_t feature, Cursor content) {
        switch (feature) {
        case PERF_FEATURE_TRACING_DATA:
                buffer_clear(&header->tracing_data);
                buffer_append(&header->tracing_data, content.data, content.size);
                return buffer_status(&header->tracing_data);
        case PERF_FEATURE_BUILD_IDS:
                return add_builds(header, &content);
        case PERF_FEATURE_HOST:
                read_string(&content, header->host, sizeof header->host);
                break;
        case PERF_FEATURE_RELEASE:
                read_string(&content, header->release, sizeof header->release);
                break;
        case PERF_FEATURE_ARCHITECTURE:
                read_architecture(header, &content);
                break;
        case PERF_FEATURE_CPU_COUNT:
                header->cpu_count = cursor_u32(&content) % MAX_CPUS;
                break;
        case PERF_FEATURE_EVENT_NAMES:
                read_event_names(header, &content);
                break;
        case PERF_FEATURE_SAMPLE_TIMES:
                read_sample_times(header, &content);
                break;
        case PERF_FEATURE_CLOCK:
                read_clock(header, &content);
                break;
        default:
                return 0;
        }
        return content.failed ? -EBADMSG : 0;
}

static int add_piped_attribute(PerfDataHeader *header, Cursor body) {
        Cursor ahead = body;
        cursor_skip(&ahead, offsetof(struct perf_event_attr, size));

        Bytes attribute = cursor_bytes(&body, cursor_u32(&ahead));
        return perf_header_add_attribute(header, attribute, body);
}

static int update_event(PerfDataHeader *header, Cursor body) {
        uint64_t what = cursor_u64(&body),
                 number = id_map_get_number(&header->attribute_by_id, cursor_u64(&body));

        if (what == UPDATE_OF_NAME && number > 0) {
                PerfAttribute *attribute = &header->attributes.items[number - 1];
                (void) snprintf(attribute->name, sizeof attribute->name, "%s", cursor_string(&body));
        }
        return body.failed ? -EBADMSG : 0;
}

int perf_header_add_record(PerfDataHeader *header, struct perf_event_header record, Cursor body) {
        switch (record.type) {
        case PERF_TOOL_ATTR:
                return add_piped_attribute(header, body);
        case PERF_TOOL_BUILD_ID:
                return add_build(header, record.misc, body);
        case PERF_TOOL_EVENT_UPDATE:
                return update_event(header, body);
        case PERF_TOOL_FEATURE: {
                uint64_t feature = cursor_u64(&body);
                return cursor_remaining(&body) > 0 ? perf_header_add_feature(header, feature, body) : 0;
        }
        default:
                return 0;
        }
}
