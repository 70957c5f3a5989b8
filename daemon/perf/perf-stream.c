#include "daemon/perf/perf-stream.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/base/id-map.h"
#include "daemon/opener/client.h"

/* The kernel lifts a throttle at its next tick. */
#define MAX_THROTTLE_NS (10 * NS_PER_MS)
#define MIN_RING_RECORDS 2
#define ANY_CPU (~0U)

typedef struct Ring {
        unsigned cpu;
        int fd; /* a silent event on the daemon itself, so that the ring outlasts any target */
        struct perf_event_mmap_page *page;
        size_t data_bytes;
        int64_t throttled_since_ns;
        bool was_busy; /* at the last drain */
        bool is_paused;
        uint64_t taken;     /* the position that perf_stream_take_last() goes on from */
        uint64_t previewed; /* where the next drain ends, if the stream has been previewed */
} Ring;

typedef struct AttachedEvent {
        int fd;
        uint64_t id;
        uint64_t cgroup_id;
        uint64_t period_ns; /* as it was asked for; 0 if it is not to slow down */
        bool is_thread_clock;
} AttachedEvent;

typedef struct Counts {
        uint64_t value;
        uint64_t lost; /* 0 unless the kernel counts losses */
} Counts;

struct PerfStream {
        PerfStreamOptions options;
        ARRAY(Ring) rings;
        ARRAY(AttachedEvent) events;
        IdMap tag_by_id;
        ARRAY(uint64_t) retired_ids; /* of closed events whose records may still wait */
        int epoll_fd;
        unsigned slowdown;
        bool kernel_counts_losses, wants_recount, is_previewed;
        uint64_t lost_in_records, lost_by_closed_events, lost_reported;
        uint64_t wrapped[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

static size_t page_bytes(void) {
        return (size_t) sysconf(_SC_PAGESIZE);
}

static int open_event(struct perf_event_attr *attributes, pid_t pid, unsigned cpu, unsigned long flags) {
        attributes->size = sizeof *attributes;
        attributes->sample_type |= PERF_STREAM_SAMPLE_TYPE;
        attributes->sample_id_all = attributes->use_clockid = attributes->disabled = true;
        attributes->clockid = CLOCK_MONOTONIC;

        const OpenerRequest request = { .kind = OPEN_PERF_EVENT,
                                        .tid = pid ?: gettid(),
                                        .cpu = (int32_t) cpu,
                                        .attributes = *attributes };
        return opener_open(&request, flags & PERF_FLAG_PID_CGROUP ? pid : -1);
}

int perf_hold_tracepoint(uint64_t id) {
        return open_event(&(struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT, .config = id }, 0, ANY_CPU,
                          0);
}

static void close_rings(PerfStream *stream) {
        ARRAY_FOREACH(ring, &stream->rings) {
                munmap(ring->page, page_bytes() + ring->data_bytes);
                close(ring->fd);
        }
        stream->rings.count = 0;
}

/* Returns -ENOBUFS if the ring is more than this user may lock. */
static int add_ring(PerfStream *stream, unsigned cpu, size_t data_bytes) {
        struct perf_event_attr attributes = {
                .type = PERF_TYPE_SOFTWARE,
                .config = PERF_COUNT_SW_DUMMY,
                .exclude_kernel = true,
                .watermark = true,
                .wakeup_watermark = stream->options.wake_at_once ? 1 : (uint32_t) (data_bytes / 4),
                .read_format = PERF_FORMAT_LOST,
        };
        _cleanup_close_ int fd = open_event(&attributes, 0, cpu, 0);
        stream->kernel_counts_losses = fd >= 0;
        if (fd == -EINVAL) { /* before Linux 6.0 */
                attributes.read_format = 0;
                fd = open_event(&attributes, 0, cpu, 0);
        }
        if (fd < 0)
                return fd;
        if (ARRAY_RESERVE(&stream->rings, stream->rings.count + 1) < 0)
                return -ENOMEM;
        if (epoll_ctl(stream->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }) < 0)
                return negative_errno();

        void *page = mmap(NULL, page_bytes() + data_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (page == MAP_FAILED)
                return errno == EPERM || errno == ENOMEM ? -ENOBUFS : negative_errno();

        stream->rings.items[stream->rings.count++] =
                (Ring){ .cpu = cpu, .fd = TAKE_FD(fd), .page = page, .data_bytes = data_bytes };
        return 0;
}

static int add_rings(PerfStream *stream, const CpuList *cpus, size_t data_bytes) {
        ARRAY_FOREACH(cpu, cpus) {
                int r = add_ring(stream, *cpu, data_bytes);
                if (r < 0) {
                        close_rings(stream);
                        return r;
                }
        }
        return 0;
}

int perf_stream_new(const CpuList *cpus, const PerfStreamOptions *options, PerfStream **ret) {
        _cleanup_(perf_stream_freep) PerfStream *stream = calloc(1, sizeof *stream);
        if (!stream)
                return -ENOMEM;

        stream->options = *options;
        stream->slowdown = 1;
        stream->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
        if (stream->epoll_fd < 0)
                return negative_errno();

        size_t data_bytes = page_bytes();
        while (data_bytes < options->ring_bytes)
                data_bytes *= 2;

        int r;
        while ((r = add_rings(stream, cpus, data_bytes)) == -ENOBUFS &&
               data_bytes / 2 >= MAX(page_bytes(), MIN_RING_RECORDS * options->max_record_bytes))
                data_bytes /= 2;
        if (r < 0)
                return r;
        *ret = TAKE_PTR(stream);
        return 0;
}

void perf_stream_free(PerfStream *stream) {
        if (!stream)
                return;

        ARRAY_FOREACH(event, &stream->events)
                close(event->fd);
        close_rings(stream);
        closep(&stream->epoll_fd);
        ARRAY_DEINIT(&stream->events);
        ARRAY_DEINIT(&stream->rings);
        ARRAY_DEINIT(&stream->retired_ids);
        id_map_deinit(&stream->tag_by_id);
        free(stream);
}

int perf_stream_attach(PerfStream *stream, const struct perf_event_attr *attributes,
                       const PerfTarget *target) {
        pid_t pid = target->cgroup_id ? target->cgroup_fd : target->tid ? (pid_t) target->tid : -1;
        uint64_t period_ns =
                attributes->type == PERF_TYPE_SOFTWARE && !target->tid ? attributes->sample_period : 0;

        ARRAY_FOREACH(ring, &stream->rings) {
                struct perf_event_attr own = *attributes;
                own.sample_period = period_ns * stream->slowdown ?: own.sample_period;
                own.inherit = target->tid != 0;
                own.read_format = stream->kernel_counts_losses ? PERF_FORMAT_LOST : 0;

                _cleanup_close_ int fd =
                        open_event(&own, pid, ring->cpu, target->cgroup_id ? PERF_FLAG_PID_CGROUP : 0);
                uint64_t id = 0;
                if (fd < 0)
                        return fd;
                if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 ||
                    ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0 ||
                    (target->bpf_program_fd > 0 &&
                     ioctl(fd, PERF_EVENT_IOC_SET_BPF, target->bpf_program_fd) < 0) ||
                    (target->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, target->filter) < 0) ||
                    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
                        return negative_errno();
                if (id_map_put_number(&stream->tag_by_id, id, target->tag) < 0 ||
                    ARRAY_APPEND(&stream->events,
                                 (AttachedEvent){ .fd = fd,
                                                  .id = id,
                                                  .cgroup_id = target->cgroup_id,
                                                  .period_ns = period_ns,
                                                  .is_thread_clock = own.inherit && own.sample_period > 0 }) <
                            0)
                        return -ENOMEM;
                TAKE_FD(fd);
        }
        return 0;
}

int perf_stream_set_apart_from_children(PerfStream *stream, uint32_t tid) {
        struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
                                              .config = PERF_COUNT_SW_DUMMY,
                                              .exclude_kernel = true };
        _cleanup_close_ int fd = open_event(&attributes, (pid_t) tid, ANY_CPU, 0);
        if (fd < 0)
                return fd;
        if (ARRAY_APPEND(&stream->events, (AttachedEvent){ .fd = fd }) < 0)
                return -ENOMEM;
        TAKE_FD(fd);
        return 0;
}

static Counts counts_of(const AttachedEvent *event) {
        Counts counts = { 0 };
        return read(event->fd, &counts, sizeof counts) < 0 ? (Counts){ 0 } : counts;
}

static uint64_t lost_by(const AttachedEvent *event) {
        return counts_of(event).lost;
}

int64_t perf_stream_thread_clocks_ns(const PerfStream *stream) {
        uint64_t total_ns = 0;

        ARRAY_FOREACH(event, &stream->events)
                total_ns += event->is_thread_clock ? counts_of(event).value : 0;
        return (int64_t) total_ns;
}

void perf_stream_detach_cgroup(PerfStream *stream, uint64_t cgroup_id) {
        size_t kept = 0;

        ARRAY_FOREACH(event, &stream->events) {
                if (event->cgroup_id != cgroup_id) {
                        stream->events.items[kept++] = *event;
                        continue;
                }
                stream->lost_by_closed_events += lost_by(event);
                id_map_remove(&stream->tag_by_id, event->id);
                close(event->fd);
        }
        stream->events.count = kept;
}

void perf_stream_detach_tag(PerfStream *stream, uint64_t tag) {
        size_t kept = 0;

        ARRAY_FOREACH(event, &stream->events) {
                if (perf_stream_tag_of(stream, event->id) != tag) {
                        stream->events.items[kept++] = *event;
                        continue;
                }
                stream->lost_by_closed_events += lost_by(event);
                (void) ARRAY_APPEND(&stream->retired_ids, event->id);
                close(event->fd);
        }
        stream->events.count = kept;
}

static void forget_retired_ids(PerfStream *stream) {
        ARRAY_FOREACH(id, &stream->retired_ids)
                id_map_remove(&stream->tag_by_id, *id);
        stream->retired_ids.count = 0;
}

void perf_stream_slow_down(PerfStream *stream, unsigned slowdown) {
        stream->slowdown = slowdown;
        ARRAY_FOREACH(event, &stream->events)
                if (event->period_ns > 0)
                        (void) ioctl(event->fd, PERF_EVENT_IOC_PERIOD,
                                     &(uint64_t){ event->period_ns * slowdown });
}

uint64_t perf_stream_tag_of(const PerfStream *stream, uint64_t event_id) {
        return id_map_get_number(&stream->tag_by_id, event_id);
}

int perf_stream_fd(const PerfStream *stream) {
        return stream->epoll_fd;
}

static PerfRecord record_at(PerfStream *stream, const Ring *ring, uint64_t position) {
        const uint8_t *data = (const uint8_t *) ring->page + ring->page->data_offset;
        size_t offset = position & (ring->data_bytes - 1), before_end = ring->data_bytes - offset;
        const uint8_t *bytes = data + offset;
        PerfRecord record = { .cpu = ring->cpu };

        memcpy(&record.header, bytes, sizeof record.header);
        if (record.header.size > before_end) {
                memcpy(stream->wrapped, bytes, before_end);
                memcpy((uint8_t *) stream->wrapped + before_end, data, record.header.size - before_end);
                bytes = (const uint8_t *) stream->wrapped;
        }
        record.body = cursor_make(bytes, record.header.size, 0);
        cursor_skip(&record.body, sizeof record.header);
        return record;
}

/* Returns false for a record that is not about the stream itself. */
static bool count_loss(PerfStream *stream, Ring *ring, PerfRecord *record, PerfLosses *losses) {
        switch (record->header.type) {
        case PERF_RECORD_LOST:
                cursor_skip(&record->body, sizeof(uint64_t));
                stream->lost_in_records += cursor_u64(&record->body);
                return true;
        case PERF_RECORD_THROTTLE:
                ring->throttled_since_ns = (int64_t) cursor_u64(&record->body);
                return true;
        case PERF_RECORD_UNTHROTTLE: {
                int64_t duration_ns = (int64_t) cursor_u64(&record->body) - ring->throttled_since_ns;
                losses->throttled_ns += MIN(duration_ns, MAX_THROTTLE_NS);
                return true;
        }
        default:
                return false;
        }
}

static uint64_t lost_by_events(const PerfStream *stream) {
        uint64_t total = stream->lost_by_closed_events;

        ARRAY_FOREACH(event, &stream->events)
                total += lost_by(event);
        return total;
}

static uint64_t head_of(const Ring *ring) {
        return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

void perf_stream_preview(PerfStream *stream, void (*show)(PerfRecord *record, void *userdata),
                         void *userdata) {
        stream->is_previewed = true;
        ARRAY_FOREACH(ring, &stream->rings)
                ring->previewed = head_of(ring);
        ARRAY_FOREACH(ring, &stream->rings)
                for (uint64_t tail = ring->page->data_tail, head = head_of(ring); tail < head;) {
                        PerfRecord record = record_at(stream, ring, tail);
                        if (record.body.failed)
                                break;
                        show(&record, userdata);
                        tail += record.header.size;
                }
}

PerfLosses perf_stream_drain(PerfStream *stream, void (*take)(PerfRecord *record, void *userdata),
                             void *userdata) {
        PerfLosses losses = { 0 };
        bool is_previewed = TAKE_GENERIC(stream->is_previewed, false);

        ARRAY_FOREACH(ring, &stream->rings) {
                uint64_t head = is_previewed ? ring->previewed : head_of(ring);
                uint64_t first = ring->page->data_tail;

                for (uint64_t tail = first; tail < head;) {
                        PerfRecord record = record_at(stream, ring, tail);
                        if (record.body.failed)
                                break;
                        if (!count_loss(stream, ring, &record, &losses))
                                take(&record, userdata);
                        tail += record.header.size;
                }
                ring->was_busy = head != first;
                if (head == first)
                        continue;

                __atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
                uint64_t peak_bytes = head_of(ring) - first;
                losses.ring_was_full |= peak_bytes + stream->options.max_record_bytes >= ring->data_bytes;
        }

        forget_retired_ids(stream);

        /* A loss record is written only with the next record on that CPU, which may never come. */
        bool recount = TAKE_GENERIC(stream->wants_recount, false) || losses.ring_was_full;
        uint64_t lost = recount && stream->kernel_counts_losses ? lost_by_events(stream) : 0;
        lost = MAX(lost, stream->lost_in_records);
        if (lost > stream->lost_reported) {
                losses.records = lost - stream->lost_reported;
                stream->lost_reported = lost;
        }
        return losses;
}

static bool take_last(PerfStream *stream, Ring *ring, int64_t before_ns, PerfRecord *ret) {
        uint64_t head = head_of(ring), last = head;

        while (ring->taken < head) {
                PerfRecord record = record_at(stream, ring, ring->taken);
                bool is_sample = record.header.type == PERF_RECORD_SAMPLE;

                cursor_skip(&record.body, 2 * sizeof(uint32_t));
                if (record.body.failed || (is_sample && (int64_t) cursor_u64(&record.body) >= before_ns))
                        break;
                last = is_sample ? ring->taken : last;
                ring->taken += record.header.size;
        }
        __atomic_store_n(&ring->page->data_tail, MIN(last, ring->taken), __ATOMIC_RELEASE);
        if (last != head)
                *ret = record_at(stream, ring, last);
        return last != head;
}

static Ring *ring_of(const PerfStream *stream, unsigned cpu) {
        Ring *ring = stream->rings.items;

        while (ring->cpu != cpu)
                ring++;
        return ring;
}

bool perf_stream_take_last(PerfStream *stream, unsigned cpu, int64_t before_ns, PerfRecord *ret) {
        return take_last(stream, ring_of(stream, cpu), before_ns, ret);
}

bool perf_stream_peek(PerfStream *stream, unsigned cpu, PerfRecord *ret) {
        const Ring *ring = ring_of(stream, cpu);
        if (ring->taken >= head_of(ring))
                return false;

        *ret = record_at(stream, ring, ring->taken);
        return true;
}

void perf_stream_take_peeked(PerfStream *stream, const PerfRecord *record) {
        ring_of(stream, record->cpu)->taken += record->header.size;
}

void perf_stream_discard(PerfStream *stream, int64_t before_ns) {
        PerfRecord unwanted;

        ARRAY_FOREACH(ring, &stream->rings)
                (void) take_last(stream, ring, before_ns, &unwanted);
        forget_retired_ids(stream);
}

void perf_stream_pause_like(PerfStream *stream, const PerfStream *model) {
        for (size_t i = 0; i < stream->rings.count; i++) {
                Ring *ring = &stream->rings.items[i];
                bool wanted = model->rings.items[i].is_paused;

                if (ring->is_paused != wanted &&
                    ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, (unsigned long) wanted) == 0)
                        ring->is_paused = wanted;
        }
}

bool perf_stream_pause_busy_rings(PerfStream *stream) {
        bool paused = false;

        ARRAY_FOREACH(ring, &stream->rings)
                if (ring->was_busy && !ring->is_paused &&
                    ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1) == 0)
                        paused = ring->is_paused = true;
        return paused;
}

void perf_stream_resume(PerfStream *stream) {
        ARRAY_FOREACH(ring, &stream->rings)
                if (TAKE_GENERIC(ring->is_paused, false))
                        (void) ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
        perf_stream_recount_losses(stream);
}

void perf_stream_recount_losses(PerfStream *stream) {
        stream->wants_recount = true;
}

size_t perf_stream_event_count(const PerfStream *stream) {
        return stream->events.count;
}

size_t perf_stream_buffer_bytes(const PerfStream *stream) {
        size_t total = 0;
        ARRAY_FOREACH(ring, &stream->rings)
                total += page_bytes() + ring->data_bytes;
        return total;
}
