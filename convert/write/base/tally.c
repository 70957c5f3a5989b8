#include "convert/write/base/tally.h"

void tally_deinit(Tally *tally) {
        ARRAY_DEINIT(&tally->rows);
        id_map_deinit(&tally->index);
}

int tally_add(Tally *tally, const Event *event) {
        if (event->kind != EVENT_SAMPLE)
                return 0;

        const Sample *sample = &event->sample;
        uint64_t key = (uint64_t) sample->thread << 32 | sample->stack;
        uint64_t known = id_map_get_number(&tally->index, key);
        if (known != 0) {
                weight_add(&tally->rows.items[known - 1].weight, weight_of_sample(sample));
                return 0;
        }
        if (ARRAY_APPEND(&tally->rows, (TallyRow){ .thread = sample->thread,
                                                   .stack = sample->stack,
                                                   .weight = weight_of_sample(sample) }) < 0)
                return -ENOMEM;
        return id_map_put_number(&tally->index, key, tally->rows.count);
}
