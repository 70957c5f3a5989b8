/* Keeps a store's pins, their quota, and the marks on its chunks in step. */
#pragma once

#include "daemon/store/pins.h"

/* What it points to is the store's. */
typedef struct Pinboard {
        const char *store_path;
        StoreChunks *chunks;
        Pins pins;
        uint64_t pinned_bytes, max_bytes;
} Pinboard;

/* If the list cannot be read, the daemon must not start: retention would remove what was pinned. */
int pinboard_load(Pinboard *board, Error *error);

/* Copies the pin. With `may_evict`, the oldest automatic pins make room for it. */
int pinboard_add(Pinboard *board, const Pin *pin, bool may_evict, Error *error);
int pinboard_remove(Pinboard *board, const char *name, Error *error);

/* To be called when a chunk has stopped growing. If the quota has no room for it, its pins end where it
 * begins. */
void pinboard_note_chunk(Pinboard *board, StoreChunk *chunk);

/* -ENOENT, with a message, if there is no such pin. */
int pinboard_find(const Pinboard *board, const char *name, Error *error, Pin **ret);

/* What the chunks of its window take. */
uint64_t pinboard_size_of(const Pinboard *board, const Pin *pin);
