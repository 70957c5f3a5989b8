/* Names for kernel addresses. They are read on a worker when a sample first needs them. */
#pragma once

#include "daemon/symbols/kallsyms.h"
#include "daemon/workers.h"

typedef struct KernelSymbols KernelSymbols;

/* Valid until the workers next finish a job. */
typedef struct KernelName {
        KernelRange range;
        uint64_t start, end;
        const char *function; /* or NULL */
} KernelName;

/* Free it after the workers. */
int kernel_symbols_new(Workers *workers, KernelSymbols **ret);
void kernel_symbols_free(KernelSymbols *symbols);

/* Returns -EAGAIN while the names for these frames are being read. */
int kernel_symbols_prepare(KernelSymbols *symbols, const uint64_t *frames, size_t frame_count);

/* Returns false for an address that is known to belong to nothing. */
bool kernel_symbols_find(const KernelSymbols *symbols, uint64_t address, KernelName *ret);
