/* The functions of one process, by their identities. Processes share those that have the same content, and
 * all are charged to the memory for names. */
#pragma once

#include "bpf/interpreter.h"
#include "daemon/runtimes/source.h"

/* A struct description, with the bytes of its pieces. One of over MAX_PIECE_BYTES is empty. */
typedef struct Description {
        uint64_t numbers[DESCRIPTION_NUMBERS];
        Bytes pieces[DESCRIPTION_PIECES];
} Description;

/* Reads one as it is sent. It points into the cursor's bytes. */
Description description_read(Cursor *cursor);
size_t description_bytes(const Description *description);

typedef struct InterpretedFunction {
        size_t references;
        uint64_t id; /* the hash of its content; 0 for one that could not be described */
        Description description;
        uint8_t bytes[];
} InterpretedFunction;

/* A zeroed table is empty. */
typedef struct FunctionTable {
        /* The older are kept for the samples that are on their way. */
        IdMap newer, older;
        size_t newer_bytes, older_bytes; /* as if nothing were shared */
} FunctionTable;

void function_table_deinit(FunctionTable *table, SourceHost *host);

/* Drops the older functions, and makes the newer ones the older. */
void function_table_age(FunctionTable *table, SourceHost *host);

/* `description` is NULL if there is none to be had. Returns -ENOBUFS if the budget has no room. */
int function_table_put(FunctionTable *table, SourceHost *host, uint64_t identity, enum interpreter_kind kind,
                       const Description *description);
const InterpretedFunction *function_table_get(const FunctionTable *table, uint64_t identity);
