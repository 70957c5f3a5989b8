/* Joins the events of the sources that overlap a window into one stream, in time order. A source is open only
 * while the stream is within its time. Afterwards, the span of each one that was read is what it covered. */
#pragma once

#include "common/nettrace/time-queue.h"
#include "convert/read/sources/read-ahead.h"

typedef struct Merge {
        Sources *sources;
        Warnings *warnings;
        Span window;
        size_t next_source;
        struct Lane *lanes;   /* one for each source */
        struct Lane *current; /* gave the last event */
        TimeQueue others;     /* the other open lanes, by their next event */
        ReadAhead *ahead;     /* or NULL */
} Merge;

/* The caller deinits the merge, whatever the result. */
int merge_init(Merge *merge, Sources *sources, Span window, Warnings *warnings, Error *error);
void merge_deinit(Merge *merge);

/* Returns 1 with an event that is valid until the next call, or 0 at the end. Events outside the window come
 * too, since names may follow them. */
int merge_next(Merge *merge, Error *error, const Event **ret);

/* Of the latest event. */
Source *merge_source(const Merge *merge);
