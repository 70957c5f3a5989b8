/* The input is all that a client sends. Each call's parameters go on to the converter's parser. */
#include <sys/socket.h>

#include "common/varlink/channel.h"
#include "convert/job/request.h"
#include "tests/fuzz/fuzz.h"

/* Small, so that inputs reach it. */
#define MAX_MESSAGE_BYTES 3000
/* Several reads for each message, as from a slow client. */
#define PIECE_BYTES 61
#define NOW_NS 1767225600000000000

static int take_calls(VarlinkChannel *channel) {
        for (;;) {
                _cleanup_(varlink_message_deinit) VarlinkMessage call = { 0 };
                _cleanup_(request_deinit) Request request = { 0 };
                int r = varlink_channel_receive(channel, &call);
                if (r <= 0)
                        return r;

                const char *method = json_member_text(call.json, "method");
                if (varlink_message_take_fd(&call, "output") >= 0)
                        abort();
                if (method)
                        (void) request_init(&request, method, varlink_message_parameters(&call), NOW_NS,
                                            &(Error){ 0 });
        }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(varlink_channel_deinit) VarlinkChannel channel;
        int pair[2];

        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) < 0)
                abort();
        varlink_channel_init(&channel, pair[0], MAX_MESSAGE_BYTES);
        for (size_t at = 0; at < size; at += PIECE_BYTES)
                if (write_all(pair[1], data + at, MIN(size - at, PIECE_BYTES)) < 0 ||
                    take_calls(&channel) < 0)
                        break;
        close(pair[1]);
        return 0;
}
