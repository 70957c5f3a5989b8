/* Compresses bytes on their way to an output. */
#pragma once

#include <zlib.h>

#include "convert/stream/output.h"

/* Append to `plain`, and drain often. The caller deinits it, whatever the result of the init. */
typedef struct GzipOutput {
        Output *output;
        Buffer plain;
        z_stream stream;
} GzipOutput;

int gzip_output_init(GzipOutput *gzip, Output *output);
void gzip_output_deinit(GzipOutput *gzip);

int gzip_output_drain(GzipOutput *gzip, Error *error);
int gzip_output_finish(GzipOutput *gzip, Error *error);
