/* Where the records that come from the kernel and the runtimes go, and where their losses are counted. */
#pragma once

#include "daemon/base/loss.h"
#include "daemon/records/flood-gate.h"
#include "daemon/records/record.h"

typedef struct RecordSink {
        RecordQueue *queue;
        Losses *losses;
        FloodGate *gate;
        int64_t chunk_due_ns; /* from then on, the open chunk waits for a RECORD_WAITS_LISTED to close */
} RecordSink;

/* To be asked before the record of a program's event is made. One that is refused is counted here. */
static inline bool record_sink_admits_event(const RecordSink *sink, uint32_t pid, const EventType *type,
                                            int64_t time_ns) {
        bool admitted = !sink->gate->is_shut && flood_gate_admits(sink->gate, pid, type, time_ns);
        sink->losses->by_reason[sink->gate->is_shut ? LOSS_CPU_LIMIT : LOSS_FLOOD].other_records += !admitted;
        return admitted;
}
