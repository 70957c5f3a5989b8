/* When a JVM has unloaded classes and freed code. What is read for the first time may have taken the place of
 * what an earlier sample ran, unless nothing has gone since that sample. A zeroed one is empty. */
#pragma once

#include "daemon/runtimes/hotspot/layout.h"

#define MAX_LOADER_MARKS 16
#define COMPILE_MARKS 4

/* The class loaders up to that number have outlived each unloading since that time. */
typedef struct LoaderMark {
        uint64_t serial;
        int64_t since_ns;
} LoaderMark;

/* The compilations up to that number had been asked for by that time. */
typedef struct CompileMark {
        uint32_t id;
        int64_t time_ns;
} CompileMark;

typedef struct Turnover {
        int64_t unloaded_ns, freed_ns; /* when it was last found to have happened; or 0 */
        int64_t doubted_ns;            /* when a class was last read too late for its sample */
        uint32_t round;                /* of the last look */

        uint64_t unloadings;
        int64_t deficit_peaks[2], peaks_ns; /* of this period and the last */
        LoaderMark marks[MAX_LOADER_MARKS]; /* ascending */
        size_t mark_count;
        uint32_t newest_compile_id;
        CompileMark compile_marks[COMPILE_MARKS]; /* ascending */
        bool has_held_methods[MAX_CODE_HEAPS];
} Turnover;

/* Once the layout is known. */
void turnover_start(Turnover *turnover, JvmMemory *memory, const JvmLayout *layout);
/* Due in each round, so that a change is dated closely, and after each first reading. */
bool turnover_look(Turnover *turnover, JvmMemory *memory, const JvmLayout *layout);

/* These two look, and give the time from which samples can be of what has just been read. A class's loader
 * is added to the evidence that has been begun. */
bool turnover_date_class(Turnover *turnover, JvmMemory *memory, const JvmLayout *layout, uint64_t class,
                         int64_t *ret_ns);
/* A stub has the id 0. */
bool turnover_date_code(Turnover *turnover, JvmMemory *memory, const JvmLayout *layout, uint64_t address,
                        uint32_t compile_id, int64_t *ret_ns);
