#include "convert/write/base/coverage.h"

/* It keeps the sums of a damaged input within 63 bits. */
#define MAX_ESTIMATE 0x1p53

int spans_add(Spans *spans, Span span) {
        Span *last = spans->count > 0 ? &spans->items[spans->count - 1] : NULL;

        if (span.start_ns >= span.end_ns)
                return 0;
        if (!last || span.start_ns - last->end_ns >= MIN_GAP_NS)
                return ARRAY_APPEND(spans, span);
        *last = span_union(*last, span);
        return 0;
}

int64_t spans_length_ns(const Spans *spans, Span within) {
        int64_t length_ns = 0;

        ARRAY_FOREACH(span, spans) {
                Span part = span_intersection(*span, within);
                if (part.start_ns < part.end_ns)
                        length_ns += part.end_ns - part.start_ns;
        }
        return length_ns;
}

void coverage_deinit(Coverage *coverage) {
        ARRAY_FOREACH(host, &coverage->hosts)
                ARRAY_DEINIT(&host->held);
        ARRAY_DEINIT(&coverage->hosts);
        ARRAY_DEINIT(&coverage->held);
}

HostCoverage *coverage_of_host(const Coverage *coverage, uint32_t host) {
        ARRAY_FOREACH(row, &coverage->hosts)
                if (row->host == host)
                        return row;
        return NULL;
}

int64_t coverage_gap_ns(const Coverage *coverage, const HostCoverage *host, Span span) {
        span = span_intersection(span, host->life);
        return MAX(spans_length_ns(&coverage->held, span) - spans_length_ns(&host->held, span), 0);
}

uint64_t coverage_estimate(const HostCoverage *host, uint64_t weight, int64_t gap_ns) {
        return (uint64_t) MIN((double) weight * (double) gap_ns / (double) MAX(host->held_ns, 1) + 0.5,
                              MAX_ESTIMATE);
}

uint64_t coverage_fill_gaps(const Coverage *coverage, uint32_t host, uint64_t weight) {
        const HostCoverage *row = coverage_of_host(coverage, host);
        return row ? weight + coverage_estimate(row, weight, row->gap_ns) : weight;
}
