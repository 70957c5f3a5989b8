/* The names of a process's generated code, by address and time, in bounded memory. Code that takes the place
 * of other code retires it; the retired are kept a while, for samples that are still on their way. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "daemon/runtimes/runtimes.h"

/* Longer names are cut. Deeply generic methods reach about half of this. */
#define MAX_CODE_NAME_BYTES 4096
#define MAX_CODE_DATA_BYTES UINT16_MAX

/* For each map; about 100,000 methods. When it is full, the oldest names go. */
#define MAX_CODE_MAP_BYTES (24 * MIB)

typedef struct Code {
        uint64_t start, size;
        int64_t since_ns;
        /* It may have been there before, so it also names earlier samples that nothing else does. */
        bool undated;
        /* Only its start is known, so it gives way to the same code with a size. */
        bool sizeless;
        bool has_data; /* bytes of any kind, in place of a name */
} Code;

typedef struct CodeEntry CodeEntry;

/* Oldest first. */
typedef struct CodeList {
        CodeEntry *first, *last;
        size_t count;
} CodeList;

/* A zeroed map is empty. */
typedef struct CodeMap {
        void *tree; /* of the living */
        CodeList living, retired;
        int64_t retired_until_ns;
        uint64_t retired_count; /* ever */
        int64_t changed_ns;     /* when code last came or went */
        size_t size_bytes;
        MemoryBudget *budget; /* bounds all maps together; or NULL */
        uint64_t version;
        bool overflowed;
} CodeMap;

void code_map_clear(CodeMap *map);

/* Code that is impossible, or that finds no memory, goes without a name. */
void code_map_add(CodeMap *map, const Code *code, Bytes name);
void code_map_add_method(CodeMap *map, const Code *code, const SymbolName *name);

/* Retires the code that was at this address at that time. */
void code_map_remove(CodeMap *map, uint64_t address, int64_t time_ns);

/* The serial leaves the top 4 bits clear. */
bool code_map_find(const CodeMap *map, uint64_t address, int64_t time_ns, JitSymbol *ret);

/* Code on its way to a map, as from a worker, is packed into a buffer. */
void code_pack(Buffer *batch, const Code *code, Bytes name);
bool code_unpack(Cursor *batch, Code *ret_code, Bytes *ret_name);
