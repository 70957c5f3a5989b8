#include "daemon/runtimes/interpreters/weave.h"

/* No frame is as large. Beyond it lies another stack. */
#define MAX_FRAME_BYTES (8 * MIB)

bool is_in_loop(const InterpreterFacts *facts, const NativeFrame *native) {
        FOREACH_ARRAY(range, facts->loop, native->link_address != 0 ? MAX_LOOP_RANGES : 0)
                if (native->link_address - range->start < range->size)
                        return true;
        return native->is_generated && facts->generated_code_is_loop;
}

/* A frame reaches up to its caller's stack pointer. */
static size_t find_holder(const Weave *weave, size_t first, uint64_t anchor) {
        for (size_t i = first; i + 1 < weave->native_count; i++) {
                uint64_t start = weave->natives[i].sp, end = weave->natives[i + 1].sp;
                if (start != 0 && start <= anchor && anchor < end && end - start <= MAX_FRAME_BYTES)
                        return i;
        }
        return weave->native_count;
}

static size_t find_outermost(const Weave *weave, size_t first) {
        for (size_t i = weave->native_count; weave->natives_are_whole && i > first; i--)
                if (weave->natives[i - 1].link_address != 0)
                        return i - 1;
        return weave->native_count;
}

static void place_until(Weave *weave, size_t *placed, size_t end, size_t place) {
        while (*placed < end)
                weave->places[(*placed)++] = (uint16_t) place;
}

bool weave_by_anchors(Weave *weave) {
        size_t placed = 0, place = 0;

        for (size_t i = 0; i < weave->frame_count; i++)
                if (weave->frames[i].anchor != 0) {
                        place = find_holder(weave, place, weave->frames[i].anchor);
                        place_until(weave, &placed, i + 1, place);
                }
        if (placed < weave->frame_count) {
                place = find_outermost(weave, place);
                place_until(weave, &placed, weave->frame_count, place);
        }
        return place < weave->native_count || !weave->natives_are_whole;
}

static size_t count_loops(const Weave *weave) {
        size_t count = 0;

        FOREACH_ARRAY(native, weave->natives, weave->native_count)
                count += is_in_loop(weave->facts, native);
        return count;
}

static bool ends_run(const Weave *weave, size_t index) {
        return weave->frames[index].flags & FRAME_IS_ENTRY || index + 1 == weave->frame_count;
}

static size_t next_loop(const Weave *weave, size_t place) {
        while (place < weave->native_count && !is_in_loop(weave->facts, &weave->natives[place]))
                place++;
        return MIN(place, weave->native_count);
}

/* At the leaf, the loop may have been entered before its frame is linked, or the other way round. So whole
 * stacks are matched from the root. */
bool weave_by_entries(Weave *weave) {
        size_t runs = 0, loops = count_loops(weave), placed = 0, next = 0;

        for (size_t i = 0; i < weave->frame_count; i++)
                runs += ends_run(weave, i);
        if (weave->natives_are_whole && (runs > loops + 1 || loops > runs + 1))
                return false;
        if (weave->natives_are_whole && loops > runs)
                next = next_loop(weave, 0) + 1;

        bool lacks_loop = weave->natives_are_whole && runs > loops;
        for (size_t i = 0; i < weave->frame_count; i++) {
                if (!ends_run(weave, i))
                        continue;
                if (TAKE_GENERIC(lacks_loop, false)) {
                        while (next < next_loop(weave, 0) && weave->natives[next].link_address == 0)
                                next++;
                        place_until(weave, &placed, i + 1, next);
                        continue;
                }
                size_t place = next_loop(weave, next);
                place_until(weave, &placed, i + 1, place);
                next = place + 1;
        }
        return true;
}
