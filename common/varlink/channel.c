#include "common/varlink/channel.h"

#include <fcntl.h>
#include <sys/socket.h>

#define RECEIVE_BYTES (16 * KIB)

typedef union FdControl {
        struct cmsghdr header;
        uint8_t space[CMSG_SPACE(VARLINK_MAX_FDS * sizeof(int))];
} FdControl;

void varlink_message_deinit(VarlinkMessage *message) {
        cJSON_Delete(message->json);
        FOREACH_ARRAY(fd, message->fds, message->fd_count)
                closep(fd);
        *message = (VarlinkMessage){ 0 };
}

cJSON *varlink_message_parameters(const VarlinkMessage *message) {
        cJSON *parameters = json_member(message->json, "parameters");
        return cJSON_IsObject(parameters) ? parameters : NULL;
}

int varlink_message_take_fd(VarlinkMessage *message, const char *parameter) {
        const cJSON *item = json_member(varlink_message_parameters(message), parameter);
        int64_t index;
        if (json_integer(item, 0, (int64_t) message->fd_count - 1, &index) < 0 || message->fds[index] < 0)
                return -EBADF;
        return TAKE_FD(message->fds[index]);
}

void varlink_channel_init(VarlinkChannel *channel, int fd, size_t max_message_bytes) {
        *channel = (VarlinkChannel){ .fd = fd, .max_message_bytes = max_message_bytes, .output_fd = -1 };
}

static void forget_output_fd(VarlinkChannel *channel) {
        if (TAKE_GENERIC(channel->output_fd_is_lent, false))
                channel->output_fd = -1;
        closep(&channel->output_fd);
}

void varlink_channel_deinit(VarlinkChannel *channel) {
        closep(&channel->fd);
        forget_output_fd(channel);
        buffer_deinit(&channel->input);
        buffer_deinit(&channel->output);
        varlink_message_deinit(&channel->input_fds);
}

static void keep_fds(VarlinkChannel *channel, struct msghdr *header) {
        VarlinkMessage *held = &channel->input_fds;

        for (struct cmsghdr *control = CMSG_FIRSTHDR(header); control;
             control = CMSG_NXTHDR(header, control)) {
                if (control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
                        continue;

                /* The kernel ends a read with the write that carried descriptors, so they belong to the
                 * last message that the read touched. */
                channel->input_fds_position = channel->input.size - 1;
                for (size_t i = 0; i < (control->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
                        int fd;
                        memcpy(&fd, CMSG_DATA(control) + i * sizeof fd, sizeof fd);
                        if (held->fd_count < VARLINK_MAX_FDS)
                                held->fds[held->fd_count++] = fd;
                        else
                                close(fd);
                }
        }
}

static int read_more(VarlinkChannel *channel) {
        FdControl control;
        struct iovec room = { .iov_base = buffer_reserve(&channel->input, RECEIVE_BYTES),
                              .iov_len = RECEIVE_BYTES };
        struct msghdr header = {
                .msg_iov = &room, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control
        };
        if (channel->refuse_fds)
                header.msg_controllen = 0;
        if (!room.iov_base)
                return -ENOMEM;

        ssize_t got = TEMP_FAILURE_RETRY(recvmsg(channel->fd, &header, MSG_CMSG_CLOEXEC));
        if (got < 0)
                return errno == EAGAIN ? 0 : negative_errno();
        if (got == 0)
                return -ECONNRESET;

        channel->input.size += (size_t) got;
        keep_fds(channel, &header);
        return 1;
}

static int take_message(VarlinkChannel *channel, size_t size_with_nul, VarlinkMessage *ret) {
        _cleanup_(varlink_message_deinit) VarlinkMessage message = { 0 };
        if (channel->input_fds_position < size_with_nul)
                message = TAKE_STRUCT(channel->input_fds);
        else
                channel->input_fds_position -= size_with_nul;

        message.json = cJSON_ParseWithOpts((const char *) channel->input.data, NULL, true);
        buffer_consume(&channel->input, size_with_nul);
        channel->input_scanned = 0;
        if (!cJSON_IsObject(message.json))
                return -EBADMSG;

        *ret = TAKE_STRUCT(message);
        return 1;
}

int varlink_channel_receive(VarlinkChannel *channel, VarlinkMessage *ret) {
        for (;;) {
                size_t unscanned = channel->input.size - channel->input_scanned;
                const uint8_t *end =
                        unscanned ? memchr(channel->input.data + channel->input_scanned, 0, unscanned) : NULL;
                channel->input_scanned = end ? (size_t) (end - channel->input.data) : channel->input.size;
                if (channel->input_scanned > channel->max_message_bytes)
                        return -EMSGSIZE;
                if (end)
                        return take_message(channel, channel->input_scanned + 1, ret);

                int r = read_more(channel);
                if (r <= 0)
                        return r;
        }
}

int varlink_channel_queue(VarlinkChannel *channel, const cJSON *json, int fd) {
        if (fd >= 0 && channel->output.size > 0)
                return -EBUSY;

        _cleanup_free_ char *text = cJSON_PrintUnformatted(json);
        if (!text)
                return -ENOMEM;
        if (fd >= 0) {
                channel->output_fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
                if (channel->output_fd < 0)
                        return negative_errno();
        }
        buffer_append(&channel->output, text, strlen(text) + 1);
        return buffer_status(&channel->output);
}

void varlink_channel_lend_fd(VarlinkChannel *channel, int fd) {
        channel->output_fd = fd;
        channel->output_fd_is_lent = true;
}

int varlink_channel_flush(VarlinkChannel *channel) {
        while (channel->output.size > 0) {
                FdControl control = { 0 };
                struct iovec data = { .iov_base = channel->output.data, .iov_len = channel->output.size };
                struct msghdr header = { .msg_iov = &data, .msg_iovlen = 1 };
                if (channel->output_fd >= 0) {
                        control.header.cmsg_len = CMSG_LEN(sizeof(int));
                        control.header.cmsg_level = SOL_SOCKET;
                        control.header.cmsg_type = SCM_RIGHTS;
                        memcpy(control.space + CMSG_LEN(0), &channel->output_fd, sizeof(int));
                        header.msg_control = &control;
                        header.msg_controllen = CMSG_SPACE(sizeof(int));
                }

                ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(channel->fd, &header, MSG_NOSIGNAL));
                if (sent < 0)
                        return errno == EAGAIN ? 0 : negative_errno();
                forget_output_fd(channel);
                buffer_consume(&channel->output, (size_t) sent);
        }
        return 1;
}
