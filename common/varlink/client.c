#include "common/varlink/client.h"

#include <sys/socket.h>

int varlink_socket_address(const char *path, struct sockaddr_un *ret) {
        struct sockaddr_un address = { .sun_family = AF_UNIX };
        size_t length = strlen(path);
        if (length == 0)
                return -ENOENT;
        if (length >= sizeof address.sun_path)
                return -ENAMETOOLONG;

        memcpy(address.sun_path, path, length + 1);
        *ret = address;
        return 0;
}

int varlink_connect(const char *path, VarlinkChannel *channel) {
        varlink_channel_init(channel, -1, VARLINK_MAX_REPLY_BYTES);

        struct sockaddr_un address;
        int r = varlink_socket_address(path, &address);
        if (r < 0)
                return r;

        _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd < 0 || connect(fd, (const struct sockaddr *) &address, sizeof address) < 0)
                return negative_errno();
        channel->fd = TAKE_FD(fd);
        return 0;
}

int varlink_call(VarlinkChannel *channel, const char *method, const cJSON *parameters, int fd,
                 VarlinkMessage *ret_reply) {
        _cleanup_json_ cJSON *call = cJSON_CreateObject();
        if (!json_add_text(call, "method", method) ||
            !json_add(call, "parameters",
                      parameters ? cJSON_Duplicate(parameters, true) : cJSON_CreateObject()))
                return -ENOMEM;

        int r = varlink_channel_queue(channel, call, fd);
        if (r < 0)
                return r;
        r = varlink_channel_flush(channel);
        if (r < 0)
                return r;
        r = varlink_channel_receive(channel, ret_reply);
        if (r < 0)
                return r;
        return r > 0 ? 0 : -ETIMEDOUT;
}

const char *varlink_reply_error(const VarlinkMessage *reply) {
        return json_member_text(reply->json, "error");
}
