/* Which parts of the window were recorded: by any input, and by each of several hosts. */
#pragma once

#include "common/base/array.h"
#include "common/base/clock.h"
#include "convert/stream/event.h"

/* Chunks start and end on whole milliseconds, so a shorter gap is rounding. */
#define MIN_GAP_NS (2 * NS_PER_MS)

/* In order, and apart. */
typedef ARRAY(Span) Spans;

/* Takes spans in the order of their starts, and joins those that touch. */
int spans_add(Spans *spans, Span span);

/* How much of `within` lies in them. */
int64_t spans_length_ns(const Spans *spans, Span within);

typedef struct HostCoverage {
        uint32_t host; /* a text */
        /* From its first chunk to its last, whatever the window. Outside that it may not have been there. */
        Span life;
        Spans held;
        int64_t held_ns, gap_ns; /* in the whole window */
} HostCoverage;

typedef struct Coverage {
        Spans held;
        ARRAY(HostCoverage) hosts; /* none unless several folders are read */
} Coverage;

void coverage_deinit(Coverage *coverage);

/* NULL for a host that has no row. */
HostCoverage *coverage_of_host(const Coverage *coverage, uint32_t host);

/* How much of that span the host did not record, though it was there and others did. */
int64_t coverage_gap_ns(const Coverage *coverage, const HostCoverage *host, Span span);

/* What a weight of that host would be without its gaps, at the rate that it has outside them. */
uint64_t coverage_fill_gaps(const Coverage *coverage, uint32_t host, uint64_t weight);

/* Of that weight, the part for `gap_ns` of the host's gaps. */
uint64_t coverage_estimate(const HostCoverage *host, uint64_t weight, int64_t gap_ns);
