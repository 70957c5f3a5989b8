#include "convert/stream/output.h"

#include "common/base/io.h"
#include "common/base/time-format.h"

int output_flush(Output *output, Error *error) {
        if (output->pending.failed)
                return -ENOMEM;

        if (output->max_bytes > 0 && output->written_bytes + output->pending.size > output->max_bytes)
                return error_set(
                        error, -EMSGSIZE,
                        "the output does not fit in %s, and this format can't be merged any further. "
                        "Select less, raise --max-size, or use another format.",
                        format_size(output->max_bytes).text);

        int r = output->measuring ? 0 : write_all(output->fd, output->pending.data, output->pending.size);
        if (r < 0)
                return error_set(error, r, "cannot write the output: %m. %s",
                                 r == -ENOSPC || r == -EDQUOT || r == -EFBIG
                                         ? "Make room, or write it elsewhere."
                                         : "Write it elsewhere.");
        output->written_bytes += output->pending.size;
        buffer_clear(&output->pending);
        return 0;
}

void output_append_decimal(Buffer *buffer, uint64_t value) {
        char digits[20];
        size_t start = sizeof digits;
        do
                digits[--start] = (char) ('0' + value % 10);
        while ((value /= 10) > 0);
        buffer_append(buffer, digits + start, sizeof digits - start);
}
