/* A source of records beside the CPU sampler, such as waits, user events or samples of another value. Each
 * has a constructor, which is a row in feed-table.h. */
#pragma once

#include "common/nettrace/format.h"
#include "daemon/capture/sampler/sampler.h"
#include "daemon/settings/sources.h"

typedef struct FeedOptions {
        const SamplerOptions *sampling; /* only lent, like the extras */
        const Extras *extras;
        Sampler *sampler; /* it outlives the feed */
        Errands *errands; /* likewise */
        Buffer *lacking;  /* takes a sentence and a space from a feed that stays away, for the note */
} FeedOptions;

/* All but `free` are optional. */
typedef struct Feed Feed;
struct Feed {
        int fd; /* watched by edge, for when it wants draining before the next tick; or -1 */
        size_t buffer_bytes;
        unsigned recorded;                   /* RECORDED_* */
        struct AllocationBoost *allocations; /* itself, if it is that */

        void (*free)(Feed *feed);
        /* As for a sampler, and called after the sampler's. */
        int (*add_process)(Feed *feed, uint32_t pid, Error *error);
        int (*add_cgroup)(Feed *feed, uint64_t id, int dir_fd);
        void (*remove_cgroup)(Feed *feed, uint64_t id);
        /* Threads may have come into scope as they slept. */
        void (*expect_arrivals)(Feed *feed);
        /* Sees each side-band record that is in scope. */
        void (*observe)(Feed *feed, const CapturedRecord *record);
        void (*drain)(Feed *feed, const RecordSink *sink);
        /* As for a sampler. */
        void (*slow_down)(Feed *feed, unsigned slowdown);
        /* Comes before the drain of each flush. `for_reader` is set if an export or a status waits for it. */
        void (*prepare_flush)(Feed *feed, bool for_reader);
        /* Comes before that if the reader wants waits, and as the recording ends. */
        void (*list_open_waits)(Feed *feed);
        /* What its BPF programs have taken. */
        int64_t (*kernel_time_ns)(const Feed *feed);
        /* What the user should know of it now, or NULL. */
        const char *(*note)(const Feed *feed);
};

/* Leaves *ret alone if the options do not ask for that feed. */
typedef int FeedConstructor(const FeedOptions *options, Error *error, Feed **ret);
