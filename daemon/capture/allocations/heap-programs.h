/* Loads the BPF programs behind the probes on allocators, and turns what they tell into records. The caller
 * attaches two of them, and says which processes they are to follow (bpf/allocator-calls.h). */
#pragma once

#include "daemon/capture/sampler/feed.h"

typedef struct HeapPrograms HeapPrograms;

/* Needs the BPF back end. `attach_type` is that of the links that the two programs will get. */
int heap_programs_new(const FeedOptions *options, int attach_type, Error *error, HeapPrograms **ret);
void heap_programs_free(HeapPrograms *programs);
DEFINE_CLEANUP(HeapPrograms *, heap_programs_free)

/* These descriptors are only lent. The first is the ring's. */
int heap_programs_fd(const HeapPrograms *programs);
int heap_programs_entry_fd(const HeapPrograms *programs);
int heap_programs_return_fd(const HeapPrograms *programs);
/* A process's frees count as seen for as long as it is in this map. So it goes in after its probes are on,
 * and out before they come off. */
int heap_programs_processes_fd(const HeapPrograms *programs);

size_t heap_programs_buffer_bytes(const HeapPrograms *programs);
/* What the samples have taken, without the probes' own time. */
int64_t heap_programs_kernel_time_ns(const HeapPrograms *programs);

void heap_programs_slow_down(HeapPrograms *programs, unsigned slowdown);
void heap_programs_drain(HeapPrograms *programs, const RecordSink *sink);
