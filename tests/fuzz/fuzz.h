/* What the fuzz targets share. */
#pragma once

#include <sys/mman.h>

#include "common/base/io.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A file in memory that holds the input, read from its start. The caller closes it. */
static inline int fuzz_input_file(const uint8_t *data, size_t size) {
        int fd = memfd_create("input", MFD_CLOEXEC);
        if (fd < 0 || write_all(fd, data, size) < 0 || lseek(fd, 0, SEEK_SET) < 0)
                abort();
        return fd;
}
