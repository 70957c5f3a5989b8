/* Takes the place of the perf back end. A running actor ticks at each multiple of its period on the monotonic
 * clock. Each tick goes to the file $SCRIPT_LEDGER as `WALL_NS PID PERIOD_NS WAS_LOST`. */

#include <inttypes.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "daemon/capture/sampler/bpf-sampler.h"
#include "tests/tools/replay/injected-clock.h"
#include "tests/tools/replay/script.h"

typedef struct Tick {
        int64_t time_ns, unslowed_period_ns;
        uint32_t pid, cpu;
} Tick;

typedef struct ScriptedSampler {
        Sampler base;
        BpfScope bpf_scope;
        PidList pids, boosted_pids;
        int64_t period_ns, boosted_period_ns, ticked_until_ns, cost_ns;
        unsigned slowdown;
        ARRAY(Tick) ring;
        uint64_t lost_count;
} ScriptedSampler;

/* While settings change there are two, and the ticks count that the older one gets. */
static ScriptedSampler *older, *newer;

static void take_tick(ScriptedSampler *sampler, Tick tick, FILE *ledger) {
        bool is_lost = sampler->ring.count >= script.ring_ticks || ARRAY_APPEND(&sampler->ring, tick) < 0;

        sampler->lost_count += is_lost;
        sampler->cost_ns += script.tick_cost_ns;
        if (sampler == older)
                (void) fprintf(ledger, "%" PRId64 " %" PRIu32 " %" PRId64 " %d\n",
                               tick.time_ns + injected_clock_offset_ns(), tick.pid,
                               tick.unslowed_period_ns * sampler->slowdown, is_lost);
}

static void catch_up(ScriptedSampler *sampler) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC),
                from_ns = TAKE_GENERIC(sampler->ticked_until_ns, now_ns);
        FILE *ledger = fopen(getenv("SCRIPT_LEDGER") ?: "", "ae");
        if (!ledger)
                abort();

        for (uint32_t cpu = 0; cpu < script.actor_count; cpu++) {
                uint32_t pid = script.actors[cpu].pid;
                if (!script.actors[cpu].is_running || !pid_list_contains(&sampler->pids, pid))
                        continue;

                int64_t unslowed_ns = pid_list_contains(&sampler->boosted_pids, pid)
                                              ? sampler->boosted_period_ns
                                              : sampler->period_ns;
                int64_t period_ns = unslowed_ns * sampler->slowdown;
                for (int64_t time_ns = (from_ns + period_ns - 1) / period_ns * period_ns; time_ns < now_ns;
                     time_ns += period_ns)
                        take_tick(sampler,
                                  (Tick){ .time_ns = time_ns,
                                          .unslowed_period_ns = unslowed_ns,
                                          .pid = pid,
                                          .cpu = cpu },
                                  ledger);
        }
        (void) fclose(ledger);
}

void scripted_samplers_catch_up(void) {
        if (older)
                catch_up(older);
        if (newer)
                catch_up(newer);
}

/* As in the real back ends, a tick is weighed when it is drained. */
static void drain(Sampler *base, const RecordSink *sink) {
        ScriptedSampler *sampler = (ScriptedSampler *) base;
        static const uint64_t unmapped_address = 4096;

        catch_up(sampler);
        ARRAY_FOREACH(tick, &sampler->ring) {
                const struct sample origin = { .time_ns = (uint64_t) tick->time_ns,
                                               .pid = tick->pid,
                                               .tid = tick->pid,
                                               .cpu = tick->cpu };
                const CapturedSample sample = {
                        .subject.period_ns = (uint64_t) tick->unslowed_period_ns * sampler->slowdown,
                        .user = { .chain = &unmapped_address, .chain_count = 1 },
                };
                if (record_queue_push(sink->queue, bpf_sample_record(&origin, &sample)) < 0)
                        abort();
        }
        sampler->ring.count = 0;
        sink->losses->by_reason[LOSS_RING_FULL].samples += TAKE_GENERIC(sampler->lost_count, 0);
}

static void slow_down(Sampler *base, unsigned slowdown) {
        ScriptedSampler *sampler = (ScriptedSampler *) base;

        catch_up(sampler);
        sampler->slowdown = slowdown;
}

static int add_once(PidList *pids, uint32_t pid) {
        return pid_list_contains(pids, pid) ? 0 : ARRAY_APPEND(pids, pid) < 0 ? -ENOMEM : 1;
}

static int add_process(Sampler *base, uint32_t pid, Error *error) {
        return add_once(&((ScriptedSampler *) base)->pids, pid);
}

static int boost_process(Sampler *base, uint32_t pid, Error *error) {
        return add_once(&((ScriptedSampler *) base)->boosted_pids, pid);
}

static int64_t kernel_time_ns(const Sampler *base) {
        return ((const ScriptedSampler *) base)->cost_ns;
}

static void scripted_sampler_free(Sampler *base) {
        ScriptedSampler *sampler = (ScriptedSampler *) base;

        scripted_samplers_catch_up();
        pid_list_deinit(&sampler->pids);
        pid_list_deinit(&sampler->boosted_pids);
        ARRAY_DEINIT(&sampler->ring);
        closep(&base->fd);
        if (sampler == older)
                older = newer;
        newer = NULL;
        free(sampler);
}

int perf_sampler_new(const SamplerOptions *options, Error *error, Sampler **ret) {
        if (options->whole_host || options->has_cgroups)
                return error_set(error, -EINVAL, "a script takes a scope of pids.");

        ScriptedSampler *sampler = malloc(sizeof *sampler);
        if (!sampler)
                return -ENOMEM;

        *sampler = (ScriptedSampler){
                .base = { .name = "script",
                          .fd = eventfd(0, EFD_CLOEXEC),
                          .bpf_scope = &sampler->bpf_scope,
                          .free = scripted_sampler_free,
                          .add_process = add_process,
                          .boost_process = boost_process,
                          .slow_down = slow_down,
                          .drain = drain,
                          .kernel_time_ns = kernel_time_ns },
                .bpf_scope = { .interpreters_fd = -1 },
                .period_ns = options->period_ns,
                .boosted_period_ns = options->boost.period_ns,
                .ticked_until_ns = clock_now_ns(CLOCK_MONOTONIC),
                .slowdown = 1,
        };
        *(older ? &newer : &older) = sampler;
        *ret = &sampler->base;
        return 0;
}
