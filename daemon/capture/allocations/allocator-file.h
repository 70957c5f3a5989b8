/* What one mapped file means for probing allocations: where its allocator's functions are, and whether it
 * holds a runtime that needs care. The file is untrusted. */
#pragma once

#include "opener/probe.h"

/* mimalloc has about fifty. */
#define MAX_PROBE_SITES 96

typedef enum FileTraits {
        TRAIT_OTHER_MALLOC = 1 << 0, /* it has a malloc that we do not know */
        TRAIT_WALKS_STACKS = 1 << 1, /* a runtime that reads or moves return addresses */
        TRAIT_DOTNET = 1 << 2,
} FileTraits;

typedef struct ProbeSite {
        ProbePlace place;
        ProbeSymbol symbol;
} ProbeSite;

/* Plain data. Each address has one site, and they are in the order of ALLOCATOR_FUNCTIONS. */
typedef struct AllocatorFile {
        FileTraits traits;
        size_t site_count;
        ProbeSite sites[MAX_PROBE_SITES];
} AllocatorFile;

/* What is no ELF file has nothing. */
int allocator_file_read(int fd, AllocatorFile *ret);

/* Without any prefix. */
const char *probe_site_name(const ProbeSite *site);

/* For the entry program: see bpf/allocator-calls.h. */
uint64_t probe_site_cookie(const ProbeSite *site);
