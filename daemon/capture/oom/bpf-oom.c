/* Loads bpf/oom.bpf.c, and reads its ring. */

#include <sys/stat.h>

#include "bpf/oom.h"
#include "bpf/oom.skel.h"
#include "daemon/capture/oom/oom-feed.h"
#include "daemon/capture/sampler/bpf-ring.h"
#include "daemon/capture/sampler/bpf-sampler.h"
#include "daemon/records/oom-kill.h"

/* About a thousand victims of one group. */
#define RING_BYTES (256 * KIB)
#define INITIAL_CGROUP_NAMESPACE_INODE 0xeffffffbU

typedef struct BpfOomFeed {
        Feed base;
        struct oom_bpf *program;
        BpfRing ring;
        bool shares_cgroup_paths; /* /proc gives the same as the kernel's own */
        __u64 ring_full_reported;
} BpfOomFeed;

static void feed_free(Feed *base) {
        BpfOomFeed *feed = (BpfOomFeed *) base;

        bpf_ring_close(&feed->ring);
        oom_bpf__destroy(feed->program);
        free(feed);
}

/* Each name becomes a slash and itself, so the path is as long as the names. */
static void read_cgroup(const struct oom_victim *raw, size_t length, OomKill *kill) {
        size_t end = length;
        if (!raw->has_cgroup || length >= sizeof kill->cgroup)
                return;

        kill->cgroup[0] = '/';
        for (uint32_t level = 0; end > 0; level++) {
                const char *name = raw->names + length - end;
                size_t size = strnlen(name, end - 1);

                if (raw->limit_pages > 0 && level == raw->limited_level) {
                        kill->limited_length = end;
                        kill->limit_bytes = raw->limit_pages * (uint64_t) getpagesize();
                }
                end -= size + 1;
                kill->cgroup[end] = '/';
                memcpy(kill->cgroup + end + 1, name, size);
        }
}

static CapturedRecord *make_record(const BpfOomFeed *feed, Bytes bytes) {
        const struct oom_victim *raw = (const void *) bytes.data;
        OomKill kill = { 0 };

        if (feed->shares_cgroup_paths)
                read_cgroup(raw, bytes.size - offsetof(struct oom_victim, names), &kill);

        CapturedRecord *record =
                record_new_oom_kill(&kill, (const void *) raw->killer_frames, raw->frame_count);
        if (record) {
                record->pid = record->tid = raw->pid;
                record->time_ns = (int64_t) raw->time_ns;
                record->comm = comm_make(raw->comm, sizeof raw->comm);
        }
        return record;
}

static void drain(Feed *base, const RecordSink *sink) {
        BpfOomFeed *feed = (BpfOomFeed *) base;

        for (Bytes bytes; bpf_ring_next(&feed->ring, &bytes);)
                if (record_queue_push(sink->queue, make_record(feed, bytes)) < 0)
                        sink->losses->by_reason[LOSS_NO_MEMORY].other_records++;
        bpf_ring_release(&feed->ring);

        sink->losses->by_reason[LOSS_RING_FULL].other_records +=
                bpf_take_count(&feed->program->bss->ring_full, &feed->ring_full_reported);
}

static int load(BpfOomFeed *feed, const BpfScope *scope) {
        struct oom_bpf *program = feed->program = oom_bpf__open();
        if (!program)
                return negative_errno();

        program->rodata->settings = scope->settings;
        int r = bpf_map__set_max_entries(program->maps.victims, RING_BYTES);
        if (r >= 0)
                r = bpf_map__reuse_fd(program->maps.scope_pids, scope->pids_fd);
        if (r >= 0)
                r = bpf_map__reuse_fd(program->maps.scope_cgroups, scope->cgroups_fd);
        if (r >= 0)
                r = oom_bpf__load(program);
        if (r < 0)
                return r;

        feed->base.fd = bpf_map__fd(program->maps.victims);
        return bpf_ring_open(&feed->ring, feed->base.fd, RING_BYTES) ?: oom_bpf__attach(program);
}

int bpf_oom_feed_new(const FeedOptions *options, Feed **ret) {
        struct stat cgroup_namespace = { .st_ino = INITIAL_CGROUP_NAMESPACE_INODE };
        BpfOomFeed *feed = malloc(sizeof *feed);
        if (!feed)
                return -ENOMEM;

        (void) stat("/proc/self/ns/cgroup", &cgroup_namespace);
        *feed = (BpfOomFeed){
                .base = { .buffer_bytes = RING_BYTES, .free = feed_free, .drain = drain },
                .shares_cgroup_paths = cgroup_namespace.st_ino == INITIAL_CGROUP_NAMESPACE_INODE,
        };
        int r = load(feed, options->sampler->bpf_scope);
        if (r < 0)
                feed_free(&feed->base);
        else
                *ret = &feed->base;
        return r;
}
