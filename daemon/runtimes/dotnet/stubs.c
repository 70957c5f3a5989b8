#include "daemon/runtimes/dotnet/stubs.h"

#include <fcntl.h>
#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/paths.h"
#include "daemon/runtimes/dotnet/methods.h"
#include "daemon/runtimes/dotnet/ready-to-run.h"

#define MAX_IMAGES 2048
#define PATIENCE_NS (500 * NS_PER_MS)

typedef struct StubsJob {
        Job job;
        RuntimeSource *source;
        DotnetStubs *stubs;
        uint32_t pid, tid;
        UnreadImage image;
        Buffer batch;
} StubsJob;

void dotnet_stubs_deinit(DotnetStubs *stubs) {
        ARRAY_FOREACH(image, &stubs->unread)
                free(image->path);
        ARRAY_DEINIT(&stubs->unread);
}

void dotnet_stubs_add_image(DotnetStubs *stubs, const LiveMapping *mapping) {
        if (stubs->unread.count >= MAX_IMAGES)
                return;

        UnreadImage image = { .mapping = { .start = mapping->start,
                                           .end = mapping->end,
                                           .file_offset = mapping->file_offset },
                              .path = strdup(mapping->source->path) };
        if (image.path && ARRAY_APPEND(&stubs->unread, image) < 0)
                free(image.path);
}

int dotnet_open_image(uint32_t pid, uint32_t tid, const LiveMapping *mapping) {
        ProcPath link = proc_path(procfs_living_thread(pid, tid), "map_files/%" PRIx64 "-%" PRIx64,
                                  mapping->start, mapping->end);
        _cleanup_close_ int path_fd = open(link.text, O_PATH | O_CLOEXEC);
        return path_fd < 0 ? negative_errno() : reopen_regular_file(path_fd);
}

static void run(Job *job) {
        StubsJob *work = (StubsJob *) job;
        const LiveMapping *mapping = &work->image.mapping;
        _cleanup_close_ int fd = dotnet_open_image(work->pid, work->tid, mapping);

        if (fd >= 0 && ready_to_run_read_stubs(fd, mapping, &work->batch) < 0)
                buffer_clear(&work->batch);
}

static void finish(Job *job) {
        StubsJob *work = (StubsJob *) job;
        Cursor rest = cursor_make(work->batch.data, work->batch.size, 0);
        SymbolName name = { .module = dotnet_assembly_of_path(work->image.path),
                            .return_type = bytes_of_text("stub"),
                            .tier = bytes_of_text(DOTNET_PRECOMPILED_TIER) };
        Code code;

        /* They date from before all else, so a name from the runtime stays. */
        while (code_unpack(&rest, &code, &name.function))
                code_map_add_method(&work->source->names, &code, &name);
        if (--work->stubs->job_count == 0)
                work->stubs->deadline_ns = 0;
        source_unref(work->source);
        buffer_deinit(&work->batch);
        free(work->image.path);
        free(work);
}

void dotnet_stubs_read_at(DotnetStubs *stubs, RuntimeSource *source, uint64_t address) {
        ARRAY_FOREACH(image, &stubs->unread) {
                StubsJob *work = address >= image->mapping.start && address < image->mapping.end
                                         ? malloc(sizeof *work)
                                         : NULL;
                if (!work)
                        continue;

                *work = (StubsJob){ .job = { .run = run, .finish = finish, .lane = source_lane(source) },
                                    .source = source_ref(source),
                                    .stubs = stubs,
                                    .pid = source->target.pid,
                                    .tid = source->target.tid,
                                    .image = *image };
                *image = stubs->unread.items[--stubs->unread.count];
                if (stubs->job_count++ == 0)
                        stubs->deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
                workers_submit(source->host->workers, &work->job);
                return;
        }
}
