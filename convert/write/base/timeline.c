#include "convert/write/base/timeline.h"

/* The slices that are kept: as many as may well fit the output, and room for each stack to recur. */
#define OUTPUT_BYTES_PER_SLICE 90
#define MIN_SLICES (64 * KIB)
#define SLICES_PER_STACK 4

/* About a millisecond, below which few samplers go. */
#define FIRST_SLOT_SHIFT 20

void timeline_deinit(Timeline *timeline) {
        ARRAY_DEINIT(&timeline->slices);
        id_map_deinit(&timeline->latest);
}

bool timeline_adjoins(const Timeline *timeline, int64_t end_ns, int64_t start_ns) {
        return !timeline->keeps_gaps || start_ns <= end_ns ||
               (uint64_t) start_ns - (uint64_t) end_ns <= timeline->total.value / timeline->total.samples / 2;
}

void timeline_lengthen_slots(Timeline *timeline) {
        timeline->slot_shift = MIN(MAX(timeline->slot_shift + 1, FIRST_SLOT_SHIFT), SLOT_SHIFT_UNORDERED);
}

/* Where each thread has a lane of its own, the samples of others do not come between two of its own. */
static int add_exact(Timeline *timeline, const Slice *slice, bool by_thread) {
        size_t known = by_thread ? id_map_get_number(&timeline->latest, slice->lane) : timeline->slices.count;
        Slice *last = known > 0 ? &timeline->slices.items[known - 1] : NULL;

        if (last && last->lane == slice->lane && last->node == slice->node &&
            timeline_adjoins(timeline, last->start_ns + (int64_t) last->weight.value, slice->start_ns)) {
                weight_add(&last->weight, slice->weight);
                return 0;
        }
        if (ARRAY_APPEND(&timeline->slices, *slice) < 0)
                return -ENOMEM;
        return by_thread ? id_map_put_number(&timeline->latest, slice->lane, timeline->slices.count) : 0;
}

static int add_to_slot(Timeline *timeline, Slice slice) {
        uint64_t key = (uint64_t) slice.lane << 32 | slice.node;
        uint64_t known = id_map_get_number(&timeline->latest, key);

        if (known != 0) {
                Slice *latest = &timeline->slices.items[known - 1];
                if (timeline_slot(timeline, latest->start_ns) == timeline_slot(timeline, slice.start_ns)) {
                        weight_add(&latest->weight, slice.weight);
                        return 0;
                }
        }
        if (ARRAY_APPEND(&timeline->slices, slice) < 0)
                return -ENOMEM;
        return id_map_put_number(&timeline->latest, key, timeline->slices.count);
}

static int make_room(Timeline *timeline, const Writer *writer) {
        size_t wanted = MAX(writer->options.max_bytes / OUTPUT_BYTES_PER_SLICE,
                            interner_count(&writer->catalog->stacks) * SLICES_PER_STACK);

        timeline->max_slices = MAX(timeline->max_slices, MAX(wanted, MIN_SLICES));
        while (timeline->slices.count > timeline->max_slices / 4 * 3 &&
               (timeline->slot_shift == 0 || timeline_has_order(timeline))) {
                size_t count = TAKE_GENERIC(timeline->slices.count, 0);

                timeline_lengthen_slots(timeline);
                id_map_clear(&timeline->latest);
                for (size_t i = 0; i < count; i++)
                        if (add_to_slot(timeline, timeline->slices.items[i]) < 0)
                                return -ENOMEM;
        }
        /* What is still there is distinct. */
        if (timeline->slices.count > timeline->max_slices / 4 * 3)
                timeline->max_slices = timeline->slices.count * 2;
        return 0;
}

int timeline_add(Timeline *timeline, const Writer *writer, const Event *event) {
        if (event->kind != EVENT_SAMPLE)
                return 0;

        const Sample *sample = &event->sample;
        Slice slice = { .lane = sample->thread,
                        .node = sample->stack,
                        .start_ns = event->time_ns,
                        .weight = weight_of_sample(sample) };
        if (timeline->keeps_gaps)
                slice.start_ns -= (int64_t) slice.weight.value;

        Span start = { .start_ns = slice.start_ns, .end_ns = slice.start_ns };
        timeline->starts = timeline->total.samples > 0 ? span_union(timeline->starts, start) : start;
        weight_add(&timeline->total, slice.weight);
        if (timeline->slices.count >= timeline->max_slices && make_room(timeline, writer) < 0)
                return -ENOMEM;
        return timeline->slot_shift == 0 ? add_exact(timeline, &slice, writer->options.by == BY_THREAD)
                                         : add_to_slot(timeline, slice);
}
