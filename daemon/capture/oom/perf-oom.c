/* Pairs the same two tracepoints as bpf/oom.bpf.c, from plain perf events. They fire in the killer, so they
 * are opened for the whole host, and give only a thread's id. The pipeline finds out whether that is in
 * scope. */

#include <event-parse.h>

#include "daemon/capture/oom/oom-feed.h"
#include "daemon/capture/user-events/tracefs.h"
#include "daemon/records/oom-kill.h"

/* On each CPU; about 150 victims of one group. */
#define RING_BYTES (64 * KIB)
#define MAX_RECORD_BYTES (2 * KIB)
/* SIGKILL, from the kernel, and delivered. */
#define KILL_FILTER "sig == 9 && code == 128 && result == 0"

enum {
        SIGNAL_TAG = 1,
        VICTIM_TAG,
};

/* Where a tracepoint has its fields. An offset is 0 for one that it lacks. */
typedef struct Layout {
        size_t pid_offset, comm_offset;
} Layout;

typedef struct SentKill {
        uint32_t killer_tid, tid;
        Comm comm;
} SentKill;

typedef struct PerfOomFeed {
        Feed base;
        PerfStream *stream;
        Layout signal, victim;
        const RecordSink *sink; /* during a drain */
        unsigned cpu_count;
        SentKill last_sent[]; /* by CPU */
} PerfOomFeed;

DEFINE_CLEANUP(struct tep_handle *, tep_free)

static void feed_free(Feed *base) {
        perf_stream_free(((PerfOomFeed *) base)->stream);
        free(base);
}

static Bytes field_of(Bytes raw, size_t offset, size_t size) {
        Cursor cursor = cursor_make(raw.data, raw.size, 0);

        cursor_skip(&cursor, offset);
        return cursor_bytes(&cursor, offset > 0 ? size : 0);
}

static uint32_t read_tid(Bytes raw, const Layout *layout) {
        Bytes field = field_of(raw, layout->pid_offset, sizeof(uint32_t));
        Cursor cursor = cursor_make(field.data, field.size, 0);
        return cursor_u32(&cursor);
}

static CapturedRecord *make_record(const SentKill *sent, int64_t time_ns, Bytes chain) {
        size_t count = chain.size / sizeof(uint64_t), markers = count > 0; /* PERF_CONTEXT_KERNEL */
        const uint64_t *entries = (const void *) chain.data;
        CapturedRecord *record =
                record_new_oom_kill(&(OomKill){ .is_unchecked = true }, entries + markers, count - markers);

        if (record) {
                record->pid = record->tid = sent->tid;
                record->time_ns = time_ns;
                record->comm = sent->comm;
        }
        return record;
}

static void take(PerfRecord *perf, void *userdata) {
        PerfOomFeed *feed = userdata;
        Cursor *body = &perf->body;
        if (perf->header.type != PERF_RECORD_SAMPLE || perf->cpu >= feed->cpu_count)
                return;

        cursor_skip(body, sizeof(uint32_t));
        uint32_t killer_tid = cursor_u32(body);
        int64_t time_ns = (int64_t) cursor_u64(body);
        uint64_t tag = perf_stream_tag_of(feed->stream, cursor_u64(body));
        Bytes chain = cursor_bytes(body, (uint16_t) cursor_u64(body) * sizeof(uint64_t));
        Bytes raw = cursor_bytes(body, cursor_u32(body));
        SentKill *last = &feed->last_sent[perf->cpu], sent = TAKE_STRUCT(*last);
        if (body->failed)
                return;

        if (tag == SIGNAL_TAG) {
                Bytes comm = field_of(raw, feed->signal.comm_offset, COMM_BYTES);
                *last = (SentKill){ killer_tid, read_tid(raw, &feed->signal),
                                    comm_make(comm.size > 0 ? (const char *) comm.data : "", comm.size) };
        } else if (sent.tid != 0 && sent.killer_tid == killer_tid &&
                   sent.tid == read_tid(raw, &feed->victim) &&
                   record_queue_push(feed->sink->queue, make_record(&sent, time_ns, chain)) < 0)
                feed->sink->losses->by_reason[LOSS_NO_MEMORY].other_records++;
}

static void drain(Feed *base, const RecordSink *sink) {
        PerfOomFeed *feed = (PerfOomFeed *) base;

        feed->sink = sink;
        sink->losses->by_reason[LOSS_RING_FULL].other_records +=
                perf_stream_drain(feed->stream, take, feed).records;
        feed->sink = NULL;
}

static size_t find_offset(struct tep_event *event, const char *name, int size) {
        const struct tep_format_field *field = tep_find_field(event, name);
        return field && field->size == size ? (size_t) field->offset : 0;
}

/* Returns the tracepoint's id. */
static int read_layout(const char *path, Layout *ret) {
        _cleanup_free_ char *text = NULL;
        int r = tracefs_read_format(path, &text);
        if (r < 0)
                return r;

        _cleanup_(tep_freep) struct tep_handle *parser = tep_alloc();
        struct tep_event *event = NULL;
        tep_set_loglevel(TEP_LOG_NONE);
        if (!parser || tep_parse_format(parser, &event, text, strlen(text), "kernel") != 0)
                return -EBADMSG;

        *ret = (Layout){ find_offset(event, "pid", sizeof(uint32_t)),
                         find_offset(event, "comm", COMM_BYTES) };
        return ret->pid_offset > 0 ? event->id : -EBADMSG;
}

static int attach(PerfOomFeed *feed, int id, const PerfTarget *target) {
        return perf_stream_attach(
                feed->stream,
                &(struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
                                           .config = (uint64_t) id,
                                           .sample_period = 1,
                                           .sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW,
                                           .exclude_callchain_kernel = target->tag == SIGNAL_TAG,
                                           .exclude_callchain_user = true },
                target);
}

static int open_events(PerfOomFeed *feed, const CpuList *cpus) {
        const PerfStreamOptions options = { .ring_bytes = RING_BYTES,
                                            .max_record_bytes = MAX_RECORD_BYTES,
                                            .wake_at_once = true };
        int signal_id = read_layout("signal/signal_generate", &feed->signal);
        int victim_id = signal_id < 0 ? signal_id : read_layout("oom/mark_victim", &feed->victim);

        int r = victim_id < 0 ? victim_id : perf_stream_new(cpus, &options, &feed->stream);
        if (r < 0)
                return r;
        feed->base.fd = perf_stream_fd(feed->stream);
        feed->base.buffer_bytes = perf_stream_buffer_bytes(feed->stream);
        return attach(feed, signal_id, &(PerfTarget){ .tag = SIGNAL_TAG, .filter = KILL_FILTER })
                       ?: attach(feed, victim_id, &(PerfTarget){ .tag = VICTIM_TAG });
}

int perf_oom_feed_new(const FeedOptions *options, Feed **ret) {
        unsigned cpu_count;

        /* The tracepoints give the host's ids. */
        int r = procfs_own_pid_namespace() != 0 ? -EOPNOTSUPP : cpus_count_possible(&cpu_count);
        if (r < 0)
                return r;

        PerfOomFeed *feed = calloc(1, sizeof *feed + cpu_count * sizeof(SentKill));
        if (!feed)
                return -ENOMEM;
        feed->base = (Feed){ .free = feed_free, .drain = drain };
        feed->cpu_count = cpu_count;

        r = open_events(feed, options->sampling->cpus);
        if (r < 0)
                feed_free(&feed->base);
        else
                *ret = &feed->base;
        return r;
}
