#include "daemon/runtimes/interpreters/late-descriptions.h"

#include <sys/uio.h>

#include "daemon/capture/sampler/memory-walk.h"

/* What one errand may cost, so that it takes a few milliseconds at most. The rest is left for a later sample.
 */
#define MAX_READ_BYTES (2 * MIB)
#define BYTES_PER_CALL KIB

typedef struct Reader {
        MemoryWalk walk;
        pid_t tid;
        size_t spent_bytes;
} Reader;

typedef struct Reading {
        Errand errand;
        Reader reader;
        Buffer out;
        size_t count;
        struct interpreter_frame frames[];
} Reading;

static int read_process(const struct stack_hints *hints, void *to, __u32 size, __u64 address) {
        Reader *reader = (Reader *) hints;
        const struct iovec local = { to, size }, remote = { (void *) (uintptr_t) address, size };

        reader->spent_bytes += size + BYTES_PER_CALL;
        return process_vm_readv(reader->tid, &local, 1, &remote, 1, 0) == (ssize_t) size;
}

static void describe_all(Errand *errand) {
        Reading *reading = (Reading *) errand;
        _cleanup_(buffer_deinit) Buffer description = { 0 };

        FOREACH_ARRAY(frame, reading->frames, reading->count) {
                if (reading->reader.spent_bytes >= MAX_READ_BYTES)
                        return;
                buffer_clear(&description);
                frame->flags &= ~(__u32) FRAME_IS_DESCRIBED;
                if (memory_walk_describe(&reading->reader.walk, frame, &description) && !description.failed)
                        frame->flags |= FRAME_IS_DESCRIBED;
                buffer_append(&reading->out, frame, sizeof *frame);
                buffer_append(&reading->out, description.data, description.failed ? 0 : description.size);
        }
}

static void discard_reading(Errand *errand) {
        buffer_deinit(&((Reading *) errand)->out);
        free(errand);
}

void late_descriptions_read(Errands *errands, const Target *target, const struct interpreter *interpreter,
                            const struct interpreter_frame *frames, size_t count, Buffer *out) {
        Reading *reading = malloc(sizeof *reading + count * sizeof *frames);
        if (!reading)
                return;

        *reading = (Reading){ .errand = { .run = describe_all, .discard = discard_reading },
                              .reader = { { .walk.interpreter = *interpreter, .read = read_process },
                                          (pid_t) target->tid },
                              .count = count };
        memcpy(reading->frames, frames, count * sizeof *frames);
        if (errands_run(errands, OBSTACLE_THREAD, target->pid, &reading->errand) < 0)
                return;
        buffer_append(out, reading->out.data, reading->out.failed ? 0 : reading->out.size);
        discard_reading(&reading->errand);
}
