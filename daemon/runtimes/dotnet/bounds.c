#include "daemon/runtimes/dotnet/bounds.h"

#include "daemon/runtimes/dotnet/il-maps.h"

#define FIRST_VERSION_OF_FIELDS 16
#define FLAG_BITS 2
/* An entry for a call's own instruction starts no statement. */
#define CALL_FLAG_IN_FIELDS 1
#define CALL_FLAG_IN_NIBBLES 0x10
/* It makes room for the offsets that stand for a prologue, an epilogue and nothing. */
#define IL_BIAS 3

typedef struct Bits {
        Cursor bytes;
        uint64_t held;
        unsigned held_count;
} Bits;

/* The lowest come first. */
static uint32_t read_bits(Bits *bits, unsigned count) {
        for (; bits->held_count < count; bits->held_count += 8)
                bits->held |= (uint64_t) cursor_u8(&bits->bytes) << bits->held_count;

        uint32_t value = (uint32_t) (bits->held & ((UINT64_C(1) << count) - 1));
        bits->held >>= count;
        bits->held_count -= count;
        return value;
}

/* Three bits in each, the highest first. The fourth says that more follow. */
static uint32_t read_nibbles(Bits *bits) {
        uint32_t value = 0;

        for (unsigned count = 0; count < 32; count += 3) {
                uint32_t nibble = read_bits(bits, 4);
                value = value << 3 | (nibble & 7);
                if (nibble < 8)
                        return value;
        }
        cursor_fail(&bits->bytes);
        return 0;
}

bool bounds_unpack(Cursor info, unsigned version, size_t *allowance, Buffer *map) {
        Bits bits = { .bytes = info };
        uint32_t size = read_nibbles(&bits);
        (void) read_nibbles(&bits); /* that of its variables */
        bits = (Bits){ .bytes = cursor_split(&bits.bytes, size) };

        const bool has_fields = version >= FIRST_VERSION_OF_FIELDS;
        uint32_t count = read_nibbles(&bits), native_bits = 0, il_bits = 0;
        if (has_fields) {
                native_bits = read_nibbles(&bits) + 1;
                il_bits = read_nibbles(&bits) + 1;
                bits = (Bits){ .bytes = bits.bytes };
        }
        if (count >= IL_MAP_MAX_ENTRIES || native_bits > 32 || il_bits > 32 || count > *allowance)
                return false;
        *allowance -= count;

        for (uint32_t native = 0; count > 0 && !bits.bytes.failed; count--) {
                bool is_call = has_fields && read_bits(&bits, FLAG_BITS) & CALL_FLAG_IN_FIELDS;
                native += has_fields ? read_bits(&bits, native_bits) : read_nibbles(&bits);
                uint32_t il = has_fields ? read_bits(&bits, il_bits) : read_nibbles(&bits);
                is_call |= !has_fields && read_nibbles(&bits) & CALL_FLAG_IN_NIBBLES;
                if (!is_call)
                        il_map_append(map, native, (int32_t) (il - IL_BIAS));
        }
        return !bits.bytes.failed;
}
