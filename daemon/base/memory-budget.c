#include "daemon/base/memory-budget.h"

#include <assert.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/base/cpus.h"
#include "daemon/base/procfs.h"

#define AUTO_MIN_BYTES (256 * MIB)
/* With every source on, a CPU's smallest buffers take 2.5 MiB. */
#define AUTO_BYTES_PER_CPU (8 * MIB)
/* The kernel's symbols, twice while they are read again; the compressor; threads and clients. */
#define FIXED_BYTES (16 * MIB)
/* The C library and a small program can be named in this. */
#define MIN_SHARED_BYTES (6 * MIB)
#define POOL_PERCENT 64
/* Neither use of the pool can starve the other. */
#define MAX_POOL_USE_PERCENT 75

#define NOTE_LASTS_NS (600 * NS_PER_SEC)
#define TRIM_INTERVAL_NS (10 * NS_PER_SEC)
/* A table gets pages of its own, which go back to the kernel with it. */
#define OWN_PAGES_FROM_BYTES (256 * KIB)
/* More than a second's records take, or their pages would be faulted in anew each second. */
#define KEPT_FREE_BYTES (4 * MIB)

static const struct {
        unsigned percent;
        const char *shortage;
} uses[MEMORY_USE_COUNT] = {
        [MEMORY_BINARIES] = { POOL_PERCENT,
                              "the tables of some programs do not fit MaxMemory, so their frames have no "
                              "names. Raise MaxMemory, or name them at export with --symbols." },
        [MEMORY_CODE_NAMES] = { POOL_PERCENT,
                                "the names of generated code do not fit MaxMemory, so the oldest were "
                                "dropped. Raise MaxMemory." },
        [MEMORY_PENDING_RECORDS] = { 16,
                                     "the samples that waited for names did not fit MaxMemory, so some went "
                                     "on without. Raise MaxMemory, or lower Frequency." },
        [MEMORY_PROCESSES] = { 8, "the processes' mappings do not fit MaxMemory, so some are read again and "
                                  "again, and may lack names. Raise MaxMemory." },
        [MEMORY_CHUNK] = { 12 },
};

struct MemoryBudget {
        atomic_size_t shared_bytes;
        atomic_size_t used_bytes[MEMORY_USE_COUNT];
        int64_t noted_until_ns[MEMORY_USE_COUNT];
        int64_t trimmed_ns;
};

size_t memory_max_bytes(uint64_t setting_bytes) {
        if (setting_bytes != SIZE_AUTO)
                return setting_bytes;

        CpuList cpus = { 0 };
        (void) cpus_list_online(&cpus);
        free(cpus.items);
        return MAX(AUTO_MIN_BYTES, cpus.count * AUTO_BYTES_PER_CPU);
}

size_t memory_ring_bytes(size_t max_bytes, size_t count, size_t least_bytes, size_t wanted_bytes) {
        size_t size = least_bytes;

        while (size < wanted_bytes && 2 * size * count <= memory_source_bytes(max_bytes))
                size *= 2;
        return size;
}

void memory_prepare_allocator(void) {
        /* Each further arena would keep the peak of the workers that used it. */
        (void) mallopt(M_ARENA_MAX, 1);
        (void) mallopt(M_MMAP_THRESHOLD, OWN_PAGES_FROM_BYTES);
        (void) mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);
        /* Where a sanitizer has replaced malloc(), the first trim sets up glibc's heap, and two at once
         * crash. */
        memory_give_back();
}

void memory_give_back(void) {
        (void) malloc_trim(0);
}

/* The kernel's rings are mapped too, so the whole resident size would count them twice. */
size_t memory_resident_bytes(pid_t pid) {
        static const char key[] = "\nRssAnon:";
        _cleanup_free_ char *status = NULL;
        const char *line =
                read_text_file(AT_FDCWD, proc_path((uint32_t) pid, "status").text, MIB, &status) < 0
                        ? NULL
                        : strstr(status, key);

        return line ? strtoul(line + strlen(key), NULL, 10) * KIB : 0;
}

int memory_budget_new(MemoryBudget **ret) {
        MemoryBudget *budget = calloc(1, sizeof *budget);
        if (!budget)
                return -ENOMEM;

        budget->shared_bytes = MIN_SHARED_BYTES;
        *ret = budget;
        return 0;
}

void memory_budget_free(MemoryBudget *budget) {
        free(budget);
}

int memory_budget_plan(MemoryBudget *budget, size_t max_bytes, size_t reserved_bytes, Error *error) {
        if (max_bytes < reserved_bytes + FIXED_BYTES + MIN_SHARED_BYTES)
                return error_set(error, -ERANGE,
                                 "MaxMemory is %zuM, which is too small to record with these settings: their "
                                 "buffers take %zuM on this host, and the daemon needs %zuM more. Raise "
                                 "MaxMemory, or set it to auto.",
                                 max_bytes / MIB, (reserved_bytes + MIB - 1) / MIB,
                                 (FIXED_BYTES + MIN_SHARED_BYTES) / MIB);

        size_t shared_bytes = max_bytes - reserved_bytes - FIXED_BYTES;
        if (shared_bytes > budget->shared_bytes)
                memset(budget->noted_until_ns, 0, sizeof budget->noted_until_ns);
        budget->shared_bytes = shared_bytes;
        return 0;
}

size_t memory_budget_limit(const MemoryBudget *budget, MemoryUse use) {
        size_t part_bytes = budget->shared_bytes / 100 * uses[use].percent;
        if (use != MEMORY_BINARIES && use != MEMORY_CODE_NAMES)
                return part_bytes;

        size_t most_bytes = part_bytes / 100 * MAX_POOL_USE_PERCENT;
        size_t other_bytes = budget->used_bytes[use == MEMORY_BINARIES ? MEMORY_CODE_NAMES : MEMORY_BINARIES];
        return MIN(most_bytes, part_bytes - MIN(other_bytes, most_bytes));
}

size_t memory_budget_used(const MemoryBudget *budget, MemoryUse use) {
        return budget->used_bytes[use];
}

size_t memory_budget_spare(const MemoryBudget *budget) {
        size_t pool_bytes = budget->shared_bytes / 100 * POOL_PERCENT;
        size_t used_bytes = budget->used_bytes[MEMORY_BINARIES] + budget->used_bytes[MEMORY_CODE_NAMES];

        return pool_bytes - MIN(used_bytes, pool_bytes);
}

void memory_budget_charge(MemoryBudget *budget, MemoryUse use, ssize_t bytes) {
        assert(use == MEMORY_BINARIES || use == MEMORY_CODE_NAMES);

        budget->used_bytes[use] += (size_t) bytes;
}

bool memory_budget_take(MemoryBudget *budget, MemoryUse use, size_t bytes) {
        size_t limit = memory_budget_limit(budget, use), used = budget->used_bytes[use];

        while (bytes <= limit && used <= limit - bytes)
                if (atomic_compare_exchange_weak(&budget->used_bytes[use], &used, used + bytes))
                        return true;
        return false;
}

void memory_budget_report_shortage(MemoryBudget *budget, MemoryUse use) {
        assert(uses[use].shortage);

        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        if (budget->noted_until_ns[use] <= now_ns)
                log_warning("%s", uses[use].shortage);
        budget->noted_until_ns[use] = now_ns + NOTE_LASTS_NS;
}

const char *memory_budget_note(const MemoryBudget *budget) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        for (MemoryUse use = 0; use < MEMORY_USE_COUNT; use++)
                if (budget->noted_until_ns[use] > now_ns)
                        return uses[use].shortage;
        return NULL;
}

void memory_budget_tend(MemoryBudget *budget) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        if (now_ns - budget->trimmed_ns >= TRIM_INTERVAL_NS) {
                budget->trimmed_ns = now_ns;
                memory_give_back();
        }
}
