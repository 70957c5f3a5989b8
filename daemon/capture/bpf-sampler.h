/* What the BPF back end shares with other BPF programs of the same recording. */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/sampler.h"
#include "daemon/capture/sampler.h"

/* The settings and the maps of bpf/scope.h. The sampler owns the descriptors, and keeps the maps current. */
struct BpfScope {
        struct sampler_settings settings;
        int pids_fd, cgroups_fd;
};

/* Decodes a sample and what follows it. The result points into `raw`. */
Sample bpf_sample_decode(const struct sample *raw, size_t size);

/* A record of the thread that `raw` describes, at its time. */
Record *bpf_sample_record(const struct sample *raw, const Sample *sample);
