/* capture_samples FILE PID...: writes what the BPF back end captures of those processes, until the input
 * ends. It prints "ready" once it samples. */

#include <poll.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "daemon/capture/capture.h"
#include "daemon/settings/retention.h"
#include "tests/tools/replay/captured.h"

/* Fast, so that a short run gives many different stacks. */
#define PERIOD_NS (NS_PER_SEC / 4999)
#define DRAIN_INTERVAL_MS 20

static void write_part(FILE *file, const void *data, size_t size) {
        if (size > 0)
                (void) fwrite(data, 1, size, file);
}

static void write_sample(FILE *file, const CapturedRecord *record) {
        const CapturedSample *sample = &record->sample;

        write_part(file, &(Captured){ .pid = record->pid, .comm = record->comm, .sample = *sample },
                   sizeof(Captured));
        write_part(file, sample->kernel_frames, sample->kernel_frame_count * sizeof(uint64_t));
        write_part(file, sample->user.chain, sample->user.chain_count * sizeof(uint64_t));
        FOREACH_ARRAY(stack, sample->user.stacks, ELEMENTSOF(sample->user.stacks))
                write_part(file, stack->data, stack->size);
}

static void drain(Capture *capture, FILE *file) {
        _cleanup_(record_queue_deinit) RecordQueue queue = { 0 };
        Losses losses = { 0 };

        (void) capture_drain(capture, &(RecordSink){ .queue = &queue, .losses = &losses });
        ARRAY_FOREACH(record, &queue.records)
                if (record_is_tick(*record))
                        write_sample(file, *record);
}

int main(int argc, char **argv) {
        _cleanup_(scope_deinit) Scope scope = { 0 };
        _cleanup_(capture_freep) Capture *capture = NULL;
        Error error = { 0 };

        for (int i = 2; i < argc; i++)
                if (ARRAY_APPEND(&scope.pids, (uint32_t) strtoul(argv[i], NULL, 10)) < 0)
                        return EXIT_FAILURE;
        if (scope.pids.count == 0) {
                log_error("name a file to write, and the processes to sample.");
                return EXIT_FAILURE;
        }

        const CaptureOptions options = { .backend = BACKEND_BPF,
                                         .period_ns = PERIOD_NS,
                                         .scope = &scope,
                                         .roots = &scope.pids,
                                         .extras = &(Extras){ 0 },
                                         .max_memory_bytes = memory_max_bytes(SIZE_AUTO) };
        int r = capture_new(&options, &error, &capture);
        FILE *file = r < 0 ? NULL : fopen(argv[1], "we");
        if (!file) {
                log_error("cannot capture to %s: %s", argv[1], error_text(&error, r ?: -errno));
                return EXIT_FAILURE;
        }

        (void) puts("ready");
        (void) fflush(stdout);
        for (bool goes_on = true; goes_on; drain(capture, file))
                goes_on = poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1,
                               DRAIN_INTERVAL_MS) == 0;
        return ferror(file) | fclose(file) ? EXIT_FAILURE : EXIT_SUCCESS;
}
