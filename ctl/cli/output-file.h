/* Where a profile is written. A regular file has no name until it is committed, so it appears whole or not at
 * all, however the process ends. Standard output, a pipe or a device is written in place. */
#pragma once

#include "common/base/error.h"

typedef struct OutputFile {
        int fd;
        bool in_place;
        bool is_stdout;
} OutputFile;

#define OUTPUT_FILE_NONE ((OutputFile){ .fd = -1 })

/* "-" is standard output. A NULL path is a file in the working folder, to be named at the commit. */
int output_file_open(const char *path, Error *error, OutputFile *ret);
void output_file_deinit(OutputFile *file);

int output_file_commit(OutputFile *file, const char *path, Error *error);
