#include "common/nettrace/dotnet-allocations.h"

#include "common/nettrace/dotnet-ids.h"
#include "common/nettrace/utf16.h"

/* AllocationSampled picks one byte in so many, at random. */
#define BYTES_PER_SAMPLE 102400.0
/* No object is that big, and the bound keeps sums from overflowing. */
#define MAX_SIZE_BYTES (UINT64_C(1) << 40)
/* The runtime's own buffer for a name. */
#define MAX_NAME_UNITS 1024
#define UNKNOWN_TYPE "[unknown type]"

bool dotnet_is_allocation(const char *provider, uint32_t id) {
        return (id == DOTNET_ALLOCATION_TICK || id == DOTNET_ALLOCATION_SAMPLED) &&
               streq(provider, DOTNET_PROVIDER);
}

static Cursor split_name(Cursor *payload) {
        Cursor start = *payload;
        size_t units = 0;

        while (cursor_u16(payload) != 0)
                units++;
        return cursor_split(&start, sizeof(uint16_t) * MIN(units, (size_t) MAX_NAME_UNITS));
}

/* It has all bytes since the tick before, and the type of the last object. */
static DotnetAllocation read_tick(Cursor *payload, unsigned pointer_bytes) {
        DotnetAllocation tick = { .size_bytes = cursor_u32(payload) };

        (void) cursor_u32(payload); /* the kind of heap */
        if (cursor_remaining(payload) <= sizeof(uint16_t))
                return tick; /* its first versions end with the runtime's id */
        (void) cursor_u16(payload);
        tick.size_bytes = cursor_u64(payload);
        cursor_skip(payload, pointer_bytes);
        tick.type_name = split_name(payload);
        return tick;
}

/* Not by pow(), for which every program would load libm. */
static double chance_of_being_picked(uint64_t size_bytes) {
        double missed = 1, factor = 1 - 1 / BYTES_PER_SAMPLE;

        for (; size_bytes > 0; size_bytes >>= 1) {
                missed *= size_bytes & 1 ? factor : 1;
                factor *= factor;
        }
        return 1 - missed;
}

/* An object weighs its size, divided by its chance of being picked. */
static DotnetAllocation read_sampled(Cursor *payload, unsigned pointer_bytes) {
        cursor_skip(payload, sizeof(uint32_t) + sizeof(uint16_t) + pointer_bytes);
        DotnetAllocation sampled = { .type_name = split_name(payload) };

        cursor_skip(payload, pointer_bytes);
        uint64_t size = cursor_u64(payload);
        if (size == 0 || size > MAX_SIZE_BYTES)
                cursor_fail(payload);
        else
                sampled.size_bytes = (uint64_t) ((double) size / chance_of_being_picked(size));
        return sampled;
}

bool dotnet_read_allocation(uint32_t id, Cursor payload, unsigned pointer_bytes, DotnetAllocation *ret) {
        DotnetAllocation allocation =
                (id == DOTNET_ALLOCATION_TICK ? read_tick : read_sampled)(&payload, pointer_bytes);

        if (payload.failed || allocation.size_bytes > MAX_SIZE_BYTES)
                return false;
        *ret = allocation;
        return true;
}

void dotnet_append_allocated_type(Buffer *text, const DotnetAllocation *allocation) {
        Cursor name = allocation->type_name;

        if (cursor_remaining(&name) == 0)
                buffer_append_text(text, UNKNOWN_TYPE);
        else
                utf16_read(&name, text);
}
