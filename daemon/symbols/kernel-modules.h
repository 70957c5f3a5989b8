/* Which modules are loaded, and since when that is certain. The kernel sends perf no word of them. */
#pragma once

#include "common/base/id-map.h"

typedef struct KernelModules {
        int uevent_count_fd;
        uint64_t uevent_count;
        IdMap seen_ns_by_instance, instance_by_name;
        int64_t changed_ns, grown_ns;
} KernelModules;

/* Reads the list. */
void kernel_modules_init(KernelModules *modules);
void kernel_modules_deinit(KernelModules *modules);

/* One short read, unless a device or a module has come or gone. */
void kernel_modules_refresh(KernelModules *modules);

/* When this very load of the module was first seen; INT64_MAX if it is not there. */
int64_t kernel_modules_seen_ns(const KernelModules *modules, const char *name);
