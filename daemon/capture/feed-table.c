#include "daemon/capture/feed-table.h"

FeedConstructor *const feed_table[MAX_FEEDS + 1] = { FEED_ROWS, NULL };
