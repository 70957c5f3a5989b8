/* What an untrusted portable PDB tells of lines. Only the documents' names and the sequence points are kept,
 * and a method's points stay packed until it is asked about. A zeroed one knows no method. */
#pragma once

#include "common/base/array.h"
#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* The part of a PDB's id that the runtime tells. The compiler makes it from a hash of the PDB. */
typedef struct PdbId {
        uint8_t bytes[16];
} PdbId;

typedef struct PortablePdb {
        Buffer content;
        ARRAY(uint32_t) starts; /* in the content: of each document, then of each method */
        uint32_t document_count;
} PortablePdb;

typedef struct PdbLine {
        Bytes file;    /* lies in the PDB */
        uint32_t line; /* 0 for code that the compiler has added, or that is of several lines */
} PdbLine;

/* Stands for code that no instruction of the method has led to, such as its prologue. */
#define NO_IL_OFFSET (-1)

/* Returns -EBADMSG, -ENOMEM, or -ESTALE if it is another build's. */
int portable_pdb_parse(Bytes file, const PdbId *id, PortablePdb *ret);
void portable_pdb_deinit(PortablePdb *pdb);

size_t portable_pdb_size_bytes(const PortablePdb *pdb);

/* For the IL from `start` up to `end`. `method` is its row in the assembly, from 1. Returns false if no
 * source is behind it. */
bool portable_pdb_find(const PortablePdb *pdb, uint32_t method, int64_t start, int64_t end, PdbLine *ret);
