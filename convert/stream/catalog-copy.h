/* Repeats in one catalog the changes that another has logged. At each step the first is just as if the reader
 * had worked on it directly: the same rows get the same ids, and late names come no sooner. */
#pragma once

#include "common/base/id-map.h"
#include "convert/stream/catalog.h"
#include "convert/stream/event.h"

typedef struct CatalogCopy {
        const Catalog *from; /* no longer changes */
        Catalog *to;
        size_t change_count;           /* that have been repeated */
        uint32_t *ids[ROW_KIND_COUNT]; /* in `to`, by those in `from` */
        IdMap scopes;
        ARRAY(uint32_t) stack;
        ARRAY(Line) lines;
} CatalogCopy;

/* The caller deinits the copy, whatever the result. */
int catalog_copy_init(CatalogCopy *copy, const Catalog *from, Catalog *to);
void catalog_copy_deinit(CatalogCopy *copy);

/* Goes on until the first `change_count` changes have been repeated. */
int catalog_copy_advance(CatalogCopy *copy, size_t change_count);

/* These change ids in `from` to those in `to`. The rows must have been copied. */
void catalog_copy_translate_event(const CatalogCopy *copy, Event *event);
void catalog_copy_translate_recording(const CatalogCopy *copy, Recording *recording);
