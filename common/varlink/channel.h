/* Varlink's framing on a Unix stream socket: JSON objects, each ended by a NUL, with descriptors beside them.
 * Both the server and the client use it. A channel owns its socket and every descriptor that it holds. */
#pragma once

#include "common/base/array.h"
#include "common/base/buffer.h"
#include "common/base/json.h"

/* No method takes more; the rest are closed on arrival. */
#define VARLINK_MAX_FDS 4

/* Plain data; a zeroed one is empty. */
typedef struct VarlinkMessage {
        cJSON *json;
        int fds[VARLINK_MAX_FDS];
        size_t fd_count;
} VarlinkMessage;

void varlink_message_deinit(VarlinkMessage *message);

/* The message's "parameters" object, or NULL. */
cJSON *varlink_message_parameters(const VarlinkMessage *message);

/* Takes the descriptor whose index stands in that parameter. Returns -EBADF if there is none. */
int varlink_message_take_fd(VarlinkMessage *message, const char *parameter);

typedef struct VarlinkChannel {
        int fd;
        size_t max_message_bytes;
        bool refuse_fds; /* the kernel then drops them, and they are never ours to close */

        Buffer input;
        size_t input_scanned;     /* holds no NUL */
        VarlinkMessage input_fds; /* for the message that is unfinished at input_fds_position */
        size_t input_fds_position;

        Buffer output;
        int output_fd; /* goes with the first byte of `output` */
        bool output_fd_is_lent;
} VarlinkChannel;

void varlink_channel_init(VarlinkChannel *channel, int fd, size_t max_message_bytes);
void varlink_channel_deinit(VarlinkChannel *channel);

/* Returns 1 with a message, or 0 if a non-blocking socket has no whole one yet. Errors: -ECONNRESET at the
 * end of the stream, -EMSGSIZE, -EBADMSG. */
int varlink_channel_receive(VarlinkChannel *channel, VarlinkMessage *ret);

/* Queues a message, with a copy of `fd` unless that is negative. A descriptor needs an empty queue. */
int varlink_channel_queue(VarlinkChannel *channel, const cJSON *json, int fd);
/* Sends `fd` itself with the one message that is queued. The caller closes it, after the flush. */
void varlink_channel_lend_fd(VarlinkChannel *channel, int fd);

/* Returns 1 when the queue is empty, 0 if a non-blocking socket is full. */
int varlink_channel_flush(VarlinkChannel *channel);
