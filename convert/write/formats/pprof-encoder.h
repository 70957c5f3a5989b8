/* Writes slices of a flame as one profile.proto, in gzip. Fields may come in any order, so each table's row
 * is written when it is first needed. */
#pragma once

#include "common/base/value-types.h"
#include "convert/write/base/gzip-output.h"
#include "convert/write/flame/flame.h"

typedef struct PprofEncoder {
        const Writer *writer;
        Flame *flame;
        const Interner *names; /* of the frames */
        bool for_server;       /* without addresses, and within Pyroscope's limits for a sample */
        GzipOutput gzip;
        Interner strings;
        IdMap mappings, locations, functions; /* ours to the file's ids */
        Buffer message, part, text, stack, labels, lines;
        uint32_t lane; /* that `labels` are of */
        bool failed;   /* memory ran out */
} PprofEncoder;

/* The writer is a FlameWriter. The caller deinits the encoder, whatever the result. */
int pprof_encoder_init(PprofEncoder *encoder, Writer *writer, Span window, bool for_server);
void pprof_encoder_deinit(PprofEncoder *encoder);

/* Returns the file's id for that mapping of the catalog. */
uint64_t pprof_encoder_put_mapping(PprofEncoder *encoder, uint32_t ours);

/* After the last slice, finish `gzip`. */
int pprof_encoder_add(PprofEncoder *encoder, const Slice *slice, Error *error);

typedef struct NamedStack {
        const Interner *names; /* the same for all of one profile */
        const uint32_t *ids;   /* root first */
        size_t depth;
} NamedStack;

/* Like the calls above, for the difference of two profiles, which has names and no catalog. */
int pprof_encoder_init_diff(PprofEncoder *encoder, ValueType type, Output *output);
int pprof_encoder_add_diff(PprofEncoder *encoder, NamedStack stack, uint64_t base, uint64_t current,
                           Error *error);
