/* Prints an untrusted payload by its layout. A zeroed decoder is ready; it holds only scratch space. */
#pragma once

#include "convert/payload/layout.h"

/* Arrays of empty objects, and ranges that overlap, give any amount of text from a few bytes. */
#define DECODER_BASE_TEXT_BYTES (64 * KIB)
#define DECODER_TEXT_BYTES_PER_BYTE 256
#define DECODER_MAX_TEXT_BYTES (16 * MIB)

typedef struct Decoder {
        Buffer units, utf8, skipped;
} Decoder;

typedef struct Decoded {
        const char *problem; /* why not all fields are there; or NULL */
        Bytes excess;        /* without a problem: what follows the last field's bytes */
} Decoded;

void decoder_deinit(Decoder *decoder);

/* Appends the fields that are whole: `"a":1,"b":[2,3]` in JSON, and `a=1 b=[2,3]` in text. Brackets are
 * closed whatever the payload. The caller checks the buffer's status. */
Decoded decoder_append_fields(Decoder *decoder, const Layout *layout, Bytes payload, Buffer *text);

/* Gives the payload from a field on, which must lie in no array. The cursor has failed if the fields before
 * it do not fit. */
Cursor decoder_seek_field(Decoder *decoder, const Layout *layout, uint32_t index, Bytes payload);
