/* The input is what nettraced-lttng answers, after damage may have made it do anything. */
#include <sys/socket.h>

#include "convert/read/perf/lttng.h"
#include "tests/fuzz/fuzz-events.h"
#include "tests/fuzz/fuzz.h"

/* It has to fit the socket's buffer. */
#define MAX_REPLY_BYTES (64 * KIB)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(catalog_deinit) Catalog catalog = { 0 };
        _cleanup_(byte_stream_freep) ByteStream *file = NULL;
        ReadContext context = { .catalog = &catalog, .options = &(ReadOptions){ .records = true } };
        Error error = { 0 };
        Lttng *lttng;
        Event event;
        int64_t start_ns;
        int fds[2];

        if (catalog_init(&catalog) < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0 ||
            write_all(fds[1], data, MIN(size, MAX_REPLY_BYTES)) < 0 || shutdown(fds[1], SHUT_WR) < 0 ||
            lttng_new_on_socket(&context, fds[0], &lttng) < 0 ||
            byte_stream_from_fd(fuzz_input_file(data, 0), UINT64_MAX, &file) < 0 ||
            lttng_add_file(lttng, "ust/channel0_0", file, &error) < 0)
                abort();
        if (lttng_start(lttng, &error, &start_ns) > 0)
                while (lttng_next(lttng, &error, &event) > 0)
                        fuzz_check_event(&catalog, &event);
        lttng_free(lttng);
        warnings_deinit(&context.warnings);
        closep(&fds[1]);
        return 0;
}
