#include "daemon/runtimes/dotnet/channel.h"

#include "common/base/clock.h"
#include "daemon/capture/user-events/tracefs.h"
#include "daemon/opener/client.h"
#include "daemon/runtimes/dotnet/ipc.h"
#include "relay/client.h"

/* A socket holds about this much, and each message takes some room of its own. */
#define BYTES_AT_ONCE (256 * KIB)
#define MESSAGE_OVERHEAD_BYTES 512
/* The runtime's blocks are about 100 KB. */
#define MAX_BLOCK_BYTES MIB
/* Stacks are kept until a sequence point, which comes after each 10 MB of the runtime's buffers. */
#define MAX_STACKS_BYTES (16 * MIB)
/* Room for the rundown of the largest apps, and then for thousands of new methods a second. */
#define BURST_BYTES (128 * MIB)
#define BYTES_PER_SECOND MIB
/* Events past the flood gate's caps are still read, to be counted. */
#define EVENT_BYTES_PER_SECOND (16 * MIB)

typedef struct SendJob {
        Job job;
        RuntimeSource *source;
        Target target;
        Buffer request;
        bool passes_tracefs;
        bool stops_session;
        int fd;
        int stream_fd;          /* of the session that this job stops for good; or -1 */
        DotnetChannel *channel; /* hears of a failure, and gets the connection unless it has one; or NULL */
} SendJob;

struct DotnetChannel {
        RuntimeSource *source;
        size_t references; /* its owner's, and its job's */
        int fd, failure;
        DotnetPurpose purpose;
        Buffer reply;
        bool replied;
        uint64_t session_id; /* while it needs stopping */
        NettraceV4Reader *stream;
        size_t turn_bytes; /* since it last gave way */
        int64_t opened_ns;
        uint64_t received_bytes;
};

static void channel_unref(DotnetChannel *channel);

static int connect_and_send(SendJob *send) {
        int r = target_refresh(&send->target);
        if (r < 0)
                return r;
        /* The runtime ignores it unless the app says otherwise. The relay's death would then be the app's. */
        if (!send->target.ignores_sigpipe && !send->stops_session)
                return -ENOTRECOVERABLE;

        _cleanup_close_ int data_fd = send->passes_tracefs ? tracefs_open_data() : -1;
        if (send->passes_tracefs && data_fd < 0)
                return -ENODEV;
        return dotnet_socket_send(&send->target, &send->request, data_fd);
}

static void run_send(Job *job) {
        SendJob *send = (SendJob *) job;

        send->fd = connect_and_send(send);
}

static void finish_send(Job *job) {
        SendJob *send = (SendJob *) job;
        DotnetChannel *channel = send->channel;
        RuntimeSource *source = send->source;

        if (channel && send->fd < 0)
                channel->failure = send->fd;
        else if (channel && !channel->replied) {
                channel->fd = TAKE_FD(send->fd);
                channel->failure = source_watch(source, channel->fd);
        }
        closep(&send->fd);
        closep(&send->stream_fd);
        buffer_deinit(&send->request);
        free(send);

        source->host->urgent_job_count--;
        channel_unref(channel);
        if (!source->detached)
                source->kind->dispatch(source);
        source_unref(source);
}

/* Takes the descriptor. */
static int submit(RuntimeSource *source, DotnetChannel *channel, int stream_fd, const Buffer *request) {
        SendJob *send = malloc(sizeof *send);
        if (!send) {
                closep(&stream_fd);
                return -ENOMEM;
        }

        *send = (SendJob){ .job = { .run = run_send, .finish = finish_send },
                           .source = source_ref(source),
                           .target = source->target,
                           .passes_tracefs =
                                   channel && !channel->replied && channel->purpose == DOTNET_FOR_TRACEPOINTS,
                           .stops_session = !channel || channel->replied,
                           .fd = -ECANCELED,
                           .stream_fd = stream_fd,
                           .channel = channel };
        buffer_append(&send->request, request->data, request->size);
        send->request.failed |= request->failed;
        if (channel)
                channel->references++;
        source->host->urgent_job_count++;
        workers_submit(source->host->workers, &send->job);
        return 0;
}

DotnetChannel *dotnet_channel_new(RuntimeSource *source, const Buffer *request, DotnetPurpose purpose) {
        _cleanup_free_ DotnetChannel *channel = malloc(sizeof *channel);
        if (!channel)
                return NULL;

        *channel = (DotnetChannel){
                .source = source,
                .references = 1,
                .fd = -1,
                .purpose = purpose,
                .opened_ns = clock_now_ns(CLOCK_MONOTONIC),
        };
        return submit(source, channel, -1, request) < 0 ? NULL : TAKE_PTR(channel);
}

/* A session's id is its address, which another tool's may have once ours has ended. */
static bool can_be_stopped(const DotnetChannel *channel) {
        return channel->session_id != 0 && relay_is_connected(channel->fd);
}

/* A channel that goes on keeps its stream, and hears of a failure. */
static int send_stop(DotnetChannel *channel, bool goes_on) {
        _cleanup_(buffer_deinit) Buffer request = { 0 };

        dotnet_request_stop(&request, TAKE_GENERIC(channel->session_id, 0));
        return submit(channel->source, goes_on ? channel : NULL, goes_on ? -1 : TAKE_FD(channel->fd),
                      &request);
}

void dotnet_channel_stop_session(DotnetChannel *channel) {
        if (can_be_stopped(channel))
                channel->failure = send_stop(channel, true);
}

static int receive(DotnetChannel *channel) {
        uint8_t room[RELAY_MESSAGE_BYTES];
        Bytes data;
        int r = relay_receive(channel->fd, room, &data);
        if (r == -EAGAIN || r == RELAY_FEARS_SIGPIPE)
                return r;
        if (r < 0 || data.size == 0) {
                channel->session_id = 0;
                return r ?: -ECONNRESET;
        }

        uint64_t age_seconds = (uint64_t) ((clock_now_ns(CLOCK_MONOTONIC) - channel->opened_ns) / NS_PER_SEC);
        channel->received_bytes += data.size;
        channel->turn_bytes += data.size + MESSAGE_OVERHEAD_BYTES;
        uint64_t rate = channel->purpose == DOTNET_FOR_EVENTS ? EVENT_BYTES_PER_SECOND : BYTES_PER_SECOND;
        if (channel->received_bytes > BURST_BYTES + age_seconds * rate)
                return -EDQUOT;

        if (channel->stream)
                return nettrace_v4_reader_feed(channel->stream, data);
        buffer_append(&channel->reply, data.data, data.size);
        return buffer_status(&channel->reply);
}

static int take_reply(DotnetChannel *channel, Cursor *ret_result) {
        Cursor input = cursor_make(channel->reply.data, channel->reply.size, 0);
        int r = dotnet_read_reply(&input, ret_result);
        if (r < 0)
                return r;

        channel->replied = true;
        if (channel->purpose == DOTNET_FOR_REPLY)
                return DOTNET_REPLY;

        channel->session_id = cursor_u64(ret_result);
        bool with_stacks = channel->purpose == DOTNET_FOR_EVENTS;
        const NettraceV4Options options = { .max_bytes = with_stacks ? MAX_STACKS_BYTES : MAX_BLOCK_BYTES,
                                            .with_stacks = with_stacks,
                                            .counts_from_one = true };
        r = nettrace_v4_reader_new(&options, &channel->stream);
        if (r < 0)
                return r;
        r = nettrace_v4_reader_feed(channel->stream, cursor_bytes(&input, cursor_remaining(&input)));
        if (r < 0)
                return r;
        return DOTNET_REPLY;
}

static int take_news(DotnetChannel *channel, NettraceV4Event *ret) {
        if (!channel->replied)
                return take_reply(channel, &ret->payload);
        if (!channel->stream)
                return DOTNET_END;

        Error error;
        int r = nettrace_v4_reader_next(channel->stream, &error, ret);
        if (r == 0)
                channel->session_id = 0;
        return r < 0 ? r : r > 0 ? DOTNET_EVENT : DOTNET_END;
}

int dotnet_channel_next(DotnetChannel *channel, NettraceV4Event *ret) {
        if (channel->failure < 0 || channel->fd < 0)
                return channel->failure;

        int r;
        while ((r = take_news(channel, ret)) == -EAGAIN)
                if (channel->turn_bytes > BYTES_AT_ONCE || (r = receive(channel)) == -EAGAIN) {
                        channel->turn_bytes = 0;
                        return DOTNET_NO_NEWS;
                } else if (r < 0)
                        break;
        return r;
}

static void end_session(DotnetChannel *channel) {
        Cursor result;

        /* A runtime that has not replied will fail to, and end the session by itself. */
        while (!channel->replied && receive(channel) >= 0 && take_reply(channel, &result) == -EAGAIN)
                ;
        if (can_be_stopped(channel))
                (void) send_stop(channel, false);
}

static void channel_unref(DotnetChannel *channel) {
        if (!channel || --channel->references > 0)
                return;

        if (channel->fd >= 0) {
                source_unwatch(channel->source, channel->fd);
                end_session(channel);
        }
        closep(&channel->fd);
        if (channel->reply.data) /* it may hold the command line */
                explicit_bzero(channel->reply.data, channel->reply.size);
        buffer_deinit(&channel->reply);
        nettrace_v4_reader_free(channel->stream);
        free(channel);
}

void dotnet_channel_free(DotnetChannel *channel) {
        if (channel && channel->fd >= 0)
                source_unwatch(channel->source, channel->fd);
        channel_unref(channel);
}

uint64_t dotnet_channel_lost_events(const DotnetChannel *channel) {
        return channel->stream ? nettrace_v4_reader_lost(channel->stream) : 0;
}

unsigned dotnet_channel_pointer_bytes(const DotnetChannel *channel) {
        return nettrace_v4_reader_origin(channel->stream)->pointer_bytes;
}

const char *dotnet_explain_failure(int error) {
        switch (error) {
        case -ENOENT:
        case -ECONNREFUSED:
                return "the .NET runtime has no diagnostics socket: unset DOTNET_EnableDiagnostics=0, and "
                       "give it a TMPDIR that it can write to and that nothing cleans";
        case -EACCES:
                return "the daemon may not open the .NET runtime's diagnostics socket: it needs "
                       "CAP_DAC_OVERRIDE";
        case OPENER_IS_SILENT:
                return "nettraced-opener does not answer, and only it may open the .NET runtime's socket";
        case -ENAMETOOLONG:
                return "the path of the .NET runtime's diagnostics socket is cut short: give it a TMPDIR of "
                       "under 89 bytes";
        case -EXDEV:
        case -ENOTSOCK:
                return "what lies at the .NET runtime's diagnostics socket is not that process's own";
        case -ENOTRECOVERABLE:
                return "the .NET app does not ignore SIGPIPE, so attaching could end it; start it with "
                       "DOTNET_PerfMapEnabled=3";
        case RELAY_IS_MISSING:
                return RELAY_NAME " could not be started, and only it may hold a .NET session: see the "
                                  "daemon's log";
        case RELAY_HAS_CUT:
                return "the daemon fell behind, so the .NET runtime's session was ended for a while";
        case -EDQUOT:
                return "the .NET runtime sent more than a megabyte of events a second, so its session was "
                       "ended";
        case -EBADMSG:
        case -EPROTONOSUPPORT:
                return "the .NET runtime's events could not be read";
        case -ESRCH:
        case -ECONNRESET:
                return NULL; /* the process has ended */
        default:
                return "the .NET runtime refused an EventPipe session";
        }
}
