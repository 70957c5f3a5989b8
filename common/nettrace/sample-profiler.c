#include "common/nettrace/sample-profiler.h"

int sample_profiler_write(NettraceWriter *writer, const NettraceOrigin *origin, SampleProfilerType type) {
        static const NettraceField fields[] = { { "Type", NETTRACE_TYPE_INT32, 0 } };
        static const NettraceEventType event_type = { .provider = SAMPLE_PROFILER_PROVIDER,
                                                      .id = SAMPLE_PROFILER_EVENT_ID,
                                                      .name = "ThreadSample",
                                                      .fields = fields,
                                                      .field_count = ELEMENTSOF(fields) };
        uint32_t payload = type;

        return nettrace_writer_add(writer, &event_type, origin,
                                   (Bytes){ (const uint8_t *) &payload, sizeof payload });
}
