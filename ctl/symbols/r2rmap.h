/* Reads an untrusted .r2rmap: the ReadyToRun compiler's list of an assembly's methods, as `RVA SIZE NAME`. */
#pragma once

#include "common/elf/symbol-table.h"
#include "ctl/symbols/identity.h"

/* Reads the signature in the first line. Returns false if the file is no such map. */
bool r2rmap_identify(int fd, Identity *ret);

/* Returns 1 if every line made sense, and 0 if some were left out. */
int r2rmap_add_symbols(int fd, CodeSymbolTable *table);
