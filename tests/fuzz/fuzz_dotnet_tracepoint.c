/* The input is what a .NET runtime writes to its tracepoint, each write after its size. */
#include "daemon/runtimes/dotnet/types.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(dotnet_types_deinit) DotnetTypes types = { 0 };

        for (Cursor input = cursor_make(data, size, 0); cursor_remaining(&input) > 0;) {
                DotnetTracepointEvent event;
                EventType *type;
                if (dotnet_read_tracepoint_event(cursor_bytes(&input, cursor_u16(&input)), &event) < 0 ||
                    dotnet_types_of_tracepoint_event(&types, 0, "Shop", &event, &type) < 0)
                        continue;
                if (type->description.id != event.id || event.payload.data < data ||
                    event.payload.data + event.payload.size > data + size)
                        abort();
                (void) dotnet_types_find_described(&types, 0, type);
        }
        return 0;
}
