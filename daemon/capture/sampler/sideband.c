#include "daemon/capture/sampler/sideband.h"

#include <sys/sysmacros.h>

/* About a thousand records, or a hundred process starts, on each CPU. */
#define RING_BYTES (128 * KIB)

int sideband_stream_new(const CpuList *cpus, PerfStream **ret) {
        /* A new file has to be opened while its process is still there. */
        const PerfStreamOptions options = { .ring_bytes = RING_BYTES,
                                            .max_record_bytes = SIDEBAND_MAX_RECORD_BYTES,
                                            .wake_at_once = true };
        return perf_stream_new(cpus, &options, ret);
}

int sideband_attach(PerfStream *stream, const PerfTarget *target) {
        const struct perf_event_attr attributes = {
                .type = PERF_TYPE_SOFTWARE,
                .config = PERF_COUNT_SW_DUMMY,
                .exclude_kernel = true,
                .mmap = true,
                .mmap2 = true,
                .comm = true,
                .comm_exec = true,
                .task = true,
        };
        return perf_stream_attach(stream, &attributes, target);
}

static CapturedRecord *decode_mapping(Cursor *body) {
        uint32_t pid = cursor_u32(body), tid = cursor_u32(body);
        MappingReport report = { .start = cursor_u64(body) };

        report.end = report.start + cursor_u64(body);
        report.file_offset = cursor_u64(body);
        uint32_t device_major = cursor_u32(body), device_minor = cursor_u32(body);
        report.device = makedev(device_major, device_minor);
        report.inode = cursor_u64(body);
        cursor_skip(body, sizeof(uint64_t) + 2 * sizeof(uint32_t)); /* generation, protection, flags */
        if (report.inode == 0) /* the kernel gives the address here, and /proc gives 0 */
                report.file_offset = 0;

        const char *path = cursor_string(body);
        CapturedRecord *record = record_new(RECORD_MAPPING, strlen(path) + 1);
        if (!record)
                return NULL;

        report.path = memcpy(record->data, path, strlen(path) + 1);
        record->pid = pid;
        record->tid = tid;
        record->mapping.report = report;
        return record;
}

static CapturedRecord *decode_name(Cursor *body, RecordKind kind) {
        CapturedRecord *record = record_new(kind, 0);
        if (record) {
                record->pid = cursor_u32(body);
                record->tid = cursor_u32(body);
                record->comm = comm_make(cursor_string(body), COMM_BYTES);
        }
        return record;
}

static CapturedRecord *decode_task(Cursor *body, RecordKind kind) {
        CapturedRecord *record = record_new(kind, 0);
        if (record) {
                record->pid = cursor_u32(body);
                record->fork.parent_pid = cursor_u32(body);
                record->tid = cursor_u32(body);
                record->fork.parent_tid = cursor_u32(body);
        }
        return record;
}

int sideband_decode(PerfRecord *perf, CapturedRecord **ret, uint64_t *ret_event_id) {
        _cleanup_(record_freep) CapturedRecord *record = NULL;
        Cursor *trailer = &perf->body;
        Cursor body = cursor_split(trailer, cursor_remaining(trailer) - PERF_STREAM_TRAILER_BYTES);

        *ret = NULL;
        switch (perf->header.type) {
        case PERF_RECORD_MMAP2:
                record = decode_mapping(&body);
                break;
        case PERF_RECORD_COMM:
                record = decode_name(&body, perf->header.misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC
                                                                                           : RECORD_RENAME);
                break;
        case PERF_RECORD_FORK:
                record = decode_task(&body, RECORD_FORK);
                break;
        case PERF_RECORD_EXIT:
                record = decode_task(&body, RECORD_EXIT);
                break;
        default:
                return 0;
        }
        if (!record)
                return -ENOMEM;

        cursor_skip(trailer, 2 * sizeof(uint32_t));
        record->time_ns = (int64_t) cursor_u64(trailer);
        *ret_event_id = cursor_u64(trailer);
        record->cpu = perf->cpu;
        if (!body.failed && record->pid > 0 && record->pid <= MAX_PID)
                *ret = TAKE_PTR(record);
        return 0;
}
