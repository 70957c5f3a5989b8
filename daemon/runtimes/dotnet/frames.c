#include "daemon/runtimes/dotnet/frames.h"

#include <fcntl.h>

#include "common/base/hash.h"
#include "daemon/symbols/file-window.h"

#define PATIENCE_NS (500 * NS_PER_MS)
/* Larger reads would make the process map pages that it never touched. */
#define PAGE_BYTES (4 * KIB)
#define MAX_UNREAD_METHODS 131072
/* A real method is seldom a hundredth of this, and a real app's code seldom a tenth of the next. */
#define MAX_METHOD_BYTES (4 * MIB)
#define MAX_BYTES_AT_ONCE (256 * MIB)
#define MAX_FUNCLETS 1024
/* What reading a function may cost beside its code. */
#define FUNCTION_COST_BYTES KIB
#define RECENT_BITS 11

/* The word before a method's code points at its header. That begins with pointers to its debug, exception and
 * collector information; then come its id, a count, and its functions, funclets last. */
#define HEADER_ID_OFFSET 24
#define HEADER_FIXED_BYTES 36

typedef struct Memory {
        FileWindow code, headers;
        ManagedRows rows;
        uint64_t spent_bytes;
} Memory;

typedef struct FramesJob {
        Job job;
        RuntimeSource *source;
        DotnetFrames *frames;
        Target target;
        CompiledMethods methods;
        Buffer batch;
} FramesJob;

void dotnet_frames_deinit(DotnetFrames *frames) {
        code_map_clear(&frames->rows);
        ARRAY_DEINIT(&frames->unread);
        free(TAKE_PTR(frames->recent));
}

void dotnet_frames_add(DotnetFrames *frames, const CompiledMethod *method) {
        if (frames->unread.count >= MAX_UNREAD_METHODS || ARRAY_APPEND(&frames->unread, *method) < 0)
                frames->is_incomplete = true;
}

static void memory_deinit(Memory *memory) {
        file_window_deinit(&memory->code);
        file_window_deinit(&memory->headers);
        ARRAY_DEINIT(&memory->rows);
}

/* Empty unless the header is this method's: its memory may have gone to another one. */
static Cursor read_functions(Memory *memory, const CompiledMethod *method) {
        Cursor pointer =
                file_window_read(&memory->code, method->code.start - sizeof(uint64_t), sizeof(uint64_t));
        uint64_t address = cursor_u64(&pointer);
        Cursor header = file_window_read(&memory->headers, address, HEADER_FIXED_BYTES);

        cursor_seek(&header, HEADER_ID_OFFSET);
        uint64_t id = cursor_u64(&header);
        uint32_t count = cursor_u32(&header);
        if (header.failed || id != method->id || count > MAX_FUNCLETS)
                return cursor_make(NULL, 0, 0);
        return file_window_read(&memory->headers, address + HEADER_FIXED_BYTES,
                                count * sizeof(RuntimeFunction));
}

static void read_rows(Memory *memory, const CompiledMethod *method) {
        Cursor functions = read_functions(memory, method), first = functions;
        uint64_t base = method->code.start - cursor_u32(&first), reached = 0;

        while (cursor_remaining(&functions) >= sizeof(RuntimeFunction)) {
                RuntimeFunction function;
                uint8_t info[MANAGED_MAX_INFO_BYTES];
                cursor_copy(&functions, &function, sizeof function);
                uint64_t offset = base + function.start - method->code.start,
                         size = function.end - function.start;
                if (offset < reached || offset >= method->code.size || size == 0 ||
                    size > method->code.size - offset ||
                    (memory->spent_bytes += size + FUNCTION_COST_BYTES) > MAX_BYTES_AT_ONCE)
                        return;
                reached = offset + size;

                Cursor stored = file_window_read(&memory->code, base + function.info, sizeof info);
                memcpy(info, stored.data, stored.size);
                Cursor code = file_window_read(&memory->code, base + function.start, size);
                if (code.size < size ||
                    managed_rows_add(&memory->rows, cursor_make(info, stored.size, 0),
                                     (Bytes){ code.data, code.size }, (uint32_t) offset) < 0)
                        return;
        }
}

void dotnet_frames_pack(int memory_fd, const CompiledMethods *methods, Buffer *batch) {
        const FileWindow window = { .fd = memory_fd, .block_bytes = PAGE_BYTES };
        _cleanup_(memory_deinit) Memory memory = { .code = window, .headers = window };

        ARRAY_FOREACH(method, methods) {
                Code code = method->code;
                memory.rows.count = 0;
                if (code.size <= MAX_METHOD_BYTES && memory.spent_bytes <= MAX_BYTES_AT_ONCE &&
                    batch->size < MAX_CODE_MAP_BYTES)
                        read_rows(&memory, method);

                size_t size = memory.rows.count * sizeof(ManagedRow);
                code.has_data = true;
                code_pack(batch, &code,
                          (Bytes){ (void *) memory.rows.items, size <= MAX_CODE_DATA_BYTES ? size : 0 });
        }
}

static int compare_starts(const void *a, const void *b) {
        const CompiledMethod *x = a, *y = b;
        return CMP(x->code.start, y->code.start) ?: CMP(x->code.since_ns, y->code.since_ns);
}

static void run(Job *job) {
        FramesJob *work = (FramesJob *) job;
        _cleanup_close_ int fd = -1;

#if defined(__x86_64__)
        /* The descriptor is tied to the process that had the id when it was opened. */
        fd = open(proc_path(procfs_living_thread(work->target.pid, work->target.tid), "mem").text,
                  O_RDONLY | O_CLOEXEC);
        if (target_refresh(&work->target) < 0)
                closep(&fd);
#endif
        ARRAY_SORT(&work->methods, compare_starts);
        dotnet_frames_pack(fd, &work->methods, &work->batch);
}

static void finish(Job *job) {
        FramesJob *work = (FramesJob *) job;
        DotnetFrames *frames = work->frames;
        Cursor rest = cursor_make(work->batch.data, work->batch.size, 0);
        Code code;

        for (Bytes rows; code_unpack(&rest, &code, &rows);)
                code_map_add(&frames->rows, &code, rows);
        frames->is_incomplete |= work->batch.failed;
        frames->deadline_ns = 0;
        if (!work->source->detached)
                dotnet_frames_read(frames, work->source);

        source_unref(work->source);
        ARRAY_DEINIT(&work->methods);
        buffer_deinit(&work->batch);
        free(work);
}

void dotnet_frames_read(DotnetFrames *frames, RuntimeSource *source) {
        FramesJob *work = frames->unread.count > 0 && frames->deadline_ns == 0 ? malloc(sizeof *work) : NULL;
        if (!work)
                return;

        *work = (FramesJob){ .job = { .run = run, .finish = finish, .lane = source_lane(source) },
                             .source = source_ref(source),
                             .frames = frames,
                             .target = source->target,
                             .methods = TAKE_STRUCT(frames->unread) };
        frames->deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
        workers_submit(source->host->workers, &work->job);
}

static ManagedRow row_at(const JitSymbol *method, uint64_t address) {
        Cursor rows = cursor_make(method->name, method->name_size, 0);
        ManagedRow row = { 0 }, next;

        while (cursor_remaining(&rows) > 0) {
                cursor_copy(&rows, &next, sizeof next);
                if (next.offset > address - method->start)
                        break;
                row = next;
        }
        return row;
}

/* Samples pass the same calls again and again. NULL while code still comes or goes after that time. */
static RecentRow *recent_slot(DotnetFrames *frames, uint64_t address, int64_t time_ns) {
        if (time_ns < frames->rows.retired_until_ns || frames->rows.living.count == 0)
                return NULL;
        if (TAKE_GENERIC(frames->recent_version, frames->rows.retired_count) != frames->rows.retired_count)
                free(TAKE_PTR(frames->recent));
        if (!frames->recent)
                frames->recent = calloc((size_t) 1 << RECENT_BITS, sizeof *frames->recent);
        return frames->recent ? &frames->recent[hash_u64(address, 0) >> (64 - RECENT_BITS)] : NULL;
}

int dotnet_frames_find(DotnetFrames *frames, uint64_t address, int64_t time_ns, FrameRule *ret) {
        RecentRow *recent = recent_slot(frames, address, time_ns);
        if (recent && recent->address == address)
                return managed_row_to_rule(recent->row, ret) ? 0 : -ENODATA;

        JitSymbol method;
        if (!code_map_find(&frames->rows, address, time_ns, &method)) {
                bool knows_all = frames->unread.count == 0 && frames->deadline_ns == 0 &&
                                 !frames->is_incomplete && !frames->rows.overflowed;
                return knows_all ? -ENOENT : -ENODATA;
        }

        ManagedRow row = row_at(&method, address);
        if (recent)
                *recent = (RecentRow){ .address = address, .row = row };
        return managed_row_to_rule(row, ret) ? 0 : -ENODATA;
}
