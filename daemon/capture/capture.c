#include "daemon/capture/capture.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/epoll.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "daemon/base/sysctl.h"
#include "daemon/capture/feed-table.h"
#include "daemon/capture/sampler/bpf-sampler.h"
#include "daemon/capture/sampler/cgroup-watch.h"
#include "daemon/capture/sampler/family-walk.h"
#include "daemon/capture/sampler/sideband.h"
#include "daemon/capture/sampler/unsampled-time.h"
#include "daemon/perf/perf-error.h"

struct Capture {
        PerfStream *sideband;
        Sampler *sampler;
        ARRAY(Feed *) feeds;
        int samples_fd; /* watches the sampler and the feeds */
        int64_t period_ns;
        PidList found_processes;
        CgroupWatch *cgroups;
        Error cgroup_failure; /* of the last scan */
        char *note;
        int64_t missed_ns;       /* that new cgroups used before they were found */
        uint64_t missed_cgroups; /* that were gone before they could be recorded */
        bool is_running;
        bool lost_sideband; /* in the last drain */
};

typedef struct Drain {
        const Capture *capture;
        const RecordSink *sink;
        DrainResult result;
} Drain;

static void close_backend(Capture *capture) {
        perf_stream_free(TAKE_PTR(capture->sideband));
        sampler_free(TAKE_PTR(capture->sampler));
}

void capture_free(Capture *capture) {
        if (!capture)
                return;
        cgroup_watch_free(capture->cgroups);
        ARRAY_FOREACH(feed, &capture->feeds)
                (*feed)->free(*feed);
        ARRAY_DEINIT(&capture->feeds);
        closep(&capture->samples_fd);
        close_backend(capture);
        pid_list_deinit(&capture->found_processes);
        free(capture->note);
        free(capture);
}

static int open_backend(Capture *capture, SamplerOptions *options, Backend backend, Error *error) {
        int r = sideband_stream_new(options->cpus, &capture->sideband);
        if (r < 0)
                return perf_error(error, r);

        options->sideband = capture->sideband;
        r = (backend == BACKEND_BPF ? bpf_sampler_new : perf_sampler_new)(options, error, &capture->sampler);
        if (r < 0)
                close_backend(capture);
        return r;
}

/* By edge: a BPF ring counts as readable with a single sample in it. */
static int watch_ring(Capture *capture, int fd) {
        struct epoll_event event = { .events = EPOLLIN | EPOLLET };
        return fd >= 0 && epoll_ctl(capture->samples_fd, EPOLL_CTL_ADD, fd, &event) < 0 ? negative_errno()
                                                                                        : 0;
}

/* `lacking` gets the reasons of the feeds that were allowed to fail. */
static int open_feeds(Capture *capture, const CaptureOptions *options, const SamplerOptions *sampling,
                      Buffer *lacking, Error *error) {
        const FeedOptions own = { .sampling = sampling,
                                  .extras = options->extras,
                                  .sampler = capture->sampler,
                                  .errands = options->errands,
                                  .lacking = lacking };

        for (FeedConstructor *const *construct = feed_table; *construct; construct++) {
                Feed *feed = NULL;
                int r = (*construct)(&own, error, &feed);
                if (r < 0 && options->extras_may_fail) {
                        buffer_printf(lacking, "%s ", error_text(error, r));
                        error->message[0] = 0;
                } else if (r < 0)
                        return r;
                if (feed && ARRAY_APPEND(&capture->feeds, feed) < 0) {
                        feed->free(feed);
                        return -ENOMEM;
                }
                r = feed ? watch_ring(capture, feed->fd) : 0;
                if (r < 0)
                        return r;
        }
        return 0;
}

static int add_process(uint32_t pid, void *userdata, Error *error) {
        Capture *capture = userdata;
        int added = capture->sampler->add_process(capture->sampler, pid, error);

        ARRAY_FOREACH(feed, &capture->feeds)
                if (added >= 0 && (*feed)->add_process) {
                        int r = (*feed)->add_process(*feed, pid, error);
                        added = r < 0 ? r : added + r;
                }
        return added;
}

static int on_cgroup_added(uint64_t id, int dir_fd, void *userdata, Error *error) {
        Capture *capture = userdata;

        int r = capture->sampler->add_cgroup(capture->sampler, id, dir_fd);
        ARRAY_FOREACH(feed, &capture->feeds)
                if (r >= 0 && (*feed)->add_cgroup)
                        r = (*feed)->add_cgroup(*feed, id, dir_fd);
        if (r == -ENOENT && faccessat(dir_fd, "cgroup.procs", F_OK, 0) < 0) { /* it is gone again */
                capture->missed_cgroups++;
                return 0;
        }
        if (r == -ENOENT || r == -EINVAL)
                return error_set(
                        error, r,
                        "perf events cannot follow a cgroup here: %m. It takes CONFIG_CGROUP_PERF, with the "
                        "perf_event controller on cgroup v2 (boot with cgroup_no_v1=perf_event) and any "
                        "controller in the root's cgroup.subtree_control. Or use --pid.");
        if (r < 0)
                return perf_error(error, r);

        if (capture->is_running)
                capture->missed_ns += cgroup_used_ns(dir_fd);
        return cgroup_list_processes(dir_fd, &capture->found_processes);
}

static void on_cgroup_removed(uint64_t id, void *userdata) {
        const Capture *capture = userdata;

        capture->sampler->remove_cgroup(capture->sampler, id);
        ARRAY_FOREACH(feed, &capture->feeds)
                if ((*feed)->remove_cgroup)
                        (*feed)->remove_cgroup(*feed, id);
}

static int find_processes(Capture *capture, const CaptureOptions *options, Error *error) {
        if (scope_is_whole_host(options->scope)) {
                int r = procfs_list_processes(&capture->found_processes);
                return r < 0 ? error_set(error, r, "cannot list /proc: %m. Mount it.") : 0;
        }

        int r = family_walk(options->roots, add_process, capture, error, &capture->found_processes);
        if (r < 0 || !scope_has_cgroups(options->scope))
                return r;

        r = cgroup_watch_new(options->scope,
                             &(CgroupHandlers){ .on_added = on_cgroup_added,
                                                .on_removed = on_cgroup_removed,
                                                .userdata = capture },
                             error, &capture->cgroups);
        return r < 0 ? r : cgroup_watch_scan(capture->cgroups, error);
}

/* Each sentence in `note` ends in a space. */
static int set_note(Capture *capture, Buffer *note, const char *why_not_bpf) {
        if (capture->sampler->note)
                buffer_printf(note, "%s. ", capture->sampler->note);
        if (why_not_bpf[0])
                buffer_printf(note, "BPF is not in use: %s ", why_not_bpf);
        if (note->size > 0 && buffer_text(note))
                capture->note = text_trim((char *) TAKE_PTR(note->data));
        return buffer_status(note);
}

int capture_new(const CaptureOptions *options, Error *error, Capture **ret) {
        assert(options->period_ns > 0);

        long max_rate = KERNEL_SYSCTL("perf_event_max_sample_rate", LONG_MAX);
        if (NS_PER_SEC / (options->boost.period_ns ?: options->period_ns) > max_rate)
                return error_set(error, -ERANGE,
                                 "the kernel allows %ld samples a second. Lower the frequency, or raise the "
                                 "sysctl kernel.perf_event_max_sample_rate.",
                                 max_rate);

        _cleanup_(capture_freep) Capture *capture = calloc(1, sizeof *capture);
        if (!capture)
                return -ENOMEM;
        capture->period_ns = options->period_ns;
        capture->samples_fd = epoll_create1(EPOLL_CLOEXEC);
        if (capture->samples_fd < 0)
                return negative_errno();

        CpuList cpus = { 0 };
        int r = cpus_list_online(&cpus);
        _cleanup_free_ unsigned *cpu_numbers = cpus.items;
        if (r < 0)
                return error_set(error, r,
                                 "cannot list the CPUs in /sys/devices/system/cpu: %m. Mount /sys.");

        SamplerOptions sampling = {
                .cpus = &cpus,
                .period_ns = options->period_ns,
                .whole_host = scope_is_whole_host(options->scope),
                .has_pids = options->scope->pids.count > 0,
                .has_cgroups = scope_has_cgroups(options->scope),
                .boost = options->boost,
                .max_memory_bytes = options->max_memory_bytes,
        };
        Error why_not_bpf = { 0 };
        if (options->backend != BACKEND_PERF)
                r = open_backend(capture, &sampling, BACKEND_BPF, &why_not_bpf);
        if (r < 0 && options->backend == BACKEND_BPF)
                return error_set(error, r, "%s With Backend=auto, plain perf_event is tried instead.",
                                 error_text(&why_not_bpf, r));
        r = capture->sampler ? 0 : open_backend(capture, &sampling, BACKEND_PERF, error);
        if (r < 0)
                return r;

        _cleanup_(buffer_deinit) Buffer note = { 0 };
        r = watch_ring(capture, capture->sampler->fd);
        if (r < 0)
                return r;
        r = open_feeds(capture, options, &sampling, &note, error);
        if (r < 0)
                return r;
        r = find_processes(capture, options, error);
        if (r < 0)
                return r;
        r = set_note(capture, &note, why_not_bpf.message);
        if (r < 0)
                return r;
        capture->is_running = true;
        *ret = TAKE_PTR(capture);
        return 0;
}

const PidList *capture_found_processes(const Capture *capture) {
        return &capture->found_processes;
}

int capture_interpreters_fd(const Capture *capture) {
        return capture->sampler->bpf_scope ? capture->sampler->bpf_scope->interpreters_fd : -1;
}

int capture_cgroups_fd(const Capture *capture) {
        return capture->cgroups ? cgroup_watch_fd(capture->cgroups) : -1;
}

const PidList *capture_follow_cgroups(Capture *capture) {
        bool failed_before = TAKE_GENERIC(capture->cgroup_failure.message[0], 0);

        capture->found_processes.count = 0;
        int r = cgroup_watch_scan(capture->cgroups, &capture->cgroup_failure);
        capture->missed_cgroups += cgroup_watch_take_missed(capture->cgroups);
        if (r < 0 && !failed_before)
                log_warning("a cgroup in scope is not being recorded: %s",
                            error_text(&capture->cgroup_failure, r));
        return &capture->found_processes;
}

bool capture_take_arrivals(Capture *capture) {
        bool has_arrivals = cgroup_watch_take_arrivals(capture->cgroups);

        ARRAY_FOREACH(feed, &capture->feeds)
                if ((has_arrivals || capture->found_processes.count > 0) && (*feed)->expect_arrivals)
                        (*feed)->expect_arrivals(*feed);
        return has_arrivals;
}

int capture_samples_fd(const Capture *capture) {
        return capture->samples_fd;
}

int capture_sideband_fd(const Capture *capture) {
        return perf_stream_fd(capture->sideband);
}

static void take_sideband(PerfRecord *perf, void *userdata) {
        Drain *drain = userdata;
        _cleanup_(record_freep) CapturedRecord *record = NULL;
        Sampler *sampler = drain->capture->sampler;
        uint64_t event_id = 0;

        drain->result.saw_sideband = true;
        int r = sideband_decode(perf, &record, &event_id);
        if (record &&
            sampler->admits(sampler, record, perf_stream_tag_of(drain->capture->sideband, event_id))) {
                ARRAY_FOREACH(feed, &drain->capture->feeds)
                        if ((*feed)->observe)
                                (*feed)->observe(*feed, record);
                r = record_queue_push(drain->sink->queue, TAKE_PTR(record));
        }
        if (r < 0) {
                drain->sink->losses->by_reason[LOSS_NO_MEMORY].other_records++;
                drain->result.lost_sideband = true;
        }
}

void capture_list_open_waits(Capture *capture) {
        ARRAY_FOREACH(feed, &capture->feeds)
                if ((*feed)->list_open_waits)
                        (*feed)->list_open_waits(*feed);
}

void capture_prepare_flush(Capture *capture, bool for_reader) {
        if (capture->sampler->prepare_flush)
                capture->sampler->prepare_flush(capture->sampler, for_reader);
        ARRAY_FOREACH(feed, &capture->feeds)
                if ((*feed)->prepare_flush)
                        (*feed)->prepare_flush(*feed, for_reader);
}

DrainResult capture_drain(Capture *capture, const RecordSink *sink) {
        Drain drain = { .capture = capture, .sink = sink };
        struct epoll_event edges[1 + MAX_FEEDS];

        (void) epoll_wait(capture->samples_fd, edges, ELEMENTSOF(edges), 0);

        if (capture->sampler->prepare_drain)
                capture->sampler->prepare_drain(capture->sampler, capture->lost_sideband);
        PerfLosses lost = perf_stream_drain(capture->sideband, take_sideband, &drain);
        sink->losses->by_reason[LOSS_RING_FULL].other_records += lost.records;
        sink->losses->by_reason[LOSS_THROTTLED].samples +=
                (uint64_t) (lost.throttled_ns / capture->period_ns);
        if (capture->missed_ns >= MIN_UNSAMPLED_PERIODS * capture->period_ns)
                sink->losses->by_reason[LOSS_UNSAMPLED].samples +=
                        (uint64_t) (TAKE_GENERIC(capture->missed_ns,
                                                 capture->missed_ns % capture->period_ns) /
                                    capture->period_ns);
        sink->losses->by_reason[LOSS_UNSAMPLED].other_records += TAKE_GENERIC(capture->missed_cgroups, 0);
        drain.result.lost_sideband |= lost.records > 0 || lost.ring_was_full;
        capture->lost_sideband = drain.result.lost_sideband;

        capture->sampler->drain(capture->sampler, sink);
        ARRAY_FOREACH(feed, &capture->feeds)
                if ((*feed)->drain)
                        (*feed)->drain(*feed, sink);
        return drain.result;
}

void capture_take_back(Capture *capture) {
        if (capture->sampler->take_back)
                capture->sampler->take_back(capture->sampler);
}

void capture_slow_down(Capture *capture, unsigned slowdown) {
        assert(slowdown >= 1);

        capture->sampler->slow_down(capture->sampler, slowdown);
        ARRAY_FOREACH(feed, &capture->feeds)
                if ((*feed)->slow_down)
                        (*feed)->slow_down(*feed, slowdown);
}

static const char *current_note(const Capture *capture) {
        if (capture->cgroup_failure.message[0])
                return capture->cgroup_failure.message;
        if (capture->cgroups && cgroup_watch_count(capture->cgroups) == 0)
                return "no unit, cgroup or container in scope is there now. Each is recorded as soon as it "
                       "starts; check the names if it is running.";
        ARRAY_FOREACH(feed, &capture->feeds) {
                const char *note = (*feed)->note ? (*feed)->note(*feed) : NULL;
                if (note)
                        return note;
        }
        return capture->note;
}

CaptureStatus capture_status(const Capture *capture) {
        const Sampler *sampler = capture->sampler;
        size_t buffer_bytes = sampler->buffer_bytes + perf_stream_buffer_bytes(capture->sideband);
        int64_t sampler_ns = sampler->kernel_time_ns ? sampler->kernel_time_ns(sampler) : 0, feeds_ns = 0;
        unsigned recorded = 0;
        struct AllocationBoost *allocations = NULL;

        ARRAY_FOREACH(feed, &capture->feeds) {
                buffer_bytes += (*feed)->buffer_bytes;
                recorded |= (*feed)->recorded;
                allocations = allocations ?: (*feed)->allocations;
                feeds_ns += (*feed)->kernel_time_ns ? (*feed)->kernel_time_ns(*feed) : 0;
        }
        return (CaptureStatus){
                .backend = sampler->name,
                .recorded = recorded,
                .allocations = allocations,
                .note = current_note(capture),
                .buffer_bytes = buffer_bytes,
                .kernel_time_ns = sampler->kernel_time_ns ? sampler_ns + feeds_ns : -1,
                .sampler_time_ns = sampler_ns,
        };
}
