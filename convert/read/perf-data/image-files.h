/* Finds the file that a recorded process had mapped: at its path, in perf's cache, or where the job says. A
 * file is taken only if its build id is the recorded one, or, lacking that, if it is the very inode and has
 * not changed since. */
#pragma once

#include <sys/stat.h>

#include "common/base/text.h"
#include "common/elf/debug-file.h"
#include "convert/read/bytes/reader.h"
#include "convert/read/perf-data/evidence.h"

/* What a mapping's record tells of its file, or 0. It is compared as bytes, so clear it whole. */
typedef struct FileIdentity {
        uint64_t inode, generation;
        PerfBuildId build;
} FileIdentity;

typedef struct WantedFile {
        const char *path;
        FileIdentity identity;
        uint64_t file_offset, size; /* of a mapping of its code */
        int64_t time_ns;            /* of a sample in that */
        uint64_t files_of_path;     /* the inodes that were mapped under it until then */
        bool has_our_vdso;          /* the process had this host's vDSO */
        const BuildFinder *finder;
} WantedFile;

typedef struct ImageFile {
        ElfFile *elf; /* or NULL */
        DebugFile debug;
        struct stat status;
        PerfBuildId build;  /* the one that was wanted; or empty */
        const char *advice; /* without `elf`: why, and what helps; NULL for what is no ELF file */
} ImageFile;

/* `perf inject --jit` makes a file of each method, after the recording. */
static inline bool image_is_jitted(const char *path) {
        return startswith(path_basename(path), "jitted-");
}

void image_file_deinit(ImageFile *file);

/* `file` comes zeroed. Fails only for want of memory. */
int image_file_find(const Evidence *evidence, const WantedFile *wanted, ImageFile *file);
