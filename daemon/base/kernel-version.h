/* Features are probed; only a known kernel bug is told by version. */
#pragma once

#include "common/base/macro.h"

typedef struct KernelVersion {
        unsigned major, minor, patch;
} KernelVersion;

/* The upstream version, from `uname -r`, `uname -v` (Debian) and /proc/version_signature (Ubuntu; or NULL).
 */
KernelVersion kernel_version_parse(const char *release, const char *version, const char *signature);
KernelVersion kernel_version_running(void);

/* Whether bpf_probe_read_user() in an interrupt can deadlock the host. */
bool kernel_version_has_unsafe_user_reads(KernelVersion version);
