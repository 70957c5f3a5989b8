/* The names that a .NET runtime gives its methods. */
#pragma once

#include "common/base/cursor.h"

/* A dynamic method's signature gives a type by its address, as `pMT: 0x7f…`, which differs from run to run.
 * Puts `?` in place of each, and returns the new size. */
size_t method_name_drop_addresses(char *name, size_t size);

/* Only a .NET method has more than a function, and it always has a module. */
typedef struct SymbolName {
        Bytes function; /* of a method, `Type::Method(arguments)` */
        Bytes module, return_type, tier;
} SymbolName;

/* NetTrace, like a perf map, has one text for it: `RETURN-TYPE [Assembly] Type::Method(arguments)[Tier]`. Any
 * other text is all function. The parts point into it. */
SymbolName symbol_name_parse(Bytes text);

#define MAX_SYMBOL_NAME_PIECES 8

/* Gives the pieces of that text, and returns their number. */
size_t symbol_name_spell(const SymbolName *name, Bytes ret_pieces[static MAX_SYMBOL_NAME_PIECES]);
