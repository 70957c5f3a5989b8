/* The input is what a .NET runtime sends: a reply, then a stream, which arrives in small pieces. */
#include "common/nettrace/dotnet-allocations.h"
#include "common/nettrace/dotnet-thread-pool.h"
#include "daemon/runtimes/dotnet/ipc.h"
#include "daemon/runtimes/dotnet/methods.h"
#include "daemon/runtimes/dotnet/types.h"
#include "tests/fuzz/fuzz-jit-file.h"

#define PIECE_BYTES ((size_t) 97)

static void read_as_memory_and_pool(const NettraceV4Event *event) {
        _cleanup_(buffer_deinit) Buffer name = { 0 };
        DotnetAllocation allocation;
        DotnetPoolReading reading;

        if (dotnet_is_allocation(event->metadata->provider, event->metadata->id) &&
            dotnet_read_allocation(event->metadata->id, event->payload, sizeof(uint64_t), &allocation)) {
                dotnet_append_allocated_type(&name, &allocation);
                if (name.size == 0 || allocation.size_bytes > UINT64_C(1) << 40)
                        abort();
        }
        if (dotnet_read_pool_counter(event->payload, &reading) && reading.lasts_ns == 0)
                abort();
        (void) dotnet_adjusts_for_starvation(event->payload);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        Cursor input = cursor_make(data, size, 0), result;
        if (dotnet_read_reply(&input, &result) < 0)
                return 0;
        free(dotnet_read_entry_assembly(&result));

        _cleanup_(code_map_clear) CodeMap names = { 0 };
        _cleanup_(dotnet_methods_deinit) DotnetMethods methods = { .names = &names };
        _cleanup_(dotnet_types_deinit) DotnetTypes types = { 0 };
        _cleanup_(nettrace_v4_reader_freep) NettraceV4Reader *reader = NULL;
        if (nettrace_v4_reader_new(&(NettraceV4Options){ .max_bytes = MIB, .with_stacks = true }, &reader) <
            0)
                abort();
        dotnet_methods_add_image(&methods, 0x1000, 0x9000, "/app/Image.dll");

        for (int r = -EAGAIN; r == -EAGAIN && cursor_remaining(&input) > 0;) {
                NettraceV4Event event;
                Error error;
                if (nettrace_v4_reader_feed(
                            reader, cursor_bytes(&input, MIN(cursor_remaining(&input), PIECE_BYTES))) < 0)
                        abort();
                while ((r = nettrace_v4_reader_next(reader, &error, &event)) > 0) {
                        EventType *type;
                        dotnet_methods_add_event(&methods, &event, INT32_MAX);
                        read_as_memory_and_pool(&event);
                        if (dotnet_types_of_stream_event(&types, &event, &type) >= 0 &&
                            type->description.id != event.metadata->id)
                                abort();
                }
        }
        dotnet_methods_end_rundown(&methods);
        for (uint64_t address = 0x1000; address < 0x2000; address += 0x80)
                fuzz_find(&names, address, 1);

        Cursor maps = cursor_make(methods.lines.incoming.batch.data, methods.lines.incoming.batch.size, 0);
        Code code;
        for (Bytes bytes; code_unpack(&maps, &code, &bytes);) {
                Cursor map = cursor_make(bytes.data, bytes.size, 0);
                cursor_skip(&map, sizeof(IlMapHead));
                if (map.failed || il_map_next(map, il_map_find(map, code.size / 2)) < 0)
                        abort();
        }
        return 0;
}
