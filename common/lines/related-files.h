/* The files that DWARF leads to: dwz's common file, and the .dwo or .dwp of a split unit. */
#pragma once

#include "common/lines/dwarf-unit.h"
#include "common/lines/source-lines.h"

/* Set the first two to start. */
typedef struct RelatedFiles {
        const SourceFiles *files;
        uint64_t *room_bytes;
        bool sought_package;
        DwarfFile *package, *object; /* the .dwp, and the latest .dwo */
} RelatedFiles;

void related_files_deinit(RelatedFiles *related);

/* Sets `file->common`, if the file has one and that is found. `path` is the file's own, or NULL. */
int related_files_open_common(RelatedFiles *related, DwarfFile *file, const char *path);

/* The unit must be freed before the next call. Returns -ENODATA if it is not found. */
int related_files_open_split(RelatedFiles *related, DwarfUnit *skeleton, DwarfUnit **ret);
