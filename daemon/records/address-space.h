/* The executable mappings of one process. The kernel reports no unmapping, so a mapping lasts until another
 * takes its place. A zeroed address space is empty. */
#pragma once

#include "daemon/symbols/mapped-file.h"

/* What a mapping shows. It is shared by the mapping's pieces and by forked processes. */
typedef struct MappingSource {
        size_t references;
        MappedFile *file; /* NULL for code that no file holds */
        char path[];
} MappingSource;

/* Takes the reference to `file`, even on failure. */
MappingSource *mapping_source_new(const char *path, MappedFile *file);
/* Of what that thread has mapped. NULL if memory ran out. */
MappingSource *mapping_source_open(MappedFiles *files, uint32_t tid, const MappingReport *report);
void mapping_source_unref(MappingSource *source);
DEFINE_CLEANUP(MappingSource *, mapping_source_unref)

typedef struct LiveMapping {
        uint64_t start, end, file_offset;
        uint32_t serial; /* new within its address space whenever the rest changes */
        MappingSource *source;
} LiveMapping;

typedef struct LiveAddressSpace {
        ARRAY(LiveMapping) mappings; /* sorted and disjoint */
        uint32_t last_serial;
        size_t source_bytes; /* roughly; those that came with a copy count for the original */
} LiveAddressSpace;

void address_space_deinit(LiveAddressSpace *space);
int address_space_copy(const LiveAddressSpace *space, LiveAddressSpace *ret);

/* Takes its own reference to `source`. */
int address_space_map(LiveAddressSpace *space, const MappingReport *report, MappingSource *source);

size_t address_space_memory_bytes(const LiveAddressSpace *space);

const LiveMapping *address_space_find(const LiveAddressSpace *space, uint64_t address);
