/* Keeps the interpreter frames that were captured as threads began to write, until their events are read. An
 * event gets the frames of its own write, or none. A zeroed one is empty. */
#pragma once

#include "common/base/array.h"
#include "common/base/cursor.h"
#include "common/base/id-map.h"

typedef struct WriteFrames {
        int64_t time_ns;
        uint64_t sp;
        uint64_t dropped_before; /* the count of all threads' captures that were lost until then */
        Bytes interpreted;
        bool has_descriptions; /* that have yet to be passed on */
} WriteFrames;

typedef struct FramePairing {
        IdMap by_tid;
        size_t size_bytes;
} FramePairing;

void frame_pairing_deinit(FramePairing *pairing);

/* Copies the frames. Those of one thread come in order of time. */
int frame_pairing_add(FramePairing *pairing, uint32_t tid, const WriteFrames *frames);

/* Valid until the next expiry. `dropped` is the count of lost captures, read after the last was added. */
Bytes frame_pairing_take(FramePairing *pairing, uint32_t tid, int64_t time_ns, uint64_t sp, uint64_t dropped);

/* Forgets the writes whose events would have been read by then. Returns whether descriptions went with them.
 */
bool frame_pairing_expire(FramePairing *pairing, int64_t read_until_ns);
