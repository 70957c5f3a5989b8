/* Gathers samples as slices of time while the stream runs. When there are too many, the time is cut into ever
 * longer slots, in each of which a thread's equal stacks become one slice. So its memory is bounded by the
 * output's size and the distinct stacks. A zeroed timeline is empty. */
#pragma once

#include "common/base/id-map.h"
#include "convert/write/base/writer.h"

/* Slots so long that all is in the first. */
#define SLOT_SHIFT_UNORDERED 63

typedef struct Slice {
        uint32_t lane; /* a thread of the catalog; in a flame, one of its lanes */
        uint32_t node; /* a stack of the catalog; in a flame, one of its nodes */
        int64_t start_ns;
        Weight weight;
} Slice;

typedef struct Timeline {
        ARRAY(Slice) slices;
        unsigned slot_shift; /* slots are 2^this nanoseconds long; 0 while times are exact */
        bool keeps_gaps;     /* the idle time between slices is shown */
        Span starts;         /* the first and the last of them */
        Weight total;
        size_t max_slices;
        IdMap latest; /* by thread, and within slots by stack too, to a slice + 1 */
} Timeline;

void timeline_deinit(Timeline *timeline);

/* Ignores what is not a sample. */
int timeline_add(Timeline *timeline, const Writer *writer, const Event *event);

static inline uint64_t timeline_slot(const Timeline *timeline, int64_t time_ns) {
        return ((uint64_t) time_ns - (uint64_t) timeline->starts.start_ns) >> timeline->slot_shift;
}

static inline bool timeline_has_order(const Timeline *timeline) {
        return timeline_slot(timeline, timeline->starts.end_ns) > 0;
}

/* Whether what starts then follows what ended then without a pause. A sampler's jitter is no pause. */
bool timeline_adjoins(const Timeline *timeline, int64_t end_ns, int64_t start_ns);

/* Only chooses the next length; the slices are merged by whoever calls it. */
void timeline_lengthen_slots(Timeline *timeline);
