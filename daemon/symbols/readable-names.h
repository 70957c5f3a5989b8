/* Remembers names that were unpacked or demangled: every process of a program needs the same ones, and again
 * in every chunk. A zeroed cache is empty. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/symbols/binary.h"

typedef struct ReadableNames {
        IdMap offsets; /* into the text, plus one */
        Buffer text, scratch;
} ReadableNames;

void readable_names_deinit(ReadableNames *names);

/* What binary_symbol_name() gives. Valid until the next call. */
const char *readable_names_get(ReadableNames *names, const Binary *binary, const CodeSymbol *symbol);
