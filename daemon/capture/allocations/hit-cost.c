#include "daemon/capture/allocations/hit-cost.h"

#include <dlfcn.h>

#include "common/base/clock.h"
#include "daemon/capture/allocations/probe-links.h"

#define ROUNDS 9
#define CALLS_IN_ROUND 32

static int compare_times(const void *a, const void *b) {
        return CMP(*(const int64_t *) a, *(const int64_t *) b);
}

static int64_t time_a_call(void (*release)(void *block)) {
        int64_t times_ns[ROUNDS];

        FOREACH_ARRAY(time_ns, times_ns, ROUNDS) {
                int64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
                for (int call = 0; call < CALLS_IN_ROUND; call++)
                        release(NULL);
                *time_ns = clock_now_ns(CLOCK_MONOTONIC) - start_ns;
        }
        qsort(times_ns, ROUNDS, sizeof *times_ns, compare_times);
        return times_ns[ROUNDS / 2] / CALLS_IN_ROUND;
}

int hit_cost_measure(int attach_type, int program_fd, AllocatorCache *cache, int64_t *ret_ns) {
        _cleanup_(process_files_deinit) ProcessFiles files = { 0 };
        uint32_t pid = (uint32_t) getpid();
        /* By this name, a sanitizer does not stand in for it. */
        void *address = dlsym(RTLD_DEFAULT, "__libc_free") ?: dlsym(RTLD_DEFAULT, "free");
        void (*release)(void *block);

        memcpy((void *) &release, (const void *) &address, sizeof release);
        int r = process_files_read(pid, cache, &files);
        if (r < 0)
                return r;

        ARRAY_FOREACH(allocator, &files.allocators) {
                if ((uintptr_t) address < allocator->start || (uintptr_t) address >= allocator->end)
                        continue;

                _cleanup_close_ int fd = mapped_allocator_open(pid, allocator);
                ProbeLink link;
                allocator->file.site_count = 1; /* free comes first */
                r = fd < 0 ? fd
                           : probe_link_open(&(ProbeRequest){ .attach_type = attach_type,
                                                              .program_fd = program_fd,
                                                              .file_fd = fd,
                                                              .pid = pid,
                                                              .file = &allocator->file },
                                             0, &link);
                if (r != 0)
                        return r;
                *ret_ns = time_a_call(release);
                close(link.fd);
                return 0;
        }
        return -EOPNOTSUPP;
}
