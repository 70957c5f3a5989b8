/* Gives user events the interpreter frames of their threads, which perf's records lack. */
#pragma once

#include "daemon/capture/sampler/feed.h"
#include "daemon/capture/sampler/perf-sample.h"

typedef struct EventFrames EventFrames;

/* For the BPF back end. It adds what the kernel holds for it to `*buffer_bytes`. */
int event_frames_new(const FeedOptions *options, size_t *buffer_bytes, EventFrames **ret);
void event_frames_free(EventFrames *frames);

/* Readable when it wants a drain. */
int event_frames_fd(const EventFrames *frames);
int64_t event_frames_kernel_time_ns(const EventFrames *frames);

/* Empty if the event has none. Valid until the end of the drain. */
Bytes event_frames_take(EventFrames *frames, const PerfSample *event);

/* All events from before that time have been read. */
void event_frames_end_drain(EventFrames *frames, int64_t start_ns);
