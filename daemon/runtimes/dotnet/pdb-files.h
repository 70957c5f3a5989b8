/* Finds an assembly's portable PDB, beside it or in it. It may block: for a worker thread. */
#pragma once

#include "daemon/base/memory-budget.h"
#include "daemon/runtimes/dotnet/portable-pdb.h"

/* As the process has told it, so the paths are in its root. */
typedef struct PdbClue {
        PdbId id;
        char *path, *assembly_path;
} PdbClue;

/* A quick look, which does not tell whether the PDB is the right one. */
bool pdb_exists(int root_fd, const PdbClue *clue);

/* On success its size stays charged to MEMORY_CODE_NAMES. Fails like portable_pdb_parse(), or with -ENOENT,
 * or with -ENOBUFS if it would take more than `room_bytes` or the budget is short. That may be NULL. */
int pdb_load(int root_fd, const PdbClue *clue, MemoryBudget *budget, size_t room_bytes, PortablePdb *ret);

/* The like for an assembly that is open, and for only the PDB in it. */
int pdb_load_embedded(int fd, const PdbId *id, MemoryBudget *budget, size_t room_bytes, PortablePdb *ret);
