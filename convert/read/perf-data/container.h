/* The layout of a perf.data, as a file or as a pipe. It fills in the header, and gives the kernel's records
 * in the order in which they were written, unpacked. Errors are those of reader.h. */
#pragma once

#include <zstd.h>

#include "convert/read/bytes/byte-stream.h"
#include "convert/read/perf-data/header.h"

typedef struct PerfDataRecord {
        struct perf_event_header head;
        Cursor body;
        uint64_t offset; /* for messages: its own, or that of the packed record that held it */
} PerfDataRecord;

/* Zero it, then set the first two members. */
typedef struct PerfContainer {
        ByteStream *source;
        PerfDataHeader *header;

        ByteStream *copy;    /* of the records, if what follows them had to be read first; or NULL */
        uint64_t offset;     /* of the next record, in the source */
        uint64_t end_offset; /* of the records; UINT64_MAX if they reach to the source's end */
        bool is_unfinished;  /* perf never came to write what follows the records */
        bool cut_short;

        ZSTD_DCtx *unpacker;
        ZSTD_inBuffer packed;
        bool may_unpack_more;
        Buffer unpacked;
        size_t unpacked_position;
        uint64_t unpacked_bytes, packed_offset;
} PerfContainer;

void perf_container_deinit(PerfContainer *container);

bool perf_container_recognises(Bytes head);

/* Refuses what can't be read, as far as the first bytes tell. */
int perf_container_check(Bytes head, Error *error);

/* Moves to the first record. */
int perf_container_begin(PerfContainer *container, Error *error);

/* Returns 1 with a record of the kernel's or the end of a round, valid until the next call; or 0 at the end.
 */
int perf_container_next(PerfContainer *container, Error *error, PerfDataRecord *ret);

/* After the last record: moves to the end of the source. */
int perf_container_finish(PerfContainer *container, Error *error);

/* For a recording that only perf can decode. `what` follows the input's name. */
int perf_container_refuse(const char *what, Error *error);
