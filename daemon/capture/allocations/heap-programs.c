#include "daemon/capture/allocations/heap-programs.h"

#include <bpf/bpf.h>

#include "bpf/allocator-calls.h"
#include "bpf/heap.h"
#include "bpf/heap.skel.h"
#include "common/base/clock.h"
#include "daemon/capture/allocations/heap-records.h"
#include "daemon/capture/sampler/bpf-ring.h"
#include "daemon/capture/sampler/bpf-sampler.h"

#define MIN_RING_BYTES (2 * MIB)
#define MAX_RING_BYTES (4 * MIB)
/* Well below where the programs begin to thin their samples out. */
#define WAKE_SHARE 16
/* For threads that are preempted while they hold one. */
#define SPARE_SCRATCHES 4
/* What the kernel adds to an entry of a hash map. */
#define ENTRY_OVERHEAD_BYTES 64
/* Drains are a second apart, or less. */
#define REPORT_INTERVAL_NS (500 * NS_PER_MS)
/* The blocks of heaps that are gone are cleared away once they take this part of the map. */
#define ORPHANS_SHARE 16
#define BLOCKS_AT_ONCE 512

struct HeapPrograms {
        struct heap_bpf *object;
        BpfRing ring;
        HeapRecords records;
        struct heap_counters reported;
        int64_t report_due_ns;
};

void heap_programs_free(HeapPrograms *programs) {
        if (!programs)
                return;
        heap_records_deinit(&programs->records);
        bpf_ring_close(&programs->ring);
        heap_bpf__destroy(programs->object);
        free(programs);
}

static int configure(struct heap_bpf *object, const FeedOptions *options, int attach_type) {
        const BpfScope *scope = options->sampler->bpf_scope;
        size_t ring =
                memory_ring_bytes(options->sampling->max_memory_bytes, 2, MIN_RING_BYTES, MAX_RING_BYTES);
        size_t blocks = ring / HEAP_RING_BYTES_PER_BLOCK;
        size_t scratches = MIN(options->sampling->cpus->count + SPARE_SCRATCHES, (size_t) HEAP_MAX_SCRATCHES);

        object->rodata->settings = scope->settings;
        object->rodata->settings.wake_bytes = ring / WAKE_SHARE;
        object->rodata->ring_bytes = ring;
        object->rodata->max_blocks = blocks;
        return bpf_map__set_max_entries(object->maps.news, (uint32_t) ring)
                       ?: bpf_map__set_max_entries(object->maps.blocks, (uint32_t) blocks)
                       ?: bpf_map__set_max_entries(object->maps.scratches, (uint32_t) scratches)
                       ?: bpf_map__reuse_fd(object->maps.scope_pids, scope->pids_fd)
                       ?: bpf_map__reuse_fd(object->maps.scope_cgroups, scope->cgroups_fd)
                       ?: bpf_map__reuse_fd(object->maps.interpreters, scope->interpreters_fd)
                       ?: bpf_program__set_expected_attach_type(object->progs.on_entry, attach_type)
                       ?: bpf_program__set_expected_attach_type(object->progs.on_return, attach_type);
}

static int load(HeapPrograms *programs, const FeedOptions *options, int attach_type) {
        struct heap_bpf *object = programs->object = heap_bpf__open();
        if (!object)
                return negative_errno();

        int r = configure(object, options, attach_type) ?: heap_bpf__load(object);
        for (uint32_t slot = 0; r >= 0 && slot < bpf_map__max_entries(object->maps.scratches); slot++)
                r = bpf_map_update_elem(bpf_map__fd(object->maps.idle_scratches), NULL, &slot, BPF_ANY);
        if (r < 0)
                return r;

        if (!(object->links.end_at_exit = bpf_program__attach(object->progs.end_at_exit)) ||
            !(object->links.end_at_exec = bpf_program__attach(object->progs.end_at_exec)))
                return negative_errno();
        return bpf_ring_open(&programs->ring, heap_programs_fd(programs), object->rodata->ring_bytes);
}

int heap_programs_new(const FeedOptions *options, int attach_type, Error *error, HeapPrograms **ret) {
        _cleanup_(heap_programs_freep) HeapPrograms *programs = calloc(1, sizeof *programs);
        if (!programs || heap_records_init(&programs->records) < 0)
                return -ENOMEM;

        int r = load(programs, options, attach_type);
        if (r < 0)
                return error_set(error, r,
                                 "the kernel refused the BPF programs for allocations: %m. Do without "
                                 "--allocations; NETTRACED_DEBUG_BPF=1 in the daemon's environment shows the "
                                 "details.");
        *ret = TAKE_PTR(programs);
        return 0;
}

int heap_programs_fd(const HeapPrograms *programs) {
        return bpf_map__fd(programs->object->maps.news);
}

int heap_programs_entry_fd(const HeapPrograms *programs) {
        return bpf_program__fd(programs->object->progs.on_entry);
}

int heap_programs_return_fd(const HeapPrograms *programs) {
        return bpf_program__fd(programs->object->progs.on_return);
}

int heap_programs_processes_fd(const HeapPrograms *programs) {
        return bpf_map__fd(programs->object->maps.processes);
}

size_t heap_programs_buffer_bytes(const HeapPrograms *programs) {
        const struct heap_bpf *object = programs->object;
        const struct bpf_map *maps[] = { object->maps.processes, object->maps.heaps, object->maps.calls,
                                         object->maps.blocks,    object->maps.sites, object->maps.scratches };
        size_t bytes = object->rodata->ring_bytes + INTERPRETER_CAPTURE_BYTES;

        FOREACH_ARRAY(map, maps, ELEMENTSOF(maps)) {
                bool is_hash = bpf_map__type(*map) == BPF_MAP_TYPE_HASH;
                bytes += (size_t) bpf_map__max_entries(*map) *
                         (bpf_map__value_size(*map) +
                          (is_hash ? bpf_map__key_size(*map) + ENTRY_OVERHEAD_BYTES : 0));
        }
        return bytes;
}

int64_t heap_programs_kernel_time_ns(const HeapPrograms *programs) {
        return (int64_t) __atomic_load_n(&programs->object->bss->counters.sampling_ns, __ATOMIC_RELAXED);
}

void heap_programs_slow_down(HeapPrograms *programs, unsigned slowdown) {
        __atomic_store_n(&programs->object->data->slowdown, slowdown, __ATOMIC_RELAXED);
}

/* A heap that is taken out of the map begins anew if its process is probed again. */
static void notice_left_heaps(HeapPrograms *programs) {
        ID_MAP_FOREACH(entry, &programs->records.heaps) {
                FollowedHeap *heap = entry->pointer;
                struct probed_process process;
                heap->is_left =
                        bpf_map_lookup_elem(heap_programs_processes_fd(programs), &heap->pid, &process) < 0 &&
                        bpf_map_delete_elem(bpf_map__fd(programs->object->maps.heaps), &heap->pid) >= 0;
        }
}

static void clear_orphans(HeapPrograms *programs) {
        int fd = bpf_map__fd(programs->object->maps.blocks);
        struct heap_block_key keys[BLOCKS_AT_ONCE];
        uint64_t numbers[BLOCKS_AT_ONCE];
        uint32_t position = 0;

        for (int r = 0, is_first = true; r == 0; is_first = false) {
                uint32_t count = BLOCKS_AT_ONCE;
                r = bpf_map_lookup_batch(fd, is_first ? NULL : &position, &position, keys, numbers, &count,
                                         NULL);
                if (r < 0 && r != -ENOENT)
                        return;
                FOREACH_ARRAY(key, keys, count)
                        if (id_map_get_number(&programs->records.gone, key->heap) &&
                            bpf_map_delete_elem(fd, key) >= 0)
                                __atomic_fetch_sub(&programs->object->bss->counters.blocks, 1,
                                                   __ATOMIC_RELAXED);
        }
        id_map_clear(&programs->records.gone);
        programs->records.orphans = 0;
}

static void count_losses(HeapPrograms *programs, const RecordSink *sink) {
        const struct heap_counters *counters = &programs->object->bss->counters;
        uint64_t frees = bpf_take_count(&counters->lost_frees, &programs->reported.lost_frees);

        heap_records_lose_frees(&programs->records, frees);
        sink->losses->by_reason[LOSS_RING_FULL].other_records +=
                frees + bpf_take_count(&counters->ring_full, &programs->reported.ring_full);
        sink->losses->by_reason[LOSS_NO_MEMORY].other_records +=
                bpf_take_count(&counters->no_room, &programs->reported.no_room);
}

void heap_programs_drain(HeapPrograms *programs, const RecordSink *sink) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        bool reports = now_ns >= programs->report_due_ns;

        if (reports)
                notice_left_heaps(programs);
        for (Bytes news; bpf_ring_next(&programs->ring, &news);)
                heap_records_add(&programs->records, news, sink);
        bpf_ring_release(&programs->ring);
        count_losses(programs, sink);
        if (!reports)
                return;

        heap_records_report(&programs->records, now_ns, sink);
        programs->report_due_ns = now_ns + REPORT_INTERVAL_NS;
        if (programs->records.orphans >= programs->object->rodata->max_blocks / ORPHANS_SHARE)
                clear_orphans(programs);
}
