#include "daemon/capture/user-events/event-frames.h"

#include "bpf/event-frames.h"
#include "bpf/event_frames.skel.h"
#include "daemon/capture/sampler/bpf-ring.h"
#include "daemon/capture/sampler/bpf-sampler.h"
#include "daemon/capture/sampler/registers.h"
#include "daemon/capture/user-events/frame-pairing.h"

#define MIN_RING_BYTES (2 * MIB)
#define MAX_RING_BYTES (4 * MIB)

struct EventFrames {
        struct event_frames_bpf *program;
        BpfRing ring;
        FramePairing pairing;
        uint64_t refused; /* captures that were read, and found no room; they count as dropped */
};

void event_frames_free(EventFrames *frames) {
        if (!frames)
                return;
        frame_pairing_deinit(&frames->pairing);
        bpf_ring_close(&frames->ring);
        event_frames_bpf__destroy(frames->program);
        free(frames);
}
DEFINE_CLEANUP(EventFrames *, event_frames_free)

static int load(struct event_frames_bpf *program, const BpfScope *scope, size_t ring_bytes,
                unsigned cpu_count) {
        program->rodata->settings = scope->settings;
        program->rodata->settings.wake_bytes = ring_bytes / 4;
        return bpf_map__set_max_entries(program->maps.frames, (uint32_t) ring_bytes)
                       ?: bpf_map__set_max_entries(program->maps.scratches, cpu_count)
                       ?: bpf_map__reuse_fd(program->maps.scope_pids, scope->pids_fd)
                       ?: bpf_map__reuse_fd(program->maps.scope_cgroups, scope->cgroups_fd)
                       ?: bpf_map__reuse_fd(program->maps.interpreters, scope->interpreters_fd)
                       ?: event_frames_bpf__load(program);
}

int event_frames_new(const FeedOptions *options, size_t *buffer_bytes, EventFrames **ret) {
        size_t ring_bytes =
                memory_ring_bytes(options->sampling->max_memory_bytes, 1, MIN_RING_BYTES, MAX_RING_BYTES);
        unsigned cpu_count;
        int r = cpus_count_possible(&cpu_count);
        if (r < 0)
                return r;

        _cleanup_(event_frames_freep) EventFrames *frames = calloc(1, sizeof *frames);
        if (!frames || !(frames->program = event_frames_bpf__open()))
                return -ENOMEM;
        r = load(frames->program, options->sampler->bpf_scope, ring_bytes, cpu_count);
        if (r < 0)
                return r;
        r = bpf_ring_open(&frames->ring, event_frames_fd(frames), ring_bytes);
        if (r < 0)
                return r;
        r = event_frames_bpf__attach(frames->program);
        if (r < 0)
                return r;

        *buffer_bytes += ring_bytes + INTERPRETER_CAPTURE_BYTES +
                         (size_t) cpu_count * bpf_map__value_size(frames->program->maps.scratches);
        *ret = TAKE_PTR(frames);
        return 0;
}

int event_frames_fd(const EventFrames *frames) {
        return bpf_map__fd(frames->program->maps.frames);
}

int64_t event_frames_kernel_time_ns(const EventFrames *frames) {
        return (int64_t) __atomic_load_n(&frames->program->bss->spent_ns, __ATOMIC_RELAXED);
}

static void describe_anew(EventFrames *frames) {
        __atomic_fetch_add(&frames->program->bss->lost_descriptions, 1, __ATOMIC_RELAXED);
}

static void keep(EventFrames *frames, Bytes record) {
        const struct event_frames *header = (const void *) record.data;
        const struct sample *raw = (const void *) (header + 1);
        const CapturedSample sample = bpf_sample_decode(raw, record.size - sizeof *header);
        const struct interpreted *interpreted = (const void *) sample.interpreted.data;
        const WriteFrames write = {
                .time_ns = (int64_t) raw->time_ns,
                .sp = registers_stack_pointer(&sample.user),
                .dropped_before = header->dropped_before + frames->refused,
                .interpreted = sample.interpreted,
                .has_descriptions = sample.interpreted.size >= sizeof *interpreted && interpreted->news != 0,
        };

        if (frames->pairing.size_bytes < 2 * frames->ring.size_bytes &&
            frame_pairing_add(&frames->pairing, raw->tid, &write) >= 0)
                return;
        frames->refused++;
        if (write.has_descriptions)
                describe_anew(frames);
}

/* The ring is released at the end, so this ends however fast it is written. */
static void collect(EventFrames *frames) {
        for (Bytes record; bpf_ring_next(&frames->ring, &record);)
                keep(frames, record);
        bpf_ring_release(&frames->ring);
}

Bytes event_frames_take(EventFrames *frames, const PerfSample *event) {
        uint64_t written = __atomic_load_n(frames->ring.written_position, __ATOMIC_ACQUIRE);
        collect(frames);

        /* A capture that another CPU has yet to finish hides those behind it. */
        bool is_behind = frames->ring.read_position < written;
        uint64_t dropped =
                __atomic_load_n(&frames->program->bss->dropped, __ATOMIC_RELAXED) + frames->refused;
        return frame_pairing_take(&frames->pairing, event->tid, event->time_ns,
                                  registers_stack_pointer(&event->sample.user),
                                  is_behind ? UINT64_MAX : dropped);
}

void event_frames_end_drain(EventFrames *frames, int64_t start_ns) {
        collect(frames);
        if (frame_pairing_expire(&frames->pairing, start_ns))
                describe_anew(frames);
}
