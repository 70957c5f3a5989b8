/* Finds an assembly's portable PDB, beside it or in it. It may block: for a worker thread. */
#pragma once

#include "daemon/base/memory-budget.h"
#include "daemon/runtimes/dotnet/portable-pdb.h"

/* As the process has told it, so the paths are in its root. */
typedef struct PdbClue {
        PdbId id;
        char *path, *assembly_path;
} PdbClue;

void pdb_clue_deinit(PdbClue *clue);

/* `built_path` is the PDB's on the machine that built it. */
int pdb_clue_init(PdbClue *clue, const PdbId *id, const char *assembly_path, const char *built_path);

/* The same from the open assembly. -ENOENT if that names no PDB. */
int pdb_clue_read(PdbClue *clue, int fd, const char *assembly_path);

/* Charges MEMORY_CODE_NAMES, if that leaves the last quarter to the names. The budget may be NULL. */
bool pdb_take_memory(MemoryBudget *budget, size_t bytes);

/* A quick look, which does not tell whether the PDB is the right one. */
bool pdb_exists(int root_fd, const PdbClue *clue);

/* On success its size stays charged to MEMORY_CODE_NAMES. Fails like portable_pdb_parse(), or with -ENOENT,
 * or with -ENOBUFS if it would take more than `room_bytes` or the budget is short. That may be NULL. */
int pdb_load(int root_fd, const PdbClue *clue, MemoryBudget *budget, size_t room_bytes, PortablePdb *ret);

/* The like for an assembly that is open, and for only the PDB in it. */
int pdb_load_embedded(int fd, const PdbId *id, MemoryBudget *budget, size_t room_bytes, PortablePdb *ret);
