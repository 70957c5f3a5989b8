/* CTF fields in NetTrace's terms: a field list as v6 metadata has it, and the payload that goes with it.
 * Strings become UTF-16, as in the .NET runtime's payloads. A variant, which NetTrace lacks, is left out. */
#pragma once

#include <babeltrace2/babeltrace.h>

#include "common/base/buffer.h"

void fields_describe(const bt_field_class *structure, Buffer *out);
void fields_append(const bt_field *structure, Buffer *out);

/* The first elements of an array, with no count before them. */
void fields_append_elements(const bt_field *array, uint64_t count, Buffer *out);

/* Signed or not. */
uint64_t field_integer(const bt_field *integer);
