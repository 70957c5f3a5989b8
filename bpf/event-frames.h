/* What the program that captures the interpreter frames of user events sends. */
#pragma once

#include "sampler.h"

/* Followed by a struct sample that has nothing but interpreter frames. */
struct event_frames {
        __u64 dropped_before; /* how many had found no room in the ring, of any thread */
};
