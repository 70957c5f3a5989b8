#include "daemon/chunks/described-frames.h"

typedef struct ProcessFrames {
        uint64_t announcement;
        uint32_t mappings_serial;
        IdMap marks;
} ProcessFrames;

void described_frames_deinit(DescribedFrames *frames) {
        ID_MAP_FOREACH(entry, &frames->by_pid) {
                id_map_deinit(&((ProcessFrames *) entry->pointer)->marks);
                free(entry->pointer);
        }
        id_map_deinit(&frames->by_pid);
        frames->count = 0;
}

static void forget_marks(DescribedFrames *frames, ProcessFrames *own) {
        frames->count -= own->marks.count;
        id_map_deinit(&own->marks);
}

IdMap *described_frames_of(DescribedFrames *frames, const LiveProcess *process, uint64_t announcement) {
        ProcessFrames *own = id_map_get(&frames->by_pid, process->pid);
        if (!own) {
                own = calloc(1, sizeof *own);
                if (!own || id_map_put(&frames->by_pid, process->pid, own) < 0) {
                        free(own);
                        return NULL;
                }
                frames->count++;
        }
        if (own->announcement != announcement || own->mappings_serial != process->address_space.last_serial) {
                forget_marks(frames, own);
                *own = (ProcessFrames){ .announcement = announcement,
                                        .mappings_serial = process->address_space.last_serial };
        }
        return &own->marks;
}

int described_frames_mark(DescribedFrames *frames, IdMap *marks, uint64_t address, uint64_t mark) {
        size_t count_before = marks->count;
        int r = id_map_put_number(marks, address, mark);

        frames->count += marks->count - count_before;
        return r;
}

void described_frames_forget(DescribedFrames *frames, uint32_t pid) {
        ProcessFrames *own = id_map_remove(&frames->by_pid, pid);
        if (!own)
                return;
        forget_marks(frames, own);
        frames->count--;
        free(own);
}
