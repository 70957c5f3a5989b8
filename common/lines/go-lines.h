/* Chains from the table that Go's runtime keeps for its own stack traces. It is never stripped, and is
 * cheaper to read than Go's DWARF, which is compressed. */
#pragma once

#include "common/elf/go-table.h"
#include "common/lines/targets.h"

/* The trees of inlined calls lie outside the table. */
typedef struct GoImage {
        bool (*read)(void *userdata, uint64_t address, void *destination, size_t size);
        /* A word of the runtime's `moduledata`, or 0. */
        uint64_t (*module_word)(void *userdata, size_t index);
        void *userdata;
} GoImage;

/* Settles the targets that it has a chain for. */
int go_lines_find(const GoTable *go, const GoImage *image, Targets *targets);
