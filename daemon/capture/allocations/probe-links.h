/* Sets the kernel's uprobes in one process, in the better of its two ways, and knows where a return probe is
 * safe. A probe lasts as long as its link's descriptor, so none outlives the daemon. */
#pragma once

#include "common/base/array.h"
#include "daemon/base/kernel-version.h"
#include "daemon/capture/allocations/allocator-file.h"

typedef struct ProbeLink {
        int fd;
        uint32_t pid;
        unsigned rank; /* the lower, the more often it is likely to be hit */
        uint64_t group;
} ProbeLink;

typedef ARRAY(ProbeLink) ProbeLinks;

/* Closes them in order, several at once: the kernel takes some tens of milliseconds for each. */
void probe_links_close(ProbeLinks *links);

/* What the BPF programs must be loaded for: one link for all of a file's functions from Linux 6.10, and else
 * 0, for a perf event on each. */
int probe_attach_type(void);

typedef struct ProbeRequest {
        int attach_type;
        int program_fd, file_fd;
        uint32_t pid;
        const AllocatorFile *file;
        bool on_return;
} ProbeRequest;

size_t probe_links_count(const ProbeRequest *request);

/* Opens the link at that index, below their count. */
int probe_link_open(const ProbeRequest *request, size_t index, ProbeLink *ret);

/* A forked process has its parent's breakpoints. Perf events take them out at its first hit; with the other
 * way they stay until a probe at the same place is closed. This opens and closes one that does nothing. */
void probe_links_sweep(ProbeRequest request);

/* Whether a return probe would kill any process under a seccomp filter. One may set that at any time. */
bool kernel_version_has_unsafe_return_probes(KernelVersion version);

/* Whether it has a shadow stack that this kernel's return probes do not know of. */
bool process_has_unsafe_shadow_stack(uint32_t pid, KernelVersion version);
