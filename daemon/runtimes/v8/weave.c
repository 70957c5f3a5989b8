/* Puts V8's frames among the native ones, and checks each walk by the other. */
#include "daemon/runtimes/v8/v8.h"

/* A regular expression's code, or JSEntry as it starts, runs while V8 says that it has been left. */
#define MAX_UNMATCHED_FRAMES 1

static bool holds(const Weave *weave, size_t place, uint64_t anchor) {
        return weave->natives[place].sp <= anchor && anchor < weave->natives[place + 1].sp;
}

bool v8_weave(Weave *weave) {
        size_t next = 0, unmatched = 0, place = 0;

        for (; place + 1 < weave->native_count && weave->natives[place + 1].sp != 0; place++) {
                bool is_own = is_in_loop(weave->facts, &weave->natives[place]);
                size_t first = next;

                for (; next < weave->frame_count && holds(weave, place, weave->frames[next].anchor); next++) {
                        /* A native function's saved registers may look like a frame of V8's. */
                        if (!is_own)
                                weave->frames[next].flags = FRAME_IS_HIDDEN;
                        if (weave->frames[next].flags & V8_FRAME_LACKS_CODE)
                                return false;
                        /* A builtin there does its work for the function. */
                        weave->places[next] = (uint16_t) (place + 1);
                }
                unmatched +=
                        is_own && next == first && (next < weave->frame_count || weave->natives_are_whole);
        }
        if (unmatched > MAX_UNMATCHED_FRAMES || (next < weave->frame_count && weave->natives_are_whole))
                return false;

        while (next < weave->frame_count)
                weave->places[next++] = (uint16_t) weave->native_count;
        return true;
}
