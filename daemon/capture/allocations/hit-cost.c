#include "daemon/capture/allocations/hit-cost.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include "bpf/allocator-calls.h"
#include "common/base/clock.h"
#include "daemon/capture/allocations/probe-links.h"

#define ROUNDS 9
#define CALLS_IN_ROUND 32
#define TIMED_SITES 2
/* For a process in scope the programs do more than for the daemon, which they ignore. */
#define MARGIN_PERCENT 20

static int compare_times(const void *a, const void *b) {
        return CMP(*(const int64_t *) a, *(const int64_t *) b);
}

/* Gives a block to be freed. A request that fails would make glibc open another arena. */
static void *call(const ProbeSite *site, void *function) {
        switch (probe_site_cookie(site) & CALL_KIND_MASK) {
        case CALL_FREE:
                ((void (*)(void *)) function)(NULL);
                return NULL;
        case CALL_MALLOC:
                return ((void *(*) (size_t)) function)(1);
        default:
                return ((void *(*) (size_t, size_t)) function)(1, 1);
        }
}

/* The median passes over rounds in which the thread was preempted. */
static int64_t time_a_call(const ProbeSite *site, void *function, void (*release)(void *block)) {
        int64_t times_ns[ROUNDS];
        void *blocks[CALLS_IN_ROUND];

        FOREACH_ARRAY(time_ns, times_ns, ROUNDS) {
                int64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
                FOREACH_ARRAY(block, blocks, CALLS_IN_ROUND)
                        *block = call(site, function);
                *time_ns = clock_now_ns(CLOCK_MONOTONIC) - start_ns;
                FOREACH_ARRAY(block, blocks, CALLS_IN_ROUND)
                        if (*block)
                                release(*block);
        }
        qsort(times_ns, ROUNDS, sizeof *times_ns, compare_times);
        return times_ns[ROUNDS / 2] * (100 + MARGIN_PERCENT) / 100 / CALLS_IN_ROUND;
}

/* Keeps free, which comes first, and one whose instruction is of the other sort; or else malloc. */
static void choose_sites(AllocatorFile *file) {
        FOREACH_ARRAY(site, file->sites, file->site_count) {
                uint64_t kind = probe_site_cookie(site) & CALL_KIND_MASK;
                if (site->place.is_emulated != file->sites[0].place.is_emulated &&
                    (kind == CALL_MALLOC || kind == CALL_CALLOC || kind == CALL_MEMALIGN)) {
                        file->sites[1] = *site;
                        break;
                }
        }
        file->site_count = TIMED_SITES;
}

static int time_sites(const ProbeRequest *request, void *library, HitCosts *ret) {
        _cleanup_(probe_links_close) ProbeLinks links = { 0 };
        HitCosts costs = { 0 };

        if (ARRAY_RESERVE(&links, TIMED_SITES) < 0)
                return -ENOMEM;
        for (; links.count < probe_links_count(request); links.count++) {
                int r = probe_link_open(request, links.count, &links.items[links.count]);
                if (r < 0)
                        return r;
        }
        FOREACH_ARRAY(site, request->file->sites, TIMED_SITES) {
                void *function = dlsym(library, probe_site_name(site));
                if (!function)
                        return -EOPNOTSUPP;

                int64_t cost_ns = time_a_call(site, function, (void (*)(void *)) dlsym(library, "free"));
                costs.stepped_ns = MAX(costs.stepped_ns, cost_ns);
                costs.plain_ns = site->place.is_emulated ? cost_ns : costs.plain_ns;
        }
        *ret = (HitCosts){ .stepped_ns = costs.stepped_ns, .plain_ns = costs.plain_ns ?: costs.stepped_ns };
        return 0;
}

int hit_cost_measure(int attach_type, int program_fd, AllocatorCache *cache, HitCosts *ret) {
        _cleanup_(process_files_deinit) ProcessFiles files = { 0 };
        /* Asked by name, it gives its own functions, and not those of a sanitizer or a preloaded allocator.
         */
        void *library = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
        uintptr_t address = library ? (uintptr_t) dlsym(library, "free") : 0;
        uint32_t pid = (uint32_t) getpid();

        int r = process_files_read(pid, cache, &files);
        if (r < 0)
                return r;

        ARRAY_FOREACH(allocator, &files.allocators) {
                if (address < allocator->start || address >= allocator->end ||
                    allocator->file.site_count < TIMED_SITES)
                        continue;

                _cleanup_close_ int fd = mapped_allocator_open(pid, allocator);
                if (fd < 0)
                        return fd;
                choose_sites(&allocator->file);
                return time_sites(&(ProbeRequest){ .attach_type = attach_type,
                                                   .program_fd = program_fd,
                                                   .file_fd = fd,
                                                   .pid = pid,
                                                   .file = &allocator->file },
                                  library, ret);
        }
        return -EOPNOTSUPP;
}
