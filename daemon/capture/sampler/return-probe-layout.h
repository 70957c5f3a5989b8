/* Reads from the kernel's BTF what bpf/return-probes.h needs. */
#pragma once

#include "bpf/sampler.h"

/* It is not known if the kernel has no uprobes. */
struct return_probe_layout return_probe_layout_find(void);
