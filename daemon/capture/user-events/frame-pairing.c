#include "daemon/capture/user-events/frame-pairing.h"

#include "common/base/clock.h"

/* A thread may be kept from its CPU between the start of a write and its event. */
#define MAX_WRITE_NS (2 * NS_PER_SEC)

typedef ARRAY(WriteFrames) Writes;

static void release(FramePairing *pairing, WriteFrames *write) {
        pairing->size_bytes -= sizeof *write + write->interpreted.size;
        free((void *) write->interpreted.data);
}

void frame_pairing_deinit(FramePairing *pairing) {
        ID_MAP_FOREACH(entry, &pairing->by_tid) {
                Writes *writes = entry->pointer;
                ARRAY_FOREACH(write, writes)
                        release(pairing, write);
                ARRAY_DEINIT(writes);
                free(writes);
        }
        id_map_deinit(&pairing->by_tid);
}

int frame_pairing_add(FramePairing *pairing, uint32_t tid, const WriteFrames *frames) {
        Writes *writes = id_map_get(&pairing->by_tid, tid);
        if (!writes) {
                _cleanup_free_ Writes *fresh = calloc(1, sizeof *fresh);
                if (!fresh || id_map_put(&pairing->by_tid, tid, fresh) < 0)
                        return -ENOMEM;
                writes = TAKE_PTR(fresh);
        }

        WriteFrames own = *frames;
        _cleanup_free_ uint8_t *copy = malloc(own.interpreted.size + 1);
        if (!copy || ARRAY_RESERVE(writes, writes->count + 1) < 0)
                return -ENOMEM;
        if (own.interpreted.size > 0)
                memcpy(copy, own.interpreted.data, own.interpreted.size);
        own.interpreted.data = TAKE_PTR(copy);
        pairing->size_bytes += sizeof own + own.interpreted.size;
        writes->items[writes->count++] = own;
        return 0;
}

static size_t count_until(const Writes *writes, int64_t time_ns) {
        size_t low = 0, high = writes->count;

        while (low < high) {
                size_t middle = low + (high - low) / 2;
                if (writes->items[middle].time_ns <= time_ns)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

Bytes frame_pairing_take(FramePairing *pairing, uint32_t tid, int64_t time_ns, uint64_t sp,
                         uint64_t dropped) {
        Writes *writes = id_map_get(&pairing->by_tid, tid);
        size_t count = writes ? count_until(writes, time_ns) : 0;
        if (count == 0)
                return (Bytes){ 0 };

        /* With a coarse clock, a write of the same time may have come after the event. */
        if (count > 1 && writes->items[count - 1].time_ns == time_ns)
                return (Bytes){ 0 };

        /* If a capture was lost before the thread's next, that may have been this event's. */
        WriteFrames *write = &writes->items[count - 1];
        if (write->sp != sp ||
            write->dropped_before != (count < writes->count ? write[1].dropped_before : dropped))
                return (Bytes){ 0 };
        write->has_descriptions = false;
        return write->interpreted;
}

bool frame_pairing_expire(FramePairing *pairing, int64_t read_until_ns) {
        ARRAY(uint64_t) idle = { 0 };
        bool has_descriptions = false;

        ID_MAP_FOREACH(entry, &pairing->by_tid) {
                Writes *writes = entry->pointer;
                size_t count = count_until(writes, read_until_ns);

                count -= count > 0 && writes->items[count - 1].time_ns > read_until_ns - MAX_WRITE_NS;
                FOREACH_ARRAY(write, writes->items, count) {
                        has_descriptions |= write->has_descriptions;
                        release(pairing, write);
                }
                writes->count -= count;
                if (writes->count > 0)
                        memmove(writes->items, writes->items + count, writes->count * sizeof *writes->items);
                else
                        (void) ARRAY_APPEND(&idle, entry->key);
        }
        ARRAY_FOREACH(tid, &idle) {
                Writes *writes = id_map_remove(&pairing->by_tid, *tid);
                ARRAY_DEINIT(writes);
                free(writes);
        }
        ARRAY_DEINIT(&idle);
        return has_descriptions;
}
