/* A value type in one file and one row: with each tick comes a sample of a page of litter, at its stack. */

#include "daemon/capture/feed-table.h"

#define LITTER_BYTES 4096

static const ValueType litter = { .name = "litter", .unit = UNIT_BYTES };

typedef struct LitterFeed {
        Feed base;
        uint64_t seen_arrivals;
} LitterFeed;

static CapturedRecord *litter_at(const CapturedRecord *tick) {
        CapturedSample sample = tick->sample;
        sample.subject =
                (SampleSubject){ .kind = SUBJECT_VALUE, .value_type = &litter, .value = LITTER_BYTES };

        CapturedRecord *record = record_new_sample(&sample);
        if (record) {
                record->pid = tick->pid;
                record->tid = tick->tid;
                record->time_ns = tick->time_ns;
                record->comm = tick->comm;
        }
        return record;
}

/* The sampler was drained just before. The queue may still hold ticks of an earlier drain. */
static void drain(Feed *base, const RecordSink *sink) {
        LitterFeed *feed = (LitterFeed *) base;
        RecordQueue *queue = sink->queue;

        for (size_t i = 0, count = queue->records.count - queue->head; i < count; i++) {
                const CapturedRecord *record = queue->records.items[queue->head + i];
                if (record_is_tick(record) && record->arrival >= feed->seen_arrivals &&
                    record_queue_push(queue, litter_at(record)) < 0)
                        sink->losses->by_reason[LOSS_NO_MEMORY].other_records++;
        }
        feed->seen_arrivals = queue->arrivals;
}

static void litter_feed_free(Feed *base) {
        free(base);
}

static int litter_feed_new(const FeedOptions *options, Error *error, Feed **ret) {
        LitterFeed *feed = malloc(sizeof *feed);
        if (!feed)
                return -ENOMEM;

        *feed = (LitterFeed){ .base = { .fd = -1, .free = litter_feed_free, .drain = drain } };
        *ret = &feed->base;
        return 0;
}

/* The linker takes this in place of daemon/capture/feed-table.c. */
FeedConstructor *const feed_table[MAX_FEEDS + 1] = { FEED_ROWS, litter_feed_new, NULL };
