/* Finds the file that holds what was stripped from a binary. Slow: for a worker thread. */
#pragma once

#include "common/elf/elf-file.h"

#define DEBUG_FOLDER "/usr/lib/debug"

typedef struct DebugFile {
        ElfFile *file;  /* or NULL */
        char *wanted;   /* the first path that was tried, if the binary gives any */
        char *rejected; /* the first file that was there, but of no use */
} DebugFile;

void debug_file_deinit(DebugFile *debug);

/* `path` is where the binary lies in `root_fd`, which is -1 for our own root. Looks there, then on the host.
 */
int debug_file_find(ElfFile *binary, int root_fd, const char *path, DebugFile *ret);
