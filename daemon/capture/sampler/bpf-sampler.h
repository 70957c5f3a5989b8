/* What the BPF back end shares with other BPF programs of the same recording. */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/interpreter.h"
#include "bpf/sampler.h"
#include "daemon/capture/sampler/sampler.h"

/* The settings and the maps of bpf/scope.h, and the map of interpreters. The sampler owns the descriptors. */
struct BpfScope {
        struct sampler_settings settings;
        int pids_fd, cgroups_fd, interpreters_fd;
};

/* What each object that captures interpreter frames has of its own. */
#define INTERPRETER_CAPTURE_BYTES ((SEEN_FUNCTIONS + THREAD_MEMOS) * sizeof(uint64_t))

/* The size of the sampler's ring, and how much of it wakes the daemon. */
size_t bpf_ring_bytes(const SamplerOptions *options);
size_t bpf_ring_wake_bytes(size_t ring_bytes);

/* Decodes a sample and what follows it. The result points into `raw`. */
CapturedSample bpf_sample_decode(const struct sample *raw, size_t size);
GoThread bpf_go_thread_decode(const struct go_thread *raw);

/* A record of the thread that `raw` describes, at its time. */
CapturedRecord *bpf_sample_record(const struct sample *raw, const CapturedSample *sample);
