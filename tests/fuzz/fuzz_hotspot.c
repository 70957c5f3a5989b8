/* Takes the input as registers, and as the memory of a JVM that has its tables and its stack at fixed places.
 */

#include "common/base/clock.h"
#include "daemon/runtimes/hotspot/frames.h"
#include "daemon/runtimes/hotspot/methods.h"
#include "tests/fuzz/fuzz.h"

#define BASE UINT64_C(0x400000)
#define EXPORTS (BASE + 0x100)
#define STACK (BASE + 0x200)
#define STACK_BYTES 0x200

static uint8_t image[64 * KIB];

static ssize_t read_image(uint32_t tid, void *to, size_t size, const struct iovec *pieces, size_t count) {
        size_t done = 0;

        FOREACH_ARRAY(piece, pieces, count) {
                uint64_t offset = (uintptr_t) piece->iov_base - BASE;
                if (offset > sizeof image || piece->iov_len > sizeof image - offset)
                        return done > 0 ? (ssize_t) done : -EFAULT;
                memcpy((uint8_t *) to + done, image + offset, piece->iov_len);
                done += piece->iov_len;
        }
        if (done != size)
                abort();
        return (ssize_t) done;
}

static int64_t now_ns;

static int64_t read_clock(clockid_t clock) {
        return now_ns;
}

static void walk(Jvm *jvm, const Frame *frame, bool interrupted) {
        static JvmSteps steps;
        const StackCopy stack = { STACK, image + (STACK - BASE), STACK_BYTES };
        SourceLine lines[MAX_LOCATION_LINES];

        jvm->memory.sample_ns = jvm->memory.now_ns = now_ns += NS_PER_SEC;
        jvm->memory.allowance_bytes = 4 * MIB;
        jvm->memory.missed = false;
        jvm->memory.round++;
        steps.count = 0;
        frames_walk(jvm, &stack, *frame, interrupted, &steps);
        FOREACH_ARRAY(step, steps.items, steps.count) {
                bool is_named = step->kind == STEP_JAVA || step->kind == STEP_STUB;
                if (is_named &&
                    (location_get(jvm, step->location, lines) == 0 || lines[0].function.size == 0))
                        abort();
        }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        JvmFacts facts = { .data_start = 0x400, .data_end = sizeof image, .is_x86_64 = true };
        uint64_t next_export = EXPORTS - BASE;
        Frame frame = { .known = UINT64_MAX };
        char label[16];

#define X(name) facts.name = (next_export += sizeof next_export) - sizeof next_export;
        JVM_EXPORTS(X)
#undef X
        memset(image, 0, sizeof image);
        if (size > 0)
                memcpy(image, data, MIN(size, sizeof image));
        memcpy(frame.registers, image, (X86_64_RIP + 1) * sizeof *frame.registers);

        Jvm *jvm = jvm_new(read_image, 1, &facts, BASE);
        now_ns = 0;
        jvm->memory.clock_ns = read_clock;
        jvm->memory.may_read = true;
        jvm->memory.allowance_bytes = 4 * MIB;
        if (layout_read(&jvm->memory, &facts, BASE, &jvm->layout) == 0) {
                (void) jvm_read_label(jvm, label, sizeof label);
                walk(jvm, &frame, true);
                /* The JVM changes a byte. */
                image[frame.registers[X86_64_RCX] % sizeof image]++;
                walk(jvm, &frame, true);
                walk(jvm, &frame, false);
        }
        jvm_free(jvm);
        return 0;
}
