/* Reads a stack table as both sides of a diff, writes that in both formats, and lists its boxes. */
#include "ctl/diff/boxes.h"
#include "ctl/diff/stacks.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(stack_diff_deinit) StackDiff diff = { 0 };
        _cleanup_(box_list_deinit) BoxList boxes = { 0 };
        _cleanup_close_ int fd = fuzz_input_file(data, size);
        Output output = { .fd = -1, .measuring = true };
        Error error = { 0 };

        if (stack_diff_read(&diff, fd, false) < 0 || stack_diff_read(&diff, fd, true) < 0)
                return 0;
        stack_diff_scale_base(&diff, 1.5);
        if (stack_diff_write_folded(&diff, &output, &error) < 0 ||
            stack_diff_write_pprof(&diff, value_types[VALUE_CPU], &output, &error) < 0 ||
            stack_diff_draw(&diff, &boxes.picture) < 0 || box_list_choose(&boxes, 3) < 0)
                abort();
        buffer_deinit(&output.pending);
        return 0;
}
