/* perf's side-band records: what processes map, start, execute, call themselves and end. */
#pragma once

#include <limits.h>

#include "daemon/perf/perf-stream.h"
#include "daemon/records/record.h"

#define SIDEBAND_MAX_RECORD_BYTES (PATH_MAX + 128)

int sideband_stream_new(const CpuList *cpus, PerfStream **ret);
int sideband_attach(PerfStream *stream, const PerfTarget *target);

/* Gives NULL for a record of no use, and for one about a process outside our pid namespace. */
int sideband_decode(PerfRecord *perf, CapturedRecord **ret, uint64_t *ret_event_id);
