/* Turns samples into the events of one chunk. Each process, mapping and symbol is written once, just before
 * the first sample that uses it; only a runtime's name and a native address's lines may come later. */
#pragma once

#include "common/nettrace/universal.h"
#include "daemon/chunks/stack.h"
#include "daemon/process/process-table.h"
#include "daemon/runtimes/runtimes.h"
#include "daemon/symbols/kernel-symbols.h"
#include "daemon/symbols/line-finder.h"
#include "daemon/symbols/readable-names.h"

typedef struct ChunkEncoder ChunkEncoder;

/* A sample with all that is known of it. It owns nothing. */
typedef struct UnwoundSample {
        int64_t time_ns;
        uint32_t tid, cpu;
        const char *thread_name;
        const LiveProcess *process;
        JitCode *jit; /* or NULL */
        const CapturedStack *stack;
        const SampleSubject *subject;
        int64_t names_ns; /* for which code is named; the chunker sets it, and may move `time_ns` back */
} UnwoundSample;

/* The runtime's name for it, if that has told one. */
static inline const char *unwound_sample_process_name(const UnwoundSample *sample) {
        return (sample->jit ? jit_code_process_name(sample->jit) : NULL) ?: sample->process->name.text;
}

/* Where names come from. */
typedef struct Namers {
        const KernelSymbols *kernel;
        ReadableNames *readable;
        LineFinder *lines;
} Namers;

/* The writer and the namers must outlive the encoder. `period_ns` is the one in the chunk's header. */
int chunk_encoder_new(NettraceWriter *writer, Namers namers, int64_t start_ns, int64_t period_ns,
                      ChunkEncoder **ret);
void chunk_encoder_free(ChunkEncoder *encoder);

int chunk_encoder_add_sample(ChunkEncoder *encoder, const UnwoundSample *sample);

/* Writes nothing for a process that the chunk does not know. */
int chunk_encoder_add_exit(ChunkEncoder *encoder, const LiveProcess *process, int64_t time_ns);

/* Writes the names and lines that have come since their samples were added, at the last event's time. Lines
 * past `max_bytes` are left for the next call. */
int chunk_encoder_add_late_names(ChunkEncoder *encoder, size_t max_bytes);
bool chunk_encoder_awaits_lines(const ChunkEncoder *encoder);
/* See chunk_lines_lacking_since(). */
int64_t chunk_encoder_lacks_lines_since(const ChunkEncoder *encoder, int64_t due_ns);
