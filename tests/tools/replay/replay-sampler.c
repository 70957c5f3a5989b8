/* Takes the place of the perf back end. For $REPLAY_SECONDS every CPU ticks, and each tick is a sample from
 * $REPLAY_FILE, of the processes in scope by turns. It behaves as the BPF ring of such a host: it wakes the
 * daemon as often, and loses what would not have fitted while the daemon was busy. */

#include <sys/timerfd.h>

#include "common/base/clock.h"
#include "common/base/id-map.h"
#include "daemon/capture/sampler/bpf-sampler.h"
#include "tests/tools/replay/originals.h"

/* The kernel's header of each record. */
#define RING_RECORD_BYTES 8

typedef struct ReplaySampler {
        Sampler base;
        Originals *originals;
        IdMap added_pids;
        ARRAY(StandIn *) stand_ins;
        uint64_t cpu_count, period_ns;
        uint64_t tick_count, next_tick;
        uint64_t replayed_bytes;
        unsigned drain_count;
        int64_t start_ns;
} ReplaySampler;

static void replay_sampler_free(Sampler *base) {
        ReplaySampler *sampler = (ReplaySampler *) base;

        ARRAY_FOREACH(stand_in, &sampler->stand_ins)
                free(*stand_in);
        ARRAY_DEINIT(&sampler->stand_ins);
        id_map_deinit(&sampler->added_pids);
        originals_free(sampler->originals);
        closep(&base->fd);
        free(sampler);
}

static int add_process(Sampler *base, uint32_t pid, Error *error) {
        ReplaySampler *sampler = (ReplaySampler *) base;
        _cleanup_free_ StandIn *stand_in = NULL;
        if (id_map_get_number(&sampler->added_pids, pid))
                return 0;

        int r = stand_in_new(sampler->originals, pid, &stand_in);
        if (r < 0)
                return r;
        if (id_map_put_number(&sampler->added_pids, pid, true) < 0 ||
            (stand_in && ARRAY_APPEND(&sampler->stand_ins, stand_in) < 0))
                return -ENOMEM;
        TAKE_PTR(stand_in);
        return 1;
}

static int64_t time_of(const ReplaySampler *sampler, uint64_t tick) {
        return sampler->start_ns + (int64_t) (tick * sampler->period_ns / sampler->cpu_count);
}

static void plan_wake_up(const ReplaySampler *sampler) {
        uint64_t sample_bytes =
                sampler->next_tick > 0 ? sampler->replayed_bytes / sampler->next_tick : 8 * KIB;
        int64_t time_ns =
                time_of(sampler, sampler->next_tick + 1 +
                                         bpf_ring_wake_bytes(sampler->base.buffer_bytes) / sample_bytes);
        struct itimerspec timer = { 0 };

        if (sampler->next_tick < sampler->tick_count)
                timer.it_value =
                        (struct timespec){ .tv_sec = time_ns / NS_PER_SEC, .tv_nsec = time_ns % NS_PER_SEC };
        (void) timerfd_settime(sampler->base.fd, TFD_TIMER_ABSTIME, &timer, NULL);
}

static void drain(Sampler *base, const RecordSink *sink) {
        ReplaySampler *sampler = (ReplaySampler *) base;
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        uint64_t ring_start = sampler->replayed_bytes;

        /* The first drain comes before the recording begins. */
        if (++sampler->drain_count == 1 || sampler->stand_ins.count == 0)
                return;
        sampler->start_ns = sampler->start_ns ?: now_ns;

        for (; sampler->next_tick < sampler->tick_count && time_of(sampler, sampler->next_tick) < now_ns;
             sampler->next_tick++) {
                if (sampler->replayed_bytes - ring_start >= base->buffer_bytes) {
                        sink->losses->by_reason[LOSS_RING_FULL].samples++;
                        continue;
                }

                CapturedRecord *record = stand_in_next_sample(
                        sampler->stand_ins.items[sampler->next_tick % sampler->stand_ins.count]);
                if (record) {
                        record->time_ns = time_of(sampler, sampler->next_tick);
                        record->cpu = (uint32_t) (sampler->next_tick % sampler->cpu_count);
                        record->sample.subject.period_ns = sampler->period_ns;
                        sampler->replayed_bytes += RING_RECORD_BYTES + sizeof(struct sample) +
                                                   record->size_bytes - sizeof *record;
                }
                if (record_queue_push(sink->queue, record) < 0)
                        sink->losses->by_reason[LOSS_NO_MEMORY].samples++;
        }
        plan_wake_up(sampler);
}

/* The rate is what is being tried, so it stays. */
static void keep_rate(Sampler *base, unsigned slowdown) {
}

int perf_sampler_new(const SamplerOptions *options, Error *error, Sampler **ret) {
        const char *path = getenv("REPLAY_FILE"), *seconds = getenv("REPLAY_SECONDS");
        if (!path || !seconds || options->whole_host || options->has_cgroups || options->boost.scope)
                return error_set(
                        error, -EINVAL,
                        "a replay takes REPLAY_FILE, REPLAY_SECONDS and a scope of pids, with no boost.");

        ReplaySampler *sampler = malloc(sizeof *sampler);
        if (!sampler)
                return -ENOMEM;

        /* It attaches no side-band event, so there is no such record to admit. */
        uint64_t frequency = (uint64_t) ((NS_PER_SEC + options->period_ns / 2) / options->period_ns);
        *sampler = (ReplaySampler){
                .base = { .name = "replay",
                          .fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
                          .buffer_bytes = bpf_ring_bytes(options),
                          .free = replay_sampler_free,
                          .add_process = add_process,
                          .slow_down = keep_rate,
                          .drain = drain },
                .cpu_count = options->cpus->count,
                .period_ns = (uint64_t) options->period_ns,
                .tick_count = strtoul(seconds, NULL, 10) * frequency * options->cpus->count,
        };
        _cleanup_(sampler_freep) Sampler *base = &sampler->base;
        int r = base->fd < 0 ? negative_errno() : originals_load(path, &sampler->originals);
        if (r < 0)
                return error_set(error, r, "cannot replay %s: %m.", path);
        *ret = TAKE_PTR(base);
        return 0;
}
