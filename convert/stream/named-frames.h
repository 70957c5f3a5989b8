/* Locations for inputs that give names and no addresses. */
#pragma once

#include "convert/stream/catalog.h"

/* The leaves that tell what kind of time a sample is. */
#define LEAF_CPU_TIME "CPU_TIME"
#define LEAF_UNMANAGED_CODE_TIME "UNMANAGED_CODE_TIME"
#define LEAF_BLOCKED_TIME "BLOCKED_TIME"

/* What a writer shows in place of a stack that has lost all its frames: to --fold, or to --max-size. */
#define ALL_FOLDED_FRAME "[folded]"
#define ALL_MERGED_FRAME "[merged]"

/* As an input spells them. An empty path or symbol is an unknown one. */
int catalog_put_named_location(Catalog *catalog, Bytes path, Bytes symbol, uint32_t *ret_location);

/* One that is shown by its name alone. */
int catalog_put_bare_location(Catalog *catalog, Bytes name, uint32_t *ret_location);

/* The stack with one more frame, a bare one, at its leaf end. */
int catalog_put_stack_with_leaf(Catalog *catalog, uint32_t stack, const char *leaf, uint32_t *ret_stack);
