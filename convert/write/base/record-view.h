/* How a record is shown, by every writer that shows one: its name, its fields and its stack. */
#pragma once

#include "convert/payload/layout.h"
#include "convert/write/base/frames.h"

void record_type_append_name(const Catalog *catalog, const RecordType *type, Buffer *name);

/* Returns 1 if the type has a layout, and 0 if its payloads are only bytes. */
int record_type_init_layout(const Catalog *catalog, const RecordType *type, Notation notation,
                            Layout *layout);

/* Names stacks while the stream runs, with the names that have come by then. Zeroed, it is empty. */
typedef struct RecordStacks {
        Frames frames;
        size_t location_room; /* of `frames.by_location` */
} RecordStacks;

void record_stacks_deinit(RecordStacks *stacks);

/* The leaf's frame, valid until the next call. */
int record_stacks_name_leaf(RecordStacks *stacks, const Catalog *catalog, uint32_t stack, Bytes *ret);

/* Leaf first: as a JSON array, or in text each on an indented line of its own. */
void record_stacks_append(RecordStacks *stacks, const Catalog *catalog, uint32_t stack, Notation notation,
                          Buffer *out);
