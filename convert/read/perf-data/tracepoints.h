/* The fields of a tracepoint's records, by the copy of tracefs's `format` file that a perf.data has. A zeroed
 * struct is empty. */
#pragma once

#include "convert/read/perf-data/fields.h"
#include "convert/read/perf/perf-syntax.h"

typedef struct Tracepoints {
        IdMap formats; /* by the tracepoint's number */
} Tracepoints;

void tracepoints_deinit(Tracepoints *tracepoints);

/* Appends `name=value name=value`, or nothing if the sample has no known fields. */
int tracepoints_describe(Tracepoints *tracepoints, const PerfDataHeader *header, const PerfDataSample *sample,
                         Buffer *text);

/* For sched_switch. Returns 1, or 0 if its fields are not known. */
int tracepoints_read_switch(Tracepoints *tracepoints, const PerfDataHeader *header,
                            const PerfDataSample *sample, PerfSwitch *ret);
