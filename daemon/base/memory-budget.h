/* Shares MaxMemory out. The kernel's buffers come first, then the daemon's fixed needs, and each table that
 * can grow gets a part of the rest. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

/* In place of a size: one that suits the host. */
#define SIZE_AUTO UINT64_MAX

typedef struct MemoryBudget MemoryBudget;

#define MIN_MAX_MEMORY_BYTES (32 * MIB)

typedef enum MemoryUse {
        /* These two draw on one pool, and either may take most of it. */
        MEMORY_BINARIES,
        MEMORY_CODE_NAMES,
        MEMORY_PENDING_RECORDS,
        MEMORY_PROCESSES,
        MEMORY_CHUNK,
        MEMORY_USE_COUNT,
} MemoryUse;

/* What the setting, which may be SIZE_AUTO, comes to on this host. */
size_t memory_max_bytes(uint64_t setting_bytes);

/* The most for the rings of one source of records, or for the stacks of open waits. */
static inline size_t memory_source_bytes(size_t max_bytes) {
        return max_bytes / 8;
}

/* For the streams that wait in the relay. The most is minutes of a busy compiler's events. */
static inline size_t memory_relay_bytes(size_t max_bytes) {
        return MIN(max_bytes / 16, (size_t) (16 * MIB));
}

/* Doubles `least_bytes` until it reaches `wanted_bytes`, or `count` such rings would no longer fit that. */
size_t memory_ring_bytes(size_t max_bytes, size_t count, size_t least_bytes, size_t wanted_bytes);

/* Has the allocator give memory back to the kernel. To be called before any thread starts. */
void memory_prepare_allocator(void);
void memory_give_back(void);

/* A process's resident memory that no file backs; 0 if there is no such process. */
size_t memory_resident_bytes(pid_t pid);

int memory_budget_new(MemoryBudget **ret);
void memory_budget_free(MemoryBudget *budget);

/* `reserved_bytes` are the kernel's buffers, and what their readers hold. If they leave too little, this
 * fails and changes nothing. */
int memory_budget_plan(MemoryBudget *budget, size_t max_bytes, size_t reserved_bytes, Error *error);

/* These five are for any thread. Only the uses of the pool are charged. */
size_t memory_budget_limit(const MemoryBudget *budget, MemoryUse use);
size_t memory_budget_used(const MemoryBudget *budget, MemoryUse use);
/* What is free in the pool, for work that gives way as soon as names need the room. */
size_t memory_budget_spare(const MemoryBudget *budget);
void memory_budget_charge(MemoryBudget *budget, MemoryUse use, ssize_t bytes);
/* Charges only if that stays within the limit. */
bool memory_budget_take(MemoryBudget *budget, MemoryUse use, size_t bytes);

/* Says that names were given up for want of room. */
void memory_budget_report_shortage(MemoryBudget *budget, MemoryUse use);

/* What the user should know of recent shortages, or NULL. */
const char *memory_budget_note(const MemoryBudget *budget);

/* To be called about once a second: now and then, it gives freed memory back to the kernel. */
void memory_budget_tend(MemoryBudget *budget);
