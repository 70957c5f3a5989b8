#include "convert/select/backlog.h"

typedef struct SumKey {
        uint32_t thread, stack, type;
        uint32_t magnitude; /* a sum comes back as equal samples, but a diff must know of very unequal ones */
} SumKey;

typedef enum Packing {
        PACKED_WHOLE, /* the event as it is, and then a record's payload */
        PACKED_SAMPLE,
        PACKED_LIKE_PREVIOUS, /* a sample with the type and the weight of the one before it */
} Packing;

void backlog_deinit(Backlog *backlog) {
        interner_deinit(&backlog->sum_keys);
        ARRAY_DEINIT(&backlog->sums);
        buffer_deinit(&backlog->packed);
}

static int add_up(Backlog *backlog, const Event *event) {
        const Sample *sample = &event->sample;
        const SumKey key = { .thread = sample->thread,
                             .stack = sample->stack,
                             .type = sample->type,
                             .magnitude = value_type_is_time(sample->type)
                                                  ? 0
                                                  : (uint32_t) __builtin_clzll(sample->value | 1) };
        uint32_t id;

        int r = interner_put(&backlog->sum_keys, &key, sizeof key, &id);
        if (r < 0 || (r > 0 && ARRAY_APPEND(&backlog->sums, (SampleSum){ .first_ns = event->time_ns }) < 0))
                return -ENOMEM;
        weight_add(&backlog->sums.items[id].weight, weight_of_sample(sample));
        return 0;
}

static void pack_sample(Backlog *backlog, const Event *event) {
        const Sample *sample = &event->sample, *previous = &backlog->previous.sample;
        bool is_alike = sample->type == previous->type && sample->count == previous->count &&
                        sample->value == previous->value && sample->is_stretch == previous->is_stretch;
        Buffer *packed = &backlog->packed;

        buffer_append_u8(packed, is_alike ? PACKED_LIKE_PREVIOUS : PACKED_SAMPLE);
        buffer_append_uleb(packed, (uint64_t) event->time_ns - (uint64_t) backlog->previous.time_ns);
        buffer_append_uleb(packed, sample->thread);
        buffer_append_uleb(packed, sample->stack);
        buffer_append_uleb(packed, sample->cpu);
        if (!is_alike) {
                buffer_append_uleb(packed, sample->type);
                buffer_append_uleb(packed, sample->count);
                buffer_append_uleb(packed, sample->value);
                buffer_append_u8(packed, sample->is_stretch);
        }
        backlog->previous = *event;
}

static void unpack_sample(Cursor *packed, Packing packing, Event *previous) {
        Sample *sample = &previous->sample;

        previous->time_ns = (int64_t) ((uint64_t) previous->time_ns + cursor_uleb(packed));
        sample->thread = (uint32_t) cursor_uleb(packed);
        sample->stack = (uint32_t) cursor_uleb(packed);
        sample->cpu = (uint32_t) cursor_uleb(packed);
        if (packing == PACKED_SAMPLE) {
                sample->type = (uint32_t) cursor_uleb(packed);
                sample->count = cursor_uleb(packed);
                sample->value = cursor_uleb(packed);
                sample->is_stretch = cursor_u8(packed);
        }
}

int backlog_add(Backlog *backlog, const Event *event) {
        if (event->kind == EVENT_SAMPLE && backlog->adds_up)
                return add_up(backlog, event);

        if (event->kind == EVENT_SAMPLE)
                pack_sample(backlog, event);
        else {
                buffer_append_u8(&backlog->packed, PACKED_WHOLE);
                buffer_append(&backlog->packed, event, sizeof *event);
                if (event->kind == EVENT_RECORD)
                        buffer_append(&backlog->packed, event->record.payload.data,
                                      event->record.payload.size);
        }
        return buffer_status(&backlog->packed);
}

/* A sample has one value for all that it counts, so a sum with a remainder takes two. */
static int replay_sum(const SumKey *key, const SampleSum *sum, TakeEvent take, void *userdata, Error *error) {
        uint64_t remainder = sum->weight.value % sum->weight.samples;
        Event event = { .kind = EVENT_SAMPLE,
                        .time_ns = sum->first_ns,
                        .sample = { .thread = key->thread,
                                    .stack = key->stack,
                                    .type = key->type,
                                    .count = sum->weight.samples - remainder,
                                    .value = sum->weight.value / sum->weight.samples } };

        int r = take(userdata, &event, error);
        if (r < 0 || remainder == 0)
                return r;
        event.sample.count = remainder;
        event.sample.value++;
        return take(userdata, &event, error);
}

int backlog_replay(const Backlog *backlog, TakeEvent take, void *userdata, Error *error) {
        Cursor packed = cursor_make(backlog->packed.data, backlog->packed.size, 0);
        Event sample = { .kind = EVENT_SAMPLE }, other;
        int r = 0;

        while (r >= 0 && cursor_remaining(&packed) > 0) {
                Packing packing = cursor_u8(&packed);
                if (packing == PACKED_WHOLE) {
                        cursor_copy(&packed, &other, sizeof other);
                        if (other.kind == EVENT_RECORD)
                                other.record.payload = cursor_bytes(&packed, other.record.payload.size);
                } else
                        unpack_sample(&packed, packing, &sample);
                r = take(userdata, packing == PACKED_WHOLE ? &other : &sample, error);
        }
        for (uint32_t id = 0; r >= 0 && id < backlog->sums.count; id++)
                r = replay_sum((const void *) interner_get(&backlog->sum_keys, id).data,
                               &backlog->sums.items[id], take, userdata, error);
        return r;
}
