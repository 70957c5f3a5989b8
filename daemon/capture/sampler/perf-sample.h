/* perf samples that have what the unwinder needs: how to ask for them, and how to read them. */
#pragma once

#include "daemon/perf/perf-stream.h"
#include "daemon/records/record.h"

/* What all the samples of one stream hold. Plain data. */
typedef struct PerfSampleLayout {
        uint64_t sample_type;
        uint32_t stack_bytes;
        size_t max_chain_frames;
} PerfSampleLayout;

/* It points into the ring. */
typedef struct PerfSample {
        uint32_t pid, tid, cpu;
        int64_t time_ns;
        uint64_t event_id;
        Cursor raw; /* a tracepoint's own bytes */
        CapturedSample sample;
} PerfSample;

PerfSampleLayout perf_sample_layout(uint32_t stack_bytes, bool with_raw);

/* Like perf_stream_attach(). What the kernel cannot give is taken out of the layout. */
int perf_sample_attach(PerfSampleLayout *layout, PerfStream *stream, const struct perf_event_attr *attributes,
                       const PerfTarget *target);

/* Returns false for another kind of record, and for a process outside our pid namespace. */
bool perf_sample_read(const PerfSampleLayout *layout, PerfRecord *perf, PerfSample *ret);

/* NULL if memory ran out. */
CapturedRecord *perf_sample_to_record(const PerfSample *sample);
