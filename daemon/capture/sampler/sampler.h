/* What a back end provides. Each has one source file, and a constructor that capture.c lists. */
#pragma once

#include "common/base/error.h"
#include "daemon/base/memory-budget.h"
#include "daemon/perf/perf-stream.h"
#include "daemon/records/record-sink.h"
#include "daemon/settings/scope.h"

/* A part of the scope that is sampled faster than the rest. */
typedef struct BoostOptions {
        const Scope *scope; /* NULL for none */
        int64_t period_ns;
} BoostOptions;

typedef struct SamplerOptions {
        const CpuList *cpus;
        int64_t period_ns;
        bool whole_host;            /* else nothing is sampled until it is added */
        bool has_pids, has_cgroups; /* which will be */
        PerfStream *sideband;       /* for the sampler to attach to; it outlives the sampler */
        BoostOptions boost;
        size_t max_memory_bytes; /* the daemon's, which rings are sized by */
} SamplerOptions;

static inline int64_t sampler_shortest_period_ns(const SamplerOptions *options) {
        return options->boost.scope ? options->boost.period_ns : options->period_ns;
}

typedef struct BpfScope BpfScope;

typedef struct Sampler Sampler;
struct Sampler {
        const char *name;
        const char *note; /* what the user should know of it, or NULL */
        int fd;           /* readable when it wants draining */
        size_t buffer_bytes;
        const BpfScope *bpf_scope; /* NULL without BPF */

        void (*free)(Sampler *sampler);
        /* Takes the process and what it starts from now on. Returns how much of it was new. */
        int (*add_process)(Sampler *sampler, uint32_t pid, Error *error);
        /* `dir_fd` is only lent. Removing also undoes what a failed addition did. */
        int (*add_cgroup)(Sampler *sampler, uint64_t id, int dir_fd);
        void (*remove_cgroup)(Sampler *sampler, uint64_t id);
        /* Like those three, for the boosted part of the scope. */
        int (*boost_process)(Sampler *sampler, uint32_t pid, Error *error);
        int (*boost_cgroup)(Sampler *sampler, uint64_t id, int dir_fd);
        void (*unboost_cgroup)(Sampler *sampler, uint64_t id);
        /* Multiplies every period. Samples that are not drained yet get the new weight. */
        void (*slow_down)(Sampler *sampler, unsigned slowdown);
        /* Comes before each drain of the side-band, and tells whether the last one had a gap. Optional. */
        void (*prepare_drain)(Sampler *sampler, bool lost_sideband);
        /* As for a feed. Optional. */
        void (*prepare_flush)(Sampler *sampler, bool for_reader);
        /* Sees each side-band record, with its event's tag, and says whether to take it. */
        bool (*admits)(Sampler *sampler, const CapturedRecord *record, uint64_t tag);
        void (*drain)(Sampler *sampler, const RecordSink *sink);
        /* For a back end whose records borrow from its ring: they no longer do. Optional. */
        void (*take_back)(Sampler *sampler);
        /* CPU time that the kernel spent in it, or -1 if that is not counted. Optional. */
        int64_t (*kernel_time_ns)(const Sampler *sampler);
};

int bpf_sampler_new(const SamplerOptions *options, Error *error, Sampler **ret);
int perf_sampler_new(const SamplerOptions *options, Error *error, Sampler **ret);

static inline void sampler_free(Sampler *sampler) {
        if (sampler)
                sampler->free(sampler);
}
DEFINE_CLEANUP(Sampler *, sampler_free)

static inline struct perf_event_attr cpu_clock_attributes(int64_t period_ns) {
        return (struct perf_event_attr){
                .type = PERF_TYPE_SOFTWARE,
                .config = PERF_COUNT_SW_CPU_CLOCK,
                .sample_period = (uint64_t) period_ns,
                .exclude_idle = true,
        };
}
