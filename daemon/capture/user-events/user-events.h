/* Records the kernel's user_events tracepoints, through perf rings of their own. */
#pragma once

#include "daemon/capture/sampler/feed.h"

FeedConstructor user_events_feed_new;
