/* Names for kernel addresses. They are read on a worker when a sample first needs them. */
#pragma once

#include "common/elf/kallsyms.h"
#include "daemon/base/workers.h"

typedef struct KernelSymbols KernelSymbols;

/* Valid until the time is set or the workers finish a job. */
typedef struct KernelName {
        KernelRange range;
        uint64_t start, end;
        const char *function; /* or NULL */
        uint64_t serial;      /* tells apart the owners that a range has had */
} KernelName;

/* Free it after the workers. */
int kernel_symbols_new(Workers *workers, KernelSymbols **ret);
void kernel_symbols_free(KernelSymbols *symbols);

/* Of the rings in which the kernel tells of new code. */
size_t kernel_symbols_buffer_bytes(const KernelSymbols *symbols);

/* Modules and BPF programs come and go. Names are for this monotonic time, which must not go back. */
void kernel_symbols_set_time(KernelSymbols *symbols, int64_t time_ns);

/* Returns -EAGAIN while the names for these frames are being read, unless that has taken too long. */
int kernel_symbols_prepare(KernelSymbols *symbols, const uint64_t *frames, size_t frame_count);

/* Returns false for an address outside the kernel. */
bool kernel_symbols_find(const KernelSymbols *symbols, uint64_t address, KernelName *ret);

/* Whether the address is known to keep its name for good. */
bool kernel_symbols_is_lasting(const KernelSymbols *symbols, uint64_t address);
