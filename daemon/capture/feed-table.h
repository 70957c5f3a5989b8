/* The sources of records beside the CPU sampler. A test daemon links a table of its own, with one more row.
 */
#pragma once

#include "daemon/capture/allocations/allocations.h"
#include "daemon/capture/growth.h"
#include "daemon/capture/oom/oom-feed.h"
#include "daemon/capture/sampler/boost-feed.h"
#include "daemon/capture/user-events/user-events.h"
#include "daemon/capture/waits/waits.h"

#define FEED_ROWS                                                                            \
        user_events_feed_new, waits_feed_new, boost_feed_new, growth_feed_new, oom_feed_new, \
                allocations_feed_new
#define MAX_FEEDS 8

/* NULL after the last row. */
extern FeedConstructor *const feed_table[MAX_FEEDS + 1];
