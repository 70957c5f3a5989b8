/* The code that recorded processes had mapped: its names, its lines and its unwind rules. A file is read when
 * a sample first needs it, and its lines at the end. */
#pragma once

#include "common/unwind/walk.h"
#include "convert/read/bytes/reader.h"
#include "convert/read/perf-data/image-files.h"

typedef struct Image Image;

typedef struct CodeMapping {
        uint64_t start, end, file_offset;
        Image *image;       /* NULL for generated code */
        uint32_t maker_pid; /* a child has its parent's mappings */
} CodeMapping;

/* Zero it, then set the first two members. */
typedef struct Images {
        ReadContext *context;
        const Evidence *evidence;
        bool needs_rules, has_our_vdso; /* the caller's, before the first is read */
        int64_t time_ns;                /* the caller's: that of the sample in hand */

        Interner keys, paths, inodes; /* the last with their paths */
        IdMap inode_counts;           /* by path */
        ARRAY(Image *) list;
        size_t missing_count;
        Buffer scratch;
} Images;

void images_deinit(Images *images);

/* Gives NULL for memory that holds generated code. */
int images_put(Images *images, const char *path, const FileIdentity *identity, Image **ret);

/* For an address in a mapping that has an image. */
int images_find_region(Images *images, const CodeMapping *mapping, uint64_t address, CodeRegion *ret);
int images_locate(Images *images, const CodeMapping *mapping, uint64_t address, uint32_t *ret_location);

/* Gives the locations their lines and their inlined callers. */
int images_finish(Images *images);

/* The metadata of a mapping that tells nothing but why names are missing. */
int images_put_advice(Catalog *catalog, const char *advice, uint32_t *ret_text);
