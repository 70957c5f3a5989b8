/* All that has been read of one JVM. It belongs to one thread at a time: the main one, or an errand. */
#pragma once

#include "common/base/id-map.h"
#include "common/base/interner.h"
#include "daemon/runtimes/hotspot/turnover.h"

#define LOOKED_AT_SLOTS 2048

typedef struct Blob Blob;

typedef struct BlobSlot {
        uint64_t start;
        Blob *blob;
} BlobSlot;

/* Where the interpreter has no frame yet, or none any more. Registers go by their DWARF numbers. */
typedef struct InterpreterState {
        uint64_t start;
        bool has_frame, is_entering;
        int8_t return_register; /* or -1: the return address is at `return_offset` from the stack pointer */
        int8_t sp_register;     /* has the caller's stack pointer; or -1 */
        int32_t return_offset;
} InterpreterState;

typedef struct StubName {
        uint64_t start, end, name;
} StubName;

typedef struct Jvm {
        JvmMemory memory;
        JvmFacts facts;
        uint64_t bias;
        JvmLayout layout;
        int layout_status; /* as of layout_read() */

        ARRAY(BlobSlot) blobs;               /* sorted */
        uint32_t looked_at[LOOKED_AT_SLOTS]; /* addresses that were checked ahead, mixed with their round */
        ARRAY(InterpreterState) interpreter;
        ARRAY(StubName) stubs; /* sorted */
        uint64_t stub_list, stub_list_head;
        IdMap methods;
        Interner functions, locations;
        size_t allocated_bytes; /* for blobs and methods */
        Turnover turnover;
} Jvm;

/* Returns NULL if memory runs out. */
Jvm *jvm_new(MemoryReader *read, uint32_t tid, const JvmFacts *facts, uint64_t bias);
void jvm_free(Jvm *jvm);

/* All but the layout. */
void jvm_forget(Jvm *jvm);
size_t jvm_held_bytes(const Jvm *jvm);

/* The main class, the jar or the source file, less any folder. False if it is not sure. */
bool jvm_read_label(Jvm *jvm, char *to, size_t size);
