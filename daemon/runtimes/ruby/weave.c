/* Each native call of the loop runs the frames from one entry up to the next. */
#include "daemon/runtimes/ruby/ruby.h"

/* A coroutine's first native frame, which has no caller, is smaller. */
#define MAX_FIRST_FRAME_BYTES KIB

static bool is_interpreter(const NativeFrame *native) {
        return native->link_address != 0 || native->is_generated;
}

static size_t next_loop(const Weave *weave, size_t place) {
        while (place < weave->native_count && !is_in_loop(weave->facts, &weave->natives[place]))
                place++;
        return MIN(place, weave->native_count);
}

static void accept_coroutine_start(Weave *weave) {
        uint64_t start = weave->frames[weave->frame_count - 1].anchor;
        const NativeFrame *first = weave->native_count > 0 ? &weave->natives[weave->native_count - 1] : NULL;

        if (start != 0 && first && first->link_address != 0 && start - first->sp <= MAX_FIRST_FRAME_BYTES)
                weave->natives_are_whole = true;
}

/* Compiled code stores its position only when it calls a method, so that of the leaf may be any. */
static void place_compiled_leaf(Weave *weave) {
        size_t loop = next_loop(weave, 0), place = 0;

        while (place < loop && !weave->natives[place].is_generated)
                place++;
        if (place < loop || loop == weave->native_count)
                weave->frames[0].offset = 0;
        if (place < loop)
                weave->places[0] = (uint16_t) MIN(place, weave->places[0]);
}

/* Going towards the leaf, the interpreter's first frame after some foreign ones; `place` if there is none. */
static size_t find_callback(const Weave *weave, size_t place, size_t innermost) {
        for (size_t i = place; i > innermost; i--)
                if (i < weave->native_count && !is_interpreter(&weave->natives[i]) &&
                    is_interpreter(&weave->natives[i - 1]))
                        return i - 1;
        return place;
}

/* The C methods that an extension calls come after its native frames. */
static void place_run(Weave *weave, size_t first, size_t end, size_t place, size_t innermost) {
        for (size_t i = end; i > first; i--) {
                weave->places[i - 1] = (uint16_t) place;
                if (weave->frames[i - 1].flags & RUBY_FRAME_IS_EXTENSION)
                        place = find_callback(weave, place, innermost);
        }
}

static size_t count_entries(const Weave *weave) {
        size_t count = 0;

        FOREACH_ARRAY(frame, weave->frames, weave->frame_count)
                count += frame->flags & FRAME_IS_ENTRY ? 1 : 0;
        return count;
}

static size_t count_loops(const Weave *weave) {
        size_t count = 0;

        FOREACH_ARRAY(native, weave->natives, weave->native_count)
                count += is_in_loop(weave->facts, native);
        return count;
}

static size_t find_innermost(const Weave *weave) {
        size_t place = 0;

        while (place < weave->native_count && !is_interpreter(&weave->natives[place]))
                place++;
        return place;
}

static size_t find_outermost(const Weave *weave, size_t innermost) {
        for (size_t i = weave->native_count; weave->natives_are_whole && i > innermost; i--)
                if (is_interpreter(&weave->natives[i - 1]))
                        return i - 1;
        return weave->native_count;
}

/* At the leaf, an entry is pushed before its loop is called, and popped before that returns. The frames
 * beyond the last entry are C methods that no loop has called. */
bool ruby_weave(Weave *weave) {
        if (weave->frame_count == 0)
                return true;
        accept_coroutine_start(weave);

        size_t entries = count_entries(weave),
               loops = weave->natives_are_whole ? count_loops(weave) : entries;
        if (entries > loops + 1 || loops > entries + 1)
                return false;

        size_t first = 0, next = loops > entries ? next_loop(weave, 0) + 1 : 0;
        for (size_t i = 0; i < weave->frame_count; i++) {
                if (!(weave->frames[i].flags & FRAME_IS_ENTRY))
                        continue;

                bool lacks_loop = first == 0 && entries > loops;
                size_t place = lacks_loop ? find_innermost(weave) : next_loop(weave, next);
                place_run(weave, first, i + 1, place, next);
                first = i + 1;
                next = lacks_loop ? place : MIN(place + 1, weave->native_count);
        }
        place_run(weave, first, weave->frame_count, find_outermost(weave, next), next);
        place_compiled_leaf(weave);
        return true;
}
