/* The kernel's settings under /proc/sys/kernel. */
#pragma once

#include <fcntl.h>

#include "common/base/io.h"

#define KERNEL_SYSCTL(name, fallback) read_sysctl("/proc/sys/kernel/" name, fallback)

static inline long read_sysctl(const char *path, long fallback) {
        _cleanup_free_ char *text = NULL;
        return read_text_file(AT_FDCWD, path, KIB, &text) < 0 ? fallback : strtol(text, NULL, 10);
}
