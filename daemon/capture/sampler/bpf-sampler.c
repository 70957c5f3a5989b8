/* The BPF back end: loads bpf/sampler.bpf.c onto a cpu-clock event of each CPU, and reads its ring. */

#include "daemon/capture/sampler/bpf-sampler.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "bpf/sampler.skel.h"
#include "common/base/clock.h"
#include "daemon/base/kernel-version.h"
#include "daemon/base/sysctl.h"
#include "daemon/capture/sampler/bpf-ring.h"
#include "daemon/capture/sampler/registers.h"
#include "daemon/capture/sampler/return-probe-layout.h"
#include "daemon/capture/sampler/sideband.h"
#include "daemon/perf/perf-error.h"

/* The ring holds this long a run of usual samples from every CPU. */
#define RING_HOLDS_NS (250 * NS_PER_MS)
#define USUAL_SAMPLE_BYTES (8 * KIB)
#define MIN_RING_BYTES (2 * MIB)
#define MAX_RING_BYTES (64 * MIB)
/* A larger batch would leave the CPU's cache before it is unwound, and be faulted in anew each time. */
#define MAX_WAKE_BYTES MIB
#define INITIAL_PID_NAMESPACE_INODE 0xeffffffcU

/* The one side-band event that sees every process, in scope or not. */
#define HOST_TAG 1
#define MAX_SCOPE_CGROUPS 4096
#define SCOPE_CGROUP_BYTES 80 /* the kernel's entry and bucket */
/* Kernels add 40 to 72 bytes. */
#define INTERPRETER_ENTRY_BYTES (sizeof(struct interpreter) + 56)
/* There is room for one process with an interpreter for each so much of MaxMemory. */
#define MEMORY_PER_INTERPRETER (32 * KIB)
#define MAX_INTERPRETERS ((size_t) 16384)

typedef struct BpfSampler {
        Sampler base;
        struct sampler_bpf *program;
        BpfRing ring;
        BpfScope scope;
        PerfStream *sideband;
        uint8_t *members; /* the kernel's own copy of the pid scope; NULL without one */
        size_t member_count;
        uint64_t periods_ns[2]; /* usual and boosted */
        unsigned slowdown;
        __u64 ring_full_reported;
} BpfSampler;

static void bpf_sampler_free(Sampler *base) {
        BpfSampler *sampler = (BpfSampler *) base;

        if (sampler->members)
                munmap(sampler->members, sampler->member_count);
        bpf_ring_close(&sampler->ring);
        sampler_bpf__destroy(sampler->program);
        free(sampler);
}

static int mark_process(Sampler *base, uint32_t pid, uint8_t mark) {
        BpfSampler *sampler = (BpfSampler *) base;
        if (!sampler->members || pid >= sampler->member_count)
                return 0;
        return !(__atomic_fetch_or(&sampler->members[pid], mark, __ATOMIC_SEQ_CST) & mark);
}

static int add_process(Sampler *base, uint32_t pid, Error *error) {
        return mark_process(base, pid, SCOPE_MEMBER);
}

static int boost_process(Sampler *base, uint32_t pid, Error *error) {
        return mark_process(base, pid, SCOPE_BOOSTED);
}

static int boost_cgroup(Sampler *base, uint64_t id, int dir_fd) {
        const BpfSampler *sampler = (const BpfSampler *) base;
        return bpf_map_update_elem(bpf_map__fd(sampler->program->maps.boost_cgroups), &id, &(uint8_t){ true },
                                   BPF_ANY);
}

static void unboost_cgroup(Sampler *base, uint64_t id) {
        const BpfSampler *sampler = (const BpfSampler *) base;
        (void) bpf_map_delete_elem(bpf_map__fd(sampler->program->maps.boost_cgroups), &id);
}

static void slow_down(Sampler *base, unsigned slowdown) {
        BpfSampler *sampler = (BpfSampler *) base;

        sampler->slowdown = slowdown;
        perf_stream_slow_down(sampler->sideband, slowdown);
}

static int add_cgroup(Sampler *base, uint64_t id, int dir_fd) {
        const BpfSampler *sampler = (const BpfSampler *) base;
        const uint8_t present = true;

        int r = sideband_attach(sampler->sideband, &(PerfTarget){ .cgroup_id = id, .cgroup_fd = dir_fd });
        return r < 0 ? r
                     : bpf_map_update_elem(bpf_map__fd(sampler->program->maps.scope_cgroups), &id, &present,
                                           BPF_ANY);
}

static void remove_cgroup(Sampler *base, uint64_t id) {
        const BpfSampler *sampler = (const BpfSampler *) base;

        (void) bpf_map_delete_elem(bpf_map__fd(sampler->program->maps.scope_cgroups), &id);
        perf_stream_detach_cgroup(sampler->sideband, id);
}

static bool admits(Sampler *base, const CapturedRecord *record, uint64_t tag) {
        const BpfSampler *sampler = (const BpfSampler *) base;
        if (!sampler->members || sampler->scope.settings.whole_host)
                return true;

        /* A fork is reported just before the child joins. */
        uint32_t pid = record->kind == RECORD_FORK ? record->fork.parent_pid : record->pid;
        bool member =
                pid < sampler->member_count && __atomic_load_n(&sampler->members[pid], __ATOMIC_RELAXED);

        /* A member that is also in one of the cgroups is reported twice. */
        return member == (tag == HOST_TAG);
}

static const uint64_t *take_frames(Cursor *cursor, size_t count, size_t *ret_count) {
        Bytes bytes = cursor_bytes(cursor, count * sizeof(uint64_t));
        *ret_count = bytes.size / sizeof(uint64_t);
        return (const void *) bytes.data;
}

GoThread bpf_go_thread_decode(const struct go_thread *raw) {
        return (GoThread){ .system_sp = raw->system_sp,
                           .start = raw->start,
                           .end = raw->end,
                           .sp = raw->sp,
                           .pc = raw->pc,
                           .link = raw->link };
}

CapturedSample bpf_sample_decode(const struct sample *raw, size_t size) {
        Cursor rest = cursor_make(raw, size, 0);
        CapturedSample sample = { .cgroup_id = raw->cgroup_id,
                                  .user.go = bpf_go_thread_decode(&raw->go),
                                  .user.chain_cut = raw->user_frame_count >= SAMPLE_MAX_FRAMES };

        cursor_skip(&rest, sizeof *raw);
        sample.kernel_frames = take_frames(&rest, raw->kernel_frame_count, &sample.kernel_frame_count);
        if (raw->has_registers)
                registers_from_pt_regs(raw->registers, &sample.user);
        for (size_t i = 0; i < ELEMENTSOF(raw->stacks); i++) {
                Bytes bytes = cursor_bytes(&rest, raw->stacks[i].size);
                sample.user.stacks[i] = (StackCopy){ .address = raw->stacks[i].address,
                                                     .data = bytes.data,
                                                     .size = (uint32_t) bytes.size,
                                                     .missing_pages = raw->stacks[i].missing_pages };
        }
        sample.user.chain = take_frames(&rest, raw->user_frame_count, &sample.user.chain_count);
        sample.interpreted = cursor_bytes(&rest, cursor_remaining(&rest));
        return sample;
}

static CapturedRecord *with_origin(CapturedRecord *record, const struct sample *raw) {
        if (record) {
                record->pid = raw->pid;
                record->tid = raw->tid;
                record->cpu = raw->cpu;
                record->time_ns = (int64_t) raw->time_ns;
                record->comm = comm_make(raw->comm, sizeof raw->comm);
        }
        return record;
}

CapturedRecord *bpf_sample_record(const struct sample *raw, const CapturedSample *sample) {
        return with_origin(record_new_sample(sample), raw);
}

static void take_back(Sampler *base) {
        bpf_ring_release(&((BpfSampler *) base)->ring);
}

static void drain(Sampler *base, const RecordSink *sink) {
        BpfSampler *sampler = (BpfSampler *) base;

        for (Bytes bytes; bpf_ring_next(&sampler->ring, &bytes);) {
                const struct sample *raw = (const void *) bytes.data;
                CapturedSample sample = bpf_sample_decode(raw, bytes.size);

                sample.subject.period_ns = sampler->periods_ns[raw->is_boosted] * sampler->slowdown;
                if (record_queue_push(sink->queue, with_origin(record_borrow_sample(&sample), raw)) < 0)
                        sink->losses->by_reason[LOSS_NO_MEMORY].samples++;
        }

        sink->losses->by_reason[LOSS_RING_FULL].samples +=
                bpf_take_count(&sampler->program->bss->counters.ring_full, &sampler->ring_full_reported);
}

static int64_t kernel_time_ns(const Sampler *base) {
        const BpfSampler *sampler = (const BpfSampler *) base;
        struct bpf_program *program;
        uint64_t total_ns = 0;

        bpf_object__for_each_program(program, sampler->program->obj) {
                struct bpf_prog_info info = { 0 };
                uint32_t size = sizeof info;
                if (bpf_program__fd(program) >= 0 &&
                    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) >= 0)
                        total_ns += info.run_time_ns;
        }
        return (int64_t) MAX(total_ns,
                             __atomic_load_n(&sampler->program->bss->counters.sampling_ns, __ATOMIC_RELAXED));
}

size_t bpf_ring_bytes(const SamplerOptions *options) {
        size_t wanted = options->cpus->count *
                        (size_t) (RING_HOLDS_NS / sampler_shortest_period_ns(options)) * USUAL_SAMPLE_BYTES;

        return memory_ring_bytes(options->max_memory_bytes, 1, MIN_RING_BYTES, MIN(wanted, MAX_RING_BYTES));
}

size_t bpf_ring_wake_bytes(size_t ring_bytes) {
        return MIN(ring_bytes / 4, MAX_WAKE_BYTES);
}

static bool marks_pids(const SamplerOptions *options) {
        return options->has_pids || (options->boost.scope && options->boost.scope->pids.count > 0);
}

static int configure(BpfSampler *sampler, const SamplerOptions *options) {
        struct sampler_bpf *program = sampler->program;
        struct stat pid_namespace = { .st_ino = INITIAL_PID_NAMESPACE_INODE };
        unsigned cpu_count;

        int r = cpus_count_possible(&cpu_count);
        if (r < 0)
                return r;
        (void) stat("/proc/self/ns/pid", &pid_namespace);

        size_t ring = bpf_ring_bytes(options);
        size_t pid_max = (size_t) KERNEL_SYSCTL("pid_max", (long) MAX_PID);
        size_t scope_pages = marks_pids(options) ? pid_max / SCOPE_PIDS_PER_PAGE + 1 : 1;
        program->rodata->settings = sampler->scope.settings = (struct sampler_settings){
                .wake_bytes = bpf_ring_wake_bytes(ring),
                .pid_namespace_inode = pid_namespace.st_ino == INITIAL_PID_NAMESPACE_INODE
                                               ? 0
                                               : (uint32_t) pid_namespace.st_ino,
                .whole_host = options->whole_host,
                .has_cgroups = options->has_cgroups,
                .has_boost = options->boost.scope != NULL,
                .return_probes = return_probe_layout_find(),
        };
        sampler->member_count = scope_pages * SCOPE_PIDS_PER_PAGE;
        size_t interpreter_count =
                MIN(options->max_memory_bytes / MEMORY_PER_INTERPRETER ?: 1, MAX_INTERPRETERS);
        sampler->base.buffer_bytes = ring + sampler->member_count +
                                     interpreter_count * INTERPRETER_ENTRY_BYTES + INTERPRETER_CAPTURE_BYTES +
                                     (options->has_cgroups ? MAX_SCOPE_CGROUPS * SCOPE_CGROUP_BYTES : 0) +
                                     (size_t) cpu_count * bpf_map__value_size(program->maps.scratches);

        r = bpf_map__set_max_entries(program->maps.samples, (uint32_t) ring);
        if (r < 0)
                return r;
        r = bpf_map__set_max_entries(program->maps.scope_cgroups,
                                     options->has_cgroups ? MAX_SCOPE_CGROUPS : 1);
        if (r < 0)
                return r;
        r = bpf_map__set_max_entries(program->maps.boost_cgroups,
                                     options->boost.scope ? MAX_SCOPE_CGROUPS : 1);
        if (r < 0)
                return r;
        r = bpf_program__set_autoload(program->progs.take_boosted_sample, options->boost.scope);
        if (r < 0)
                return r;
        r = bpf_map__set_max_entries(program->maps.interpreters, (uint32_t) interpreter_count);
        if (r < 0)
                return r;
        r = bpf_map__set_max_entries(program->maps.scratches, cpu_count);
        if (r < 0)
                return r;
        r = bpf_map__set_max_entries(program->maps.scope_pids, (uint32_t) scope_pages);
        if (r < 0)
                return r;
        return bpf_program__set_autoload(program->progs.inherit_scope, marks_pids(options));
}

static int follow_forks(BpfSampler *sampler) {
        void *members = mmap(NULL, sampler->member_count, PROT_READ | PROT_WRITE, MAP_SHARED,
                             bpf_map__fd(sampler->program->maps.scope_pids), 0);
        if (members == MAP_FAILED)
                return negative_errno();
        sampler->members = members;

        sampler->program->links.inherit_scope = bpf_program__attach(sampler->program->progs.inherit_scope);
        return sampler->program->links.inherit_scope ? 0 : negative_errno();
}

static int follow_interpreters(struct sampler_bpf *program) {
        return (program->links.forget_at_exit = bpf_program__attach(program->progs.forget_at_exit)) &&
                               (program->links.forget_at_exec =
                                        bpf_program__attach(program->progs.forget_at_exec)) &&
                               (program->links.inherit_interpreter =
                                        bpf_program__attach(program->progs.inherit_interpreter))
                       ? 0
                       : negative_errno();
}

static int load(BpfSampler *sampler, const SamplerOptions *options) {
        /* libbpf's own words, the verifier's log among them, are for whoever asks. */
        if (!getenv("NETTRACED_DEBUG_BPF"))
                libbpf_set_print(NULL);

        sampler->program = sampler_bpf__open();
        if (!sampler->program)
                return negative_errno();

        int r = configure(sampler, options);
        if (r < 0)
                return r;
        r = sampler_bpf__load(sampler->program);
        if (r < 0)
                return r;

        sampler->scope.pids_fd = bpf_map__fd(sampler->program->maps.scope_pids);
        sampler->scope.cgroups_fd = bpf_map__fd(sampler->program->maps.scope_cgroups);
        sampler->scope.interpreters_fd = bpf_map__fd(sampler->program->maps.interpreters);
        sampler->base.bpf_scope = &sampler->scope;
        sampler->base.fd = bpf_map__fd(sampler->program->maps.samples);
        r = bpf_ring_open(&sampler->ring, sampler->base.fd,
                          bpf_map__max_entries(sampler->program->maps.samples));
        if (r < 0)
                return r;
        r = follow_interpreters(sampler->program);
        if (r < 0)
                return r;
        return marks_pids(options) ? follow_forks(sampler) : 0;
}

static int explain_load_failure(Error *error, int code) {
        if (code == -EPERM)
                return error_set(error, code,
                                 "no privilege to load BPF programs. Run as root (sudo), or with CAP_BPF and "
                                 "CAP_PERFMON.");
        if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
                return error_set(error, code,
                                 "the kernel has no BTF. BPF needs one built with CONFIG_DEBUG_INFO_BTF.");
        return error_set(error, code,
                         "the kernel refused the BPF program: %m. It needs Linux 5.15 or later; "
                         "NETTRACED_DEBUG_BPF=1 in the daemon's environment shows the details.");
}

/* These events write no samples, but they do tell the side-band rings when they are throttled. */
static int attach_clock(const BpfSampler *sampler, int64_t period_ns, const struct bpf_program *program) {
        const struct perf_event_attr attributes = cpu_clock_attributes(period_ns);
        return perf_stream_attach(sampler->sideband, &attributes,
                                  &(PerfTarget){ .bpf_program_fd = bpf_program__fd(program) });
}

int bpf_sampler_new(const SamplerOptions *options, Error *error, Sampler **ret) {
        KernelVersion version = kernel_version_running();
        if (kernel_version_has_unsafe_user_reads(version))
                return error_set(error, -EOPNOTSUPP,
                                 "Linux %u.%u.%u can deadlock when BPF reads user memory. "
                                 "Upgrade to 6.1.36, 6.3.10 or later.",
                                 version.major, version.minor, version.patch);

        BpfSampler *sampler = malloc(sizeof *sampler);
        if (!sampler)
                return -ENOMEM;

        *sampler = (BpfSampler){
                .base = { .name = "bpf",
                          .free = bpf_sampler_free,
                          .add_process = add_process,
                          .add_cgroup = add_cgroup,
                          .remove_cgroup = remove_cgroup,
                          .boost_process = boost_process,
                          .boost_cgroup = boost_cgroup,
                          .unboost_cgroup = unboost_cgroup,
                          .slow_down = slow_down,
                          .admits = admits,
                          .drain = drain,
                          .take_back = take_back,
                          .kernel_time_ns = kernel_time_ns },
                .sideband = options->sideband,
                .periods_ns = { (uint64_t) options->period_ns, (uint64_t) options->boost.period_ns },
                .slowdown = 1,
        };
        _cleanup_(sampler_freep) Sampler *base = &sampler->base;
        int r = load(sampler, options);
        if (r < 0)
                return explain_load_failure(error, r);

        if (options->whole_host || options->has_pids)
                r = sideband_attach(options->sideband, &(PerfTarget){ .tag = HOST_TAG });
        if (r >= 0)
                r = attach_clock(sampler, options->period_ns, sampler->program->progs.take_sample);
        if (r >= 0 && options->boost.scope)
                r = attach_clock(sampler, options->boost.period_ns,
                                 sampler->program->progs.take_boosted_sample);
        if (r < 0)
                return perf_error(error, r);

        *ret = TAKE_PTR(base);
        return 0;
}
