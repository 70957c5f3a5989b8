/* The input is one datagram to the opener. It is received and judged, but never carried out. */
#include <sys/socket.h>

#include "opener/datagram.h"
#include "opener/request.h"
#include "tests/fuzz/fuzz.h"

static bool would_do_harm(const OpenerRequest *request) {
        const struct perf_event_attr *event = &request->attributes;
        const char *path = request->address.sun_path;

        if (request->kind == OPEN_DOTNET_SOCKET)
                return strnlen(path, sizeof request->address.sun_path) == sizeof request->address.sun_path ||
                       !strstr(strrchr(path, '/') ?: path, DOTNET_SOCKET_PREFIX);
        return request->kind == OPEN_PERF_EVENT &&
               ((event->type != PERF_TYPE_SOFTWARE && event->type != PERF_TYPE_TRACEPOINT) ||
                event->config1 || event->sigtrap || (event->sample_type & PERF_SAMPLE_PHYS_ADDR) ||
                request->tid == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(datagram_fds_close) DatagramFds fds = NO_DATAGRAM_FDS;
        OpenerRequest request;
        int pair[2];

        if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) < 0)
                abort();
        _cleanup_close_ int sender_fd = pair[0], opener_fd = pair[1];
        if (datagram_send(sender_fd, NULL, data, size, (DatagramFds){ .first = sender_fd, .second = -1 }) <
                    0 ||
            datagram_receive(opener_fd, &request, sizeof request, &fds) < 0)
                return 0;
        if (size != sizeof request || (opener_request_is_allowed(&request, false) && would_do_harm(&request)))
                abort();
        return 0;
}
