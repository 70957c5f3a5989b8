/* The input is a file given to the converter: any format, in any wrapper. It is also the name of a method. */
#include "convert/read/sources/input.h"
#include "convert/write/base/dotnet-names.h"
#include "tests/fuzz/fuzz-events.h"
#include "tests/fuzz/fuzz.h"

static void read_events(const uint8_t *data, size_t size, ReadOptions options) {
        _cleanup_(catalog_deinit) Catalog catalog = { 0 };
        _cleanup_(input_freep) Input *input = NULL;
        Error error = { 0 };
        Event event;

        if (catalog_init(&catalog) < 0)
                abort();
        if (input_new(fuzz_input_file(data, size), UINT64_MAX, &catalog, &options, &error, &input) < 0)
                return;
        while (input_next(input, &error, &event) > 0)
                fuzz_check_event(&catalog, &event);
}

static void read_name(Bytes raw) {
        _cleanup_(buffer_deinit) Buffer name = { 0 };

        dotnet_append_source_name(&name, raw);
        if (name.size > 3 * raw.size ||
            (raw.size > 0 && !memchr(raw.data, '<', raw.size) &&
             (name.size != raw.size || memcmp(name.data, raw.data, raw.size) != 0)))
                abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        read_name((Bytes){ data, size });
        read_events(data, size, (ReadOptions){ .blocked = true });
        read_events(data, size, (ReadOptions){ .records = true });
        if (memmem(data, size, "growth", strlen("growth")))
                read_events(data, size, (ReadOptions){ .event_name = "growth" });
        return 0;
}
