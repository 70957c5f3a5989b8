/* Notices the kernel's OOM kills, as a part of RecordMemory. A host that cannot tell them is recorded all the
 * same, with a note. */
#pragma once

#include "daemon/capture/sampler/feed.h"

FeedConstructor oom_feed_new;

/* One for each back end. */
int bpf_oom_feed_new(const FeedOptions *options, Feed **ret);
int perf_oom_feed_new(const FeedOptions *options, Feed **ret);
