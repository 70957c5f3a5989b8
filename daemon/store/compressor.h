/* Makes zstd frames, in steps after each of which all that was given can be read back. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

typedef struct Compressor Compressor;

typedef enum Effort {
        EFFORT_THOROUGH,
        EFFORT_QUICK,
} Effort;

int compressor_new(Compressor **ret);
void compressor_free(Compressor *compressor);

/* Forgets an unfinished frame. */
void compressor_reset(Compressor *compressor, Effort effort);

/* One frame runs through all the steps, so that each can refer to those before. Appends to `out`. */
int compressor_pack(Compressor *compressor, Bytes data, bool end_frame, Buffer *out);
