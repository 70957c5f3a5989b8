/* The text of `perf script`, for a container that holds it beside files that can name more of its frames. */
#pragma once

#include "convert/read/bytes/reader.h"

typedef struct FrameNamer {
        /* Asked about a frame that perf could not name. What it gives is valid until the next call. */
        bool (*name)(void *userdata, uint32_t pid, uint64_t address, Bytes dso, Bytes *ret_module,
                     Bytes *ret_function);
        void *userdata;
} FrameNamer;

/* Like InputFormat.open. The namer may be NULL, and is copied. */
int perf_script_open(ByteStream *stream, ReadContext *context, const FrameNamer *namer, Error *error,
                     Reader **ret);
