#include "daemon/capture/sampler/perf-sample.h"

#include "daemon/base/sysctl.h"
#include "daemon/capture/sampler/registers.h"

PerfSampleLayout perf_sample_layout(uint32_t stack_bytes, bool with_raw) {
        return (PerfSampleLayout){
                .sample_type = PERF_SAMPLE_CALLCHAIN | (with_raw ? PERF_SAMPLE_RAW : 0) |
                               PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CGROUP,
                .stack_bytes = stack_bytes,
                .max_chain_frames = (size_t) KERNEL_SYSCTL("perf_event_max_stack", PERF_MAX_STACK_DEPTH),
        };
}

int perf_sample_attach(PerfSampleLayout *layout, PerfStream *stream, const struct perf_event_attr *attributes,
                       const PerfTarget *target) {
        struct perf_event_attr own = *attributes;

        own.sample_type = layout->sample_type;
        own.sample_regs_user = registers_perf_mask();
        own.sample_stack_user = layout->stack_bytes;
        int r = perf_stream_attach(stream, &own, target);
        if (r != -EINVAL || perf_stream_event_count(stream) > 0 || !(own.sample_type & PERF_SAMPLE_CGROUP))
                return r;

        own.sample_type = layout->sample_type &= ~(uint64_t) PERF_SAMPLE_CGROUP; /* no CONFIG_CGROUP_PERF */
        return perf_stream_attach(stream, &own, target);
}

/* The kernel's frames come first; each part is led by a marker. */
static void read_call_chain(const PerfSampleLayout *layout, Cursor *body, CapturedSample *sample) {
        uint64_t count = cursor_u64(body);
        Bytes bytes = cursor_bytes(body, MIN(count, (uint64_t) UINT16_MAX) * sizeof(uint64_t));
        const uint64_t *entries = (const void *) bytes.data;
        size_t *part_count = NULL;

        FOREACH_ARRAY(entry, entries, bytes.size / sizeof(uint64_t)) {
                if (*entry == PERF_CONTEXT_KERNEL && !part_count) {
                        sample->kernel_frames = entry + 1;
                        part_count = &sample->kernel_frame_count;
                } else if (*entry == PERF_CONTEXT_USER && !sample->user.chain) {
                        sample->user.chain = entry + 1;
                        part_count = &sample->user.chain_count;
                } else if (part_count)
                        (*part_count)++;
        }
        sample->user.chain_cut =
                sample->kernel_frame_count + sample->user.chain_count >= layout->max_chain_frames;
}

static void read_stack(Cursor *body, UserContext *user) {
        Bytes room = cursor_bytes(body, cursor_u64(body));
        uint64_t copied_bytes = room.size > 0 ? cursor_u64(body) : 0;

        user->stacks[0] = (StackCopy){ .address = registers_stack_pointer(user),
                                       .data = room.data,
                                       .size = (uint32_t) MIN(copied_bytes, room.size) };
}

bool perf_sample_read(const PerfSampleLayout *layout, PerfRecord *perf, PerfSample *ret) {
        Cursor *body = &perf->body;
        uint32_t pid = cursor_u32(body), tid = cursor_u32(body);
        if (perf->header.type != PERF_RECORD_SAMPLE || pid == 0)
                return false;

        /* In its last moments a task has given up its ids. */
        *ret = (PerfSample){ .pid = pid <= MAX_PID ? pid : 0, .cpu = perf->cpu };
        ret->tid = tid <= MAX_PID ? tid : ret->pid;
        ret->time_ns = (int64_t) cursor_u64(body);
        ret->event_id = cursor_u64(body);
        read_call_chain(layout, body, &ret->sample);
        ret->raw = cursor_split(body, layout->sample_type & PERF_SAMPLE_RAW ? cursor_u32(body) : 0);
        registers_from_perf(body, &ret->sample.user);
        read_stack(body, &ret->sample.user);
        if (layout->sample_type & PERF_SAMPLE_CGROUP)
                ret->sample.cgroup_id = cursor_u64(body);
        return true;
}

CapturedRecord *perf_sample_to_record(const PerfSample *sample) {
        CapturedRecord *record = record_new_sample(&sample->sample);
        if (record) {
                record->pid = sample->pid;
                record->tid = sample->tid;
                record->comm = comm_make(sample->pid ? "" : EXITED_NAME, COMM_BYTES);
                record->cpu = sample->cpu;
                record->time_ns = sample->time_ns;
        }
        return record;
}
