/* Puts a probe on an allocator's function in one process. The caller gives no address: it points at a symbol
 * of the file, and that must have the name of such a function. */
#pragma once

#include "common/base/cursor.h"

typedef struct ProbeSymbol {
        uint32_t section; /* of a symbol table */
        uint32_t index;
} ProbeSymbol;

typedef struct ProbePlace {
        uint64_t file_offset;
        unsigned function; /* its row in ALLOCATOR_FUNCTIONS */
        bool may_probe_return;
        bool is_emulated; /* known to need no single step */
} ProbePlace;

/* Its row in ALLOCATOR_FUNCTIONS, or -ENOENT. A version after the name is passed over. */
int allocator_function_find(Bytes name);

/* -EPROTO unless the symbol is such a function, in the code of a file for this machine. */
int probe_place_find(int file_fd, ProbeSymbol symbol, ProbePlace *ret);

/* Returns a perf event. Its breakpoint is in that process until it is closed. */
int probe_open(int file_fd, ProbeSymbol symbol, bool on_return, int32_t pid);
