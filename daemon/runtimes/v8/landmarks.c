/* Finds positions where V8's table of them has none: in Maglev's code before Node.js 26, and at the exits to
 * which discarded code returns. Each exit's position is among the relocations. A call or a check that leads
 * to an exit has the same, and is a landmark too. */
#include "daemon/runtimes/v8/v8.h"

/* A relocation's first byte has a tag, and either a distance or, with the last tag, a mode. */
#define TAG_BITS 2
#define MODE_TAG 3
#define DISTANCE_BITS 6
#define SAFEPOINTS_HEADER_BYTES 16

#define BRANCH_BYTES 6
#define JUMP_BYTES 5
#define LOOP_ALIGNMENT 64
/* A slow path lies out of line. It saves registers, calls, and jumps back to shortly after its branch. */
#define MAX_SLOW_PATH_BYTES 512
#define MAX_FAST_PATH_BYTES 64

/* From the layout's `position_relocation` on. A later mode stands for a long distance. */
enum {
        MODE_PLACE,
        MODE_ROW,
        MODE_REASON,
        MODE_INDEX,
        MODE_NODE
};

typedef struct Landmark {
        uint64_t position;
        uint32_t offset;
        uint32_t is_return; /* a return address may point there */
} Landmark;

typedef struct Landmarks {
        const Landmark *items;
        size_t count;
} Landmarks;

static Landmarks landmarks_of(const void *data, size_t size) {
        return (Landmarks){ data, size / sizeof(Landmark) };
}

static void add(Buffer *table, Landmark landmark) {
        buffer_append(table, &landmark, sizeof landmark);
}

/* The first at or after the offset, or NULL. */
static const Landmark *find_next(Landmarks landmarks, uint64_t offset) {
        size_t low = 0;

        for (size_t high = landmarks.count; low < high;) {
                size_t middle = (low + high) / 2;
                if (landmarks.items[middle].offset < offset)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low < landmarks.count ? &landmarks.items[low] : NULL;
}

/* Relocations are written from the end. */
static uint32_t take_last(Bytes *bytes, size_t size) {
        uint32_t value = 0;

        for (size_t i = 0; i < size && bytes->size > 0; i++)
                value |= (uint32_t) bytes->data[--bytes->size] << 8 * i;
        return value;
}

static uint32_t take_long_distance(Bytes *bytes) {
        uint32_t distance = 0, byte = 0x80;

        for (unsigned shift = DISTANCE_BITS; byte & 0x80 && shift < 32; shift += 7) {
                byte = take_last(bytes, 1);
                distance |= (byte & 0x7f) << shift;
        }
        return distance;
}

static void add_exits(Buffer *table, const struct v8_layout *layout, Bytes relocations) {
        uint32_t offset = 0;
        int32_t place = -1;

        while (relocations.size > 0) {
                uint32_t first = take_last(&relocations, 1);
                int mode = (int) (first >> TAG_BITS) - layout->position_relocation;

                if ((first & MODE_TAG) != MODE_TAG)
                        offset += first >> TAG_BITS;
                else if (mode > MODE_NODE)
                        offset += take_long_distance(&relocations);
                else {
                        offset += take_last(&relocations, 1);
                        int32_t value =
                                (int32_t) take_last(&relocations, mode < 0              ? 0
                                                                  : mode == MODE_REASON ? 1
                                                                                        : sizeof value);
                        if (mode == MODE_PLACE)
                                place = value;
                        else if (mode == MODE_ROW)
                                add(table, (Landmark){ v8_pack_position(place, value),
                                                       offset - layout->exit_relocation_delay, true });
                }
        }
}

static uint32_t read_number(Cursor *cursor, size_t size) {
        uint32_t value = 0;

        cursor_copy(cursor, &value, MIN(size, sizeof value));
        return value;
}

/* A safepoint has a return address, the number of its exit and that exit's offset, each of those plus one,
 * and what the collector needs. The header gives their sizes. */
static void add_calls(Buffer *table, const struct v8_layout *layout, Cursor safepoints, Landmarks exits) {
        cursor_skip(&safepoints, layout->safepoints_count);
        uint32_t count = cursor_u32(&safepoints), format = cursor_u32(&safepoints);
        size_t registers_bytes = format >> 1 & 7, offset_bytes = format >> 4 & 7,
               number_bytes = format >> 7 & 7;

        cursor_seek(&safepoints, SAFEPOINTS_HEADER_BYTES);
        for (bool has_exits = format & 1; has_exits && count > 0 && !safepoints.failed; count--) {
                uint32_t offset = read_number(&safepoints, offset_bytes);
                cursor_skip(&safepoints, number_bytes);
                uint32_t exit_offset = read_number(&safepoints, offset_bytes) - 1;
                cursor_skip(&safepoints, 1 + registers_bytes);

                const Landmark *exit = find_next(exits, exit_offset);
                if (exit && exit->offset == exit_offset && !safepoints.failed)
                        add(table, (Landmark){ exit->position, offset, true });
        }
}

static bool is_branch(Bytes code, size_t at) {
        return code.data[at] == 0x0f && code.data[at + 1] >> 4 == 8;
}

/* Of the jump or the branch that ends there. */
static uint64_t target_of(Bytes code, size_t end) {
        int32_t distance;

        memcpy(&distance, code.data + end - sizeof distance, sizeof distance);
        return end + (uint64_t) distance;
}

/* The call on the slow path to which the branch that ends there leads, or NULL. A trap follows each path. */
static const Landmark *find_slow_call(Bytes code, size_t end, Landmarks calls) {
        uint64_t start = target_of(code, end);
        const Landmark *call = start > end ? find_next(calls, start) : NULL;

        for (size_t at = start; call && at - start < MAX_SLOW_PATH_BYTES && at + JUMP_BYTES < code.size; at++)
                if (code.data[at] == 0xe9 && code.data[at + JUMP_BYTES] == 0xcc)
                        return call->offset <= at &&
                                               target_of(code, at + JUMP_BYTES) - end <= MAX_FAST_PATH_BYTES
                                       ? call
                                       : NULL;
        return NULL;
}

/* Each turn of a loop ends with a branch to a slow path, a few moves, and a jump to the loop's aligned start.
 * All of that lies in the function that has the loop. */
static void add_loop(Buffer *table, Bytes code, Landmark branch) {
        for (size_t at = branch.offset;
             at - branch.offset < MAX_FAST_PATH_BYTES && at + JUMP_BYTES < code.size && !is_branch(code, at);
             at++) {
                bool is_short = code.data[at] == 0xeb;
                size_t end = at + (is_short ? 2 : JUMP_BYTES);
                uint64_t start =
                        is_short ? end + (uint64_t) (int8_t) code.data[at + 1] : target_of(code, end);

                if ((is_short || code.data[at] == 0xe9) && start < branch.offset &&
                    start % LOOP_ALIGNMENT == 0) {
                        add(table, (Landmark){ branch.position, (uint32_t) start, false });
                        add(table, (Landmark){ branch.position, (uint32_t) end, false });
                        return;
                }
        }
}

/* Instructions are not decoded. Other bytes may look like a branch, but then they lead nowhere. */
static void add_branches(Buffer *table, Bytes code, Landmarks exits, Landmarks calls) {
        for (size_t at = 0; at + BRANCH_BYTES <= code.size; at++) {
                /* mov rsp, rbp; pop rbp. Only the outermost function returns. */
                if (memcmp(code.data + at, "\x48\x8b\xe5\x5d", 4) == 0)
                        add(table, (Landmark){ .offset = (uint32_t) at });
                if (!is_branch(code, at))
                        continue;

                size_t end = at + BRANCH_BYTES;
                const Landmark *goal = find_next(exits, target_of(code, end));
                bool is_check = goal && goal->offset == target_of(code, end);
                goal = is_check ? goal : find_slow_call(code, end, calls);
                if (!goal)
                        continue;

                const Landmark branch = { goal->position, (uint32_t) end, false };
                add(table, branch);
                if (!is_check)
                        add_loop(table, code, branch);
        }
}

static int compare_offsets(const void *one, const void *other) {
        const Landmark *a = one, *b = other;

        return a->offset != b->offset ? (a->offset > b->offset) - (a->offset < b->offset)
                                      : (int) b->is_return - (int) a->is_return;
}

void v8_make_landmarks(const struct v8_layout *layout, const Description *description, Buffer *table) {
        _cleanup_(buffer_deinit) Buffer exits = { 0 }, calls = { 0 };
        const Bytes piece = description->pieces[V8_PIECE_CODE];
        Cursor metadata = cursor_make(piece.data, piece.size, 0);
        const Bytes code = cursor_bytes(&metadata, description->numbers[V8_NUMBER_CODE_SIZE]);

        add_exits(&exits, layout, description->pieces[V8_PIECE_POSITIONS]);
        add_calls(&calls, layout, cursor_split(&metadata, cursor_remaining(&metadata)),
                  landmarks_of(exits.data, exits.size));
        add_branches(table, code, landmarks_of(exits.data, exits.size), landmarks_of(calls.data, calls.size));
        buffer_append(table, calls.data, calls.size);
        buffer_append(table, exits.data, exits.size);
        if (table->size > 0)
                qsort(table->data, table->size / sizeof(Landmark), sizeof(Landmark), compare_offsets);
}

/* Maglev leaves instructions in the order of the source, so an inlined function is all in one piece. */
bool v8_find_landmark(Bytes table, Bytes inlinings, uint32_t offset, uint64_t *ret_position) {
        const Landmarks landmarks = landmarks_of(table.data, table.size);
        const Landmark *next = find_next(landmarks, (uint64_t) offset + 1);
        bool is_known = next && next->is_return && next->offset - 1 == offset;

        if (is_known)
                *ret_position = next->position;
        else if (next && next > landmarks.items)
                *ret_position = v8_common_position(inlinings, next[-1].position, next->position);
        else
                *ret_position = 0;
        return is_known;
}
