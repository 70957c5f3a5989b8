/* What the BPF back end shares with other BPF programs of the same recording. */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/sampler.h"
#include "daemon/capture/sampler/sampler.h"

/* The settings and the maps of bpf/scope.h. The sampler owns the descriptors, and keeps the maps current. */
struct BpfScope {
        struct sampler_settings settings;
        int pids_fd, cgroups_fd;
};

/* The size of the sampler's ring, and how much of it wakes the daemon. */
size_t bpf_ring_bytes(const SamplerOptions *options);
size_t bpf_ring_wake_bytes(size_t ring_bytes);

/* Decodes a sample and what follows it. The result points into `raw`. */
CapturedSample bpf_sample_decode(const struct sample *raw, size_t size);
GoThread bpf_go_thread_decode(const struct go_thread *raw);

/* A record of the thread that `raw` describes, at its time. */
CapturedRecord *bpf_sample_record(const struct sample *raw, const CapturedSample *sample);
