/* Keeps a store's pins, their quota, and the marks on its chunks in step. Lesser pins get only the room that
 * neither the other pins nor the history need. */
#pragma once

#include "daemon/store/pins.h"
#include "daemon/store/saved-file.h"

typedef struct Pinboard {
        StoreChunks *chunks; /* the store's */
        SavedFile file;      /* each change is saved there */
        Pins pins;
        uint64_t pinned_bytes, max_bytes;
        uint64_t lesser_bytes, spare_bytes; /* what lesser pins alone keep, and what the disk has for that */
} Pinboard;

/* If the list cannot be read, the daemon must not start: retention would remove what was pinned. */
int pinboard_load(Pinboard *board, Disk *disk, const char *store_path, StoreChunks *chunks, Error *error);
void pinboard_deinit(Pinboard *board);

/* Copies the pin. Unless it is a lesser one, those and then the oldest automatic pins make room for it. */
int pinboard_add(Pinboard *board, const Pin *pin, Error *error);
int pinboard_remove(Pinboard *board, const char *name, Error *error);

/* To be called when a chunk has stopped growing. If there is no room for it, its pins end where it begins. */
void pinboard_note_chunk(Pinboard *board, StoreChunk *chunk);

/* To be called when a chunk has come back. */
void pinboard_mark_chunks(Pinboard *board);

/* Removes the lesser pins that are over the quota, or that have room which the history needs now. Returns
 * whether there were any. */
bool pinboard_give_way(Pinboard *board, bool history_is_cut);

/* -ENOENT, with a message, if there is no such pin. */
int pinboard_find(const Pinboard *board, const char *name, Error *error, Pin **ret);

/* What the chunks of its window take. */
uint64_t pinboard_size_of(const Pinboard *board, const Pin *pin);

/* What all pins take. The quota counts a chunk only once it is closed, but this does at once. */
uint64_t pinboard_size(const Pinboard *board);
