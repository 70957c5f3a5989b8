/* Reads the tables that tell which function, and which place in it, an optimised instruction comes from. */
#include "daemon/runtimes/v8/v8.h"

/* A position has a bit that is not used here, then a place in the script, and then a row of the inlinings;
 * each plus one. A row has the position of the call, and the function that is inlined there. */
#define PLACE_SHIFT 1
#define PLACE_MASK 0x3fffffff
#define ROW_SHIFT 31
#define ROW_MASK 0xffff
#define ROW_BYTES 16

static uint64_t row_of(uint64_t position) {
        return position >> ROW_SHIFT & ROW_MASK;
}

uint64_t v8_pack_position(int32_t place, int32_t row) {
        return (((uint64_t) place + 1) & PLACE_MASK) << PLACE_SHIFT | (((uint64_t) row + 1) & ROW_MASK)
                                                                              << ROW_SHIFT;
}

/* Each entry has the differences to the one before. The first counts from -1, so an entry holds here from
 * the second byte of its instruction. */
uint64_t v8_find_position(const struct v8_layout *layout, Bytes positions, uint32_t offset) {
        Cursor table = cursor_make(positions.data, positions.size, 0);
        uint64_t position = 0, start = 0;

        while (cursor_remaining(&table) > 0) {
                start += cursor_uleb(&table) >> layout->position_flag_bits;
                if (start > offset)
                        break;

                uint64_t zigzag = cursor_uleb(&table);
                position += zigzag >> 1 ^ -(zigzag & 1);
        }
        return position;
}

/* A row comes after that of its caller. */
uint64_t v8_common_position(Bytes inlinings, uint64_t one, uint64_t other) {
        Cursor rows = cursor_make(inlinings.data, inlinings.size, 0);

        for (int i = 0; i < 2 * V8_MAX_INLINING_DEPTH && row_of(one) != row_of(other); i++) {
                uint64_t *inner = row_of(one) > row_of(other) ? &one : &other;
                cursor_seek(&rows, (row_of(*inner) - 1) * ROW_BYTES);
                *inner = cursor_u64(&rows);
        }
        if (row_of(one) != row_of(other))
                return 0;
        return one == other ? one : row_of(one) << ROW_SHIFT;
}

size_t v8_unfold_position(Bytes inlinings, uint64_t position, V8Place places[V8_MAX_INLINING_DEPTH]) {
        Cursor rows = cursor_make(inlinings.data, inlinings.size, 0);

        for (size_t i = 0; i < V8_MAX_INLINING_DEPTH && !rows.failed; i++) {
                uint64_t row = row_of(position);
                places[i] = (V8Place){ -1, (int32_t) (position >> PLACE_SHIFT & PLACE_MASK) - 1 };
                if (row == 0)
                        return i + 1;

                cursor_seek(&rows, (row - 1) * ROW_BYTES);
                position = cursor_u64(&rows);
                places[i].function = (int32_t) cursor_u32(&rows);
                if (places[i].function < -1 || places[i].function > UINT8_MAX)
                        break;
        }
        return 0;
}
