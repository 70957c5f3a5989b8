/* The names that a .NET runtime gives its methods. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* A dynamic method's signature gives a type by its address, as `pMT: 0x7f…`, which differs from run to run.
 * Puts `?` in place of each, and returns the new size. */
size_t method_name_drop_addresses(char *name, size_t size);

/* A symbol names a method as `RETURN-TYPE [Assembly] Type::Method(arguments)[Tier]`, as a perf map does. */
typedef struct MethodName {
        Bytes return_type, assembly;
        Bytes method; /* `Type::Method(arguments)` */
        Bytes tier;
} MethodName;

void method_name_pack(const MethodName *name, Buffer *symbol);

/* A method is one function, whatever its tier and wherever its code lies. Sets nothing for another name. */
bool method_name_unpack(Bytes symbol, Bytes *ret_assembly, Bytes *ret_method);
