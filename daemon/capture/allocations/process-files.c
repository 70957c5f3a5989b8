#include "daemon/capture/allocations/process-files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/base/procfs.h"

/* Some 3 KiB each. */
#define MAX_CACHED_FILES 512
#define MAX_ALLOCATORS 8

void allocator_cache_deinit(AllocatorCache *cache) {
        ID_MAP_FOREACH(entry, &cache->by_inode)
                free(entry->pointer);
        id_map_deinit(&cache->by_inode);
        *cache = (AllocatorCache){ 0 };
}

/* Through the mapping, so it is the right file in any container, and after it was deleted. */
static int find_file(uint32_t pid, uint64_t start, uint64_t end, FileIdentity *ret_identity) {
        struct stat status;
        _cleanup_close_ int fd =
                open(proc_path(pid, "map_files/%" PRIx64 "-%" PRIx64, start, end).text, O_PATH | O_CLOEXEC);
        if (fd < 0 || fstat(fd, &status) < 0)
                return negative_errno();
        if (!S_ISREG(status.st_mode))
                return -ENOENT;

        *ret_identity = (FileIdentity){ .device = status.st_dev,
                                        .inode = status.st_ino,
                                        .size_bytes = (uint64_t) status.st_size,
                                        .modified_ns = (uint64_t) status.st_mtim.tv_sec * NS_PER_SEC +
                                                       (uint64_t) status.st_mtim.tv_nsec };
        return TAKE_FD(fd);
}

static int reopen(int path_fd) {
        char path[32];

        (void) snprintf(path, sizeof path, "/proc/self/fd/%d", path_fd);
        int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        return fd < 0 ? negative_errno() : fd;
}

int mapped_allocator_open(uint32_t pid, const MappedAllocator *allocator) {
        FileIdentity identity = { 0 };
        _cleanup_close_ int path_fd = find_file(pid, allocator->start, allocator->end, &identity);
        if (path_fd < 0)
                return path_fd;
        return file_identity_equals(identity, allocator->identity) ? reopen(path_fd) : -ENOENT;
}

static int read_through_cache(AllocatorCache *cache, int path_fd, MappedAllocator *mapped) {
        uint64_t key = mapped->identity.inode ^ (mapped->identity.device << 40);
        const MappedAllocator *known = id_map_get(&cache->by_inode, key);
        if (known && file_identity_equals(known->identity, mapped->identity)) {
                mapped->file = known->file;
                return 0;
        }

        _cleanup_close_ int fd = reopen(path_fd);
        int r = fd < 0 ? fd : allocator_file_read(fd, &mapped->file);
        if (r < 0)
                return r;

        free(id_map_remove(&cache->by_inode, key));
        if (cache->by_inode.count >= MAX_CACHED_FILES)
                allocator_cache_deinit(cache);
        _cleanup_free_ MappedAllocator *copy = malloc(sizeof *copy);
        if (!copy || id_map_put(&cache->by_inode, key, copy) < 0)
                return -ENOMEM;
        *TAKE_PTR(copy) = *mapped;
        return 0;
}

static int add_mapping(uint32_t pid, const MappingReport *report, AllocatorCache *cache,
                       ProcessFiles *files) {
        MappedAllocator mapped = { .start = report->start, .end = report->end };
        _cleanup_close_ int path_fd = find_file(pid, report->start, report->end, &mapped.identity);
        if (path_fd < 0)
                return path_fd == -ENOENT ? 0 : path_fd;

        ARRAY_FOREACH(other, &files->allocators)
                if (file_identity_equals(other->identity, mapped.identity))
                        return 0;
        int r = read_through_cache(cache, path_fd, &mapped);
        if (r < 0)
                return r;

        files->traits |= mapped.file.traits;
        if (mapped.file.site_count == 0)
                return 0;
        return files->allocators.count < MAX_ALLOCATORS ? ARRAY_APPEND(&files->allocators, mapped) : -E2BIG;
}

int process_files_read(uint32_t pid, AllocatorCache *cache, ProcessFiles *ret) {
        _cleanup_(process_files_deinit) ProcessFiles files = { 0 };
        _cleanup_(fclosep) FILE *maps = fopen(proc_path(pid, "maps").text, "re");
        if (!maps)
                return errno == ENOENT ? -ESRCH : negative_errno();

        _cleanup_free_ char *line = NULL;
        size_t capacity = 0;
        while (!(files.traits & TRAIT_DOTNET) && getline(&line, &capacity, maps) > 0) {
                MappingReport report;
                int r = procfs_parse_mapping(line, &report) && report.inode != 0
                                ? add_mapping(pid, &report, cache, &files)
                                : 0;
                if (r < 0)
                        return r;
        }
        *ret = TAKE_STRUCT(files);
        return 0;
}
