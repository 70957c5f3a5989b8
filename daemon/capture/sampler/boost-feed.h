/* Tells the sampler which of its processes and cgroups are boosted, and so sampled at the other rate. */
#pragma once

#include "daemon/capture/sampler/feed.h"

FeedConstructor boost_feed_new;
