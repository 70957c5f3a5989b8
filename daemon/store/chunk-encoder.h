/* Turns samples into the events of one chunk. Each process, mapping and symbol is written once, just before
 * the first sample that uses it. */
#pragma once

#include "common/nettrace/universal.h"
#include "daemon/process/process-table.h"
#include "daemon/symbols/kernel-symbols.h"
#include "daemon/unwind/stack.h"

typedef struct ChunkEncoder ChunkEncoder;

/* Both must outlive the encoder. */
int chunk_encoder_new(NettraceWriter *writer, const KernelSymbols *kernel, ChunkEncoder **ret);
void chunk_encoder_free(ChunkEncoder *encoder);

int chunk_encoder_add_sample(ChunkEncoder *encoder, const Process *process, const Record *sample,
                             const Stack *stack);

/* Writes nothing for a process that the chunk does not know. */
int chunk_encoder_add_exit(ChunkEncoder *encoder, const Process *process, int64_t time_ns);
