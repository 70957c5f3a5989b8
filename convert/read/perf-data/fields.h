/* The fields of the kernel's records, whose layout depends on their event. Results point into the record. */
#pragma once

#include "convert/read/perf-data/container.h"

/* Whose record it is. What it does not tell is 0. */
typedef struct PerfOrigin {
        const PerfAttribute *attribute; /* NULL if the header has no such event */
        uint32_t pid, tid, cpu;
        uint64_t time_ns;
} PerfOrigin;

typedef struct PerfDataSample {
        PerfOrigin origin;
        uint16_t mode; /* PERF_RECORD_MISC_KERNEL and the like */
        uint64_t address, period, cgroup;
        Cursor counters; /* for perf_fields_next_counter() */
        Cursor chain, raw, branches, registers, stack;
        uint64_t register_abi;
        bool fills_stack_copy;
} PerfDataSample;

/* Both return false if the record is damaged. */
bool perf_fields_read_origin(const PerfDataHeader *header, const PerfDataRecord *record, PerfOrigin *ret);
/* Its origin must have an attribute. */
bool perf_fields_read_sample(const PerfDataHeader *header, const PerfDataRecord *record, PerfDataSample *ret);

/* Of a sample that reads the counters of its group, as with `-e '{a,b}:S'`. Returns false after the last. */
bool perf_fields_next_counter(PerfDataSample *sample, uint64_t *ret_id, uint64_t *ret_count);

/* Sets the architecture, the registers and the stack. The first stays unknown without the registers that
 * unwinding needs. */
void perf_fields_read_context(const PerfDataSample *sample, Architecture architecture, UserContext *ret);
