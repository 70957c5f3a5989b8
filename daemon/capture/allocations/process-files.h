/* Finds the allocators that a process has mapped. Any call may hang on a file system or on the process, so
 * none is for the main thread. */
#pragma once

#include "common/base/array.h"
#include "common/base/id-map.h"
#include "daemon/capture/allocations/allocator-file.h"

typedef struct FileIdentity {
        uint64_t device, inode, size_bytes, modified_ns;
} FileIdentity;

static inline bool file_identity_equals(FileIdentity a, FileIdentity b) {
        return memcmp(&a, &b, sizeof a) == 0;
}

/* Each container's overlay gives other numbers to the one file of their image. */
static inline bool file_identity_may_equal(FileIdentity a, FileIdentity b) {
        return a.size_bytes == b.size_bytes && a.modified_ns == b.modified_ns;
}

/* Plain data. */
typedef struct MappedAllocator {
        FileIdentity identity;
        uint64_t start, end;
        AllocatorFile file;
} MappedAllocator;

typedef struct ProcessFiles {
        FileTraits traits; /* of all its files */
        ARRAY(MappedAllocator) allocators;
} ProcessFiles;

static inline void process_files_deinit(ProcessFiles *files) {
        ARRAY_DEINIT(&files->allocators);
}

/* What was read of each file, so that it is read once. A zeroed cache is empty. */
typedef struct AllocatorCache {
        IdMap by_inode;
} AllocatorCache;

void allocator_cache_deinit(AllocatorCache *cache);

int process_files_read(uint32_t pid, AllocatorCache *cache, ProcessFiles *ret);

/* Returns a descriptor; -ENOENT if the process no longer maps the file there. */
int mapped_allocator_open(uint32_t pid, const MappedAllocator *allocator);
