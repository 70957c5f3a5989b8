/* Locations for inputs that give names and no addresses. Each module and function gets a made-up address, so
 * that every writer, the nettrace one too, treats them like any other. */
#pragma once

#include "common/nettrace/stack-codec.h"
#include "convert/stream/catalog.h"

/* The leaves that tell what kind of time a sample is. */
#define LEAF_CPU_TIME "CPU_TIME"
#define LEAF_UNMANAGED_CODE_TIME "UNMANAGED_CODE_TIME"
#define LEAF_BLOCKED_TIME "BLOCKED_TIME"

/* What a writer shows in place of a stack that has lost all its frames: to --fold, or to --max-size. */
#define ALL_FOLDED_FRAME "[folded]"
#define ALL_MERGED_FRAME "[merged]"

/* An empty module or function is an unknown one. */
int catalog_put_named_location(Catalog *catalog, Bytes module, Bytes function, uint32_t *ret_location);

/* The stack with one more frame, a bare one, at its leaf end. */
int catalog_put_stack_with_leaf(Catalog *catalog, uint32_t stack, const char *leaf, uint32_t *ret_stack);
