/* Samples of `growth`: the stacks that make processes gain resident memory. It needs the BPF back end. */
#pragma once

#include "daemon/capture/sampler/feed.h"

FeedConstructor growth_feed_new;
