/* The pieces of the code cache that samples have met, and the places in them. */
#pragma once

#include "daemon/runtimes/hotspot/machine-code.h"
#include "daemon/runtimes/hotspot/methods.h"

#define MAX_STUB_NAME_BYTES 64

typedef enum BlobKind {
        BLOB_STUBS,
        BLOB_INTERPRETER,
        BLOB_METHOD,
        BLOB_NATIVE_METHOD, /* the wrapper that calls it */
} BlobKind;

typedef struct Site {
        uint64_t key;
        Exit exit;
        uint32_t location;
        bool is_real; /* a frame can be there: as a rule it was interrupted, or has made a call */
} Site;

struct Blob {
        uint64_t start, end;
        CodeRange code;
        BlobKind kind;
        uint32_t evidence;
        int32_t frame_bytes;
        ARRAY(Site) sites; /* sorted */

        /* Of a method. */
        int64_t read_ns;
        uint32_t function;
        int32_t original_pc_offset; /* in a frame that is to be deoptimised */
        uint64_t method, verified_entry, frame_complete, handlers;
        CodeRange pcs; /* the table of the places that have debug information */
        uint64_t scopes, metadata;

        char name[]; /* of stubs */
};

/* The one that held the address at the time of the sample, or NULL. Valid until the next call. */
Blob *blob_find(Jvm *jvm, uint64_t address);
/* Checks in one go those that the stack points into. */
void blobs_check_ahead(Jvm *jvm, Bytes stack);
void blob_free(Jvm *jvm, Blob *blob);

/* Not for the interpreter. */
Site blob_find_site(Jvm *jvm, Blob *blob, uint64_t pc, bool interrupted);
