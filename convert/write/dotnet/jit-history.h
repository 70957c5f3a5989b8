/* Pieces the .NET runtime's JIT and loader events together into compilations. A zeroed history is empty. */
#pragma once

#include "common/nettrace/dotnet-code.h"
#include "convert/write/dotnet/runtime-stats.h"

typedef struct Compilation {
        int64_t start_ns, duration_ns;
        uint32_t process;
        uint32_t name;   /* in `names` */
        uint32_t module; /* for jit_history_module_name() */
        uint32_t il_bytes, native_bytes;
        uint8_t tier;
        bool timed; /* its start was seen; if not, its duration and its IL size are 0 */
} Compilation;

typedef struct JitHistory {
        ARRAY(Compilation) compilations;
        Interner names;
        Interner module_keys;
        IdMap current_modules;        /* from a key's id to an index plus 1 */
        ARRAY(uint32_t) module_names; /* a name plus 1, or 0 until it comes */
        IdMap threads;
        Buffer text, scratch;
        int64_t unreadable_events;
} JitHistory;

void jit_history_deinit(JitHistory *history);

/* Each takes any record, in time order: the first for compilations, the second for the names of modules. */
int jit_history_add(JitHistory *history, const Catalog *catalog, const Event *event, Error *error);
int jit_history_note_module(JitHistory *history, const Catalog *catalog, const Event *event);

/* "?" if no event has named it. Valid until the next record. */
const char *jit_history_module_name(const JitHistory *history, uint32_t module);
