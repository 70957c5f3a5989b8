/* The feed of blocked time: it loads bpf/waits.bpf.c, takes the waits that end from its ring, and has the
 * open ones listed whenever a reader or the end of a chunk needs them (docs/waits.md). */
#pragma once

#include "daemon/capture/sampler/feed.h"

FeedConstructor waits_feed_new;
