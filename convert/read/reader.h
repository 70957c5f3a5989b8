/* What an input format and a compression format implement. Each is one file, and one row in input.c.
 *
 * An error's message follows the input's name, and has no full stop. -ENODATA, with no message, means that
 * the bytes ended early, after all that was whole. -EBADMSG means damage. */
#pragma once

#include "convert/read/byte-stream.h"
#include "convert/stream/catalog.h"
#include "convert/stream/event.h"

/* A format is told by this many bytes, or by all if there are fewer. */
#define READER_HEAD_BYTES 4096

typedef struct Reader Reader;

/* An implementation starts with this struct. */
struct Reader {
        /* Returns 1 with an event, or 0 at the end. */
        int (*next)(Reader *reader, Error *error, Event *ret);
        void (*free)(Reader *reader);
        /* The time that the input covers. The start is known at once; the end is final after the last event.
         */
        Span span;
};

typedef struct InputFormat {
        bool (*recognises)(Bytes head);
        /* The stream and the catalog stay the caller's. */
        int (*open)(ByteStream *stream, Catalog *catalog, Error *error, Reader **ret);
} InputFormat;

typedef struct Compression {
        bool (*recognises)(Bytes head);
        /* The caller then sets `inner`. */
        int (*open)(ByteStream **ret);
} Compression;

extern const InputFormat nettrace_input;
extern const Compression zstd_compression;
