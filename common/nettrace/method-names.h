/* The names that a .NET runtime gives its methods. */
#pragma once

#include "common/base/macro.h"

/* A dynamic method's signature gives a type by its address, as `pMT: 0x7f…`, which differs from run to run.
 * Puts `?` in place of each, and returns the new size. */
size_t method_name_drop_addresses(char *name, size_t size);
