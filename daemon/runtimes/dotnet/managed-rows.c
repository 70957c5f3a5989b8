#include "daemon/runtimes/dotnet/managed-rows.h"

#define WORD_BYTES 8
#define MAX_FRAME_WORDS ((1U << 19) - 1)
#define FRAME_OFFSET_UNIT 16
#define REGISTER_COUNT 16
/* The information numbers registers as instructions do. */
#define ENCODED_RBP 5
#define FLAG_CHAINED 0x20
#define MAX_STEPS 64

enum {
        OP_PUSH = 0,
        OP_ALLOCATE_LARGE = 1,
        OP_ALLOCATE_SMALL = 2,
        OP_SET_FRAME = 3,
        OP_SAVE = 4,
        OP_SAVE_FAR = 5,
        OP_SAVE_VECTOR = 8,
        OP_SAVE_VECTOR_FAR = 9,
        OP_SET_FRAME_FAR = 11, /* .NET's own */
};

enum {
        REX = 0x40,
        REX_B = 0x41,
        REX_W = 0x48,
        OPCODE_POP = 0x58,
        OPCODE_ADD_LONG = 0x81,
        OPCODE_ADD_SHORT = 0x83,
        OPCODE_RETURN = 0xc3,
        OPCODE_JUMP = 0xe9,
        OPCODE_INDIRECT = 0xff,
        MODRM_ADD_RSP = 0xc4,
        MODRM_OPERATION = 0x38,
        MODRM_JUMP = 0x20,
};

/* One instruction of the prologue. */
typedef struct PrologueStep {
        uint8_t end; /* its offset after the instruction */
        uint8_t operation, number;
        uint64_t bytes;
} PrologueStep;

typedef struct Function {
        ManagedRows *rows;
        Bytes code;
        uint32_t offset;
        ManagedRow body;
        uint64_t frame_bytes;                 /* with the return address */
        uint64_t saved_depth[REGISTER_COUNT]; /* below the CFA; or 0 */
} Function;

static PrologueStep read_step(Cursor *codes, uint8_t frame_offset) {
        PrologueStep step = { .end = cursor_u8(codes) };
        uint8_t byte = cursor_u8(codes);

        step.operation = byte & 0xf;
        step.number = byte >> 4;
        switch (step.operation) {
        case OP_PUSH:
                break;
        case OP_ALLOCATE_SMALL:
                step.bytes = (step.number + UINT64_C(1)) * WORD_BYTES;
                break;
        case OP_ALLOCATE_LARGE:
                step.bytes = step.number == 0 ? (uint64_t) cursor_u16(codes) * WORD_BYTES : cursor_u32(codes);
                break;
        case OP_SET_FRAME:
                step.bytes = (uint64_t) frame_offset * FRAME_OFFSET_UNIT;
                break;
        case OP_SET_FRAME_FAR:
                step.bytes = (uint64_t) cursor_u32(codes) * FRAME_OFFSET_UNIT;
                break;
        case OP_SAVE:
        case OP_SAVE_VECTOR:
                step.bytes = (uint64_t) cursor_u16(codes) * WORD_BYTES;
                break;
        case OP_SAVE_FAR:
        case OP_SAVE_VECTOR_FAR:
                step.bytes = cursor_u32(codes);
                break;
        default:
                cursor_fail(codes);
        }
        return step;
}

/* Gives them last first, as they are stored. Returns their count, or -EBADMSG. */
static int read_steps(Cursor info, PrologueStep steps[static MAX_STEPS]) {
        uint8_t flags = cursor_u8(&info);
        (void) cursor_u8(&info); /* the prologue's size */
        uint8_t slot_count = cursor_u8(&info), frame = cursor_u8(&info);
        Cursor codes = cursor_split(&info, slot_count * sizeof(uint16_t));

        int count = 0;
        while (cursor_remaining(&codes) > 0 && count < MAX_STEPS)
                steps[count++] = read_step(&codes, frame >> 4);

        uint8_t frame_register = frame & 0xf;
        if (codes.failed || cursor_remaining(&codes) > 0 || flags & FLAG_CHAINED ||
            (frame_register != 0 && frame_register != ENCODED_RBP))
                return -EBADMSG;
        return count;
}

static int add_row(Function *function, size_t position, ManagedRow row) {
        ManagedRows *rows = function->rows;

        row.offset = (function->offset + position) & MANAGED_MAX_METHOD_BYTES;
        if (rows->count > 0 && rows->items[rows->count - 1].offset >= row.offset) {
                if (rows->items[rows->count - 1].offset > row.offset)
                        return -EBADMSG;
                rows->count--;
        }
        return ARRAY_APPEND(rows, row);
}

static void note_save(Function *function, uint8_t number, uint64_t depth) {
        if (function->saved_depth[number] != 0)
                return;
        function->saved_depth[number] = depth;
        if (number == ENCODED_RBP)
                function->body.fp_words = depth / WORD_BYTES & MAX_FRAME_WORDS;
}

/* A method that replaces another on the stack begins with that one's steps, all at offset 0. */
static int take_step(Function *function, const PrologueStep *step) {
        switch (step->operation) {
        case OP_PUSH:
                function->frame_bytes += WORD_BYTES;
                note_save(function, step->number, function->frame_bytes);
                break;
        case OP_ALLOCATE_SMALL:
        case OP_ALLOCATE_LARGE:
                function->frame_bytes += step->bytes;
                break;
        case OP_SET_FRAME:
        case OP_SET_FRAME_FAR:
                if (step->bytes >= function->frame_bytes)
                        return -EBADMSG;
                function->body.cfa_from_fp = true;
                function->body.cfa_words =
                        (function->frame_bytes - step->bytes) / WORD_BYTES & MAX_FRAME_WORDS;
                break;
        case OP_SAVE:
        case OP_SAVE_FAR:
                if (step->bytes >= function->frame_bytes)
                        return -EBADMSG;
                note_save(function, step->number, function->frame_bytes - step->bytes);
                break;
        default:
                break;
        }
        if (function->frame_bytes / WORD_BYTES > MAX_FRAME_WORDS || step->end > function->code.size)
                return -EBADMSG;
        if (!function->body.cfa_from_fp)
                function->body.cfa_words = function->frame_bytes / WORD_BYTES & MAX_FRAME_WORDS;
        return add_row(function, step->end, function->body);
}

/* What each epilogue of a function has just before it leaves. */
typedef struct Ending {
        uint8_t bytes[2 * REGISTER_COUNT];
        size_t size;
        unsigned pop_count;
} Ending;

/* The deepest register is popped first. With none to pop, it is the release of the frame. */
static Ending expect_ending(const Function *function) {
        Ending ending = { 0 };

        for (uint64_t popped_depth = UINT64_MAX;; ending.pop_count++) {
                uint8_t next = 0;
                uint64_t depth = 0;
                for (uint8_t number = 0; number < REGISTER_COUNT; number++)
                        if (function->saved_depth[number] < popped_depth &&
                            function->saved_depth[number] > depth)
                                depth = function->saved_depth[next = number];
                if (depth == 0)
                        break;

                if (next >= 8)
                        ending.bytes[ending.size++] = REX_B;
                ending.bytes[ending.size++] = OPCODE_POP + next % 8;
                popped_depth = depth;
        }

        uint32_t released = (uint32_t) (function->frame_bytes - WORD_BYTES);
        if (ending.pop_count == 0 && released > 0) {
                bool is_short = released <= INT8_MAX;
                ending = (Ending){ .bytes = { REX_W, is_short ? OPCODE_ADD_SHORT : OPCODE_ADD_LONG,
                                              MODRM_ADD_RSP },
                                   .size = is_short ? 4 : 7 };
                memcpy(ending.bytes + 3, &released, sizeof released);
        }
        return ending;
}

/* Whether a return or a tail call is there. */
static bool leaves_function(const Function *function, size_t position) {
        Cursor code = cursor_make(function->code.data, function->code.size, 0);
        cursor_seek(&code, position);

        uint8_t opcode = cursor_u8(&code);
        if (opcode == OPCODE_JUMP) {
                int64_t distance = (int32_t) cursor_u32(&code);
                int64_t target = (int64_t) code.position + distance;
                return !code.failed && (target <= 0 || target >= (int64_t) function->code.size);
        }
        if (opcode == OPCODE_RETURN)
                return true;
        if ((opcode & 0xf0) == REX)
                opcode = cursor_u8(&code);
        return opcode == OPCODE_INDIRECT && (cursor_u8(&code) & MODRM_OPERATION) == MODRM_JUMP;
}

static int add_epilogue(Function *function, const Ending *ending, size_t start) {
        ManagedRow row = { .fp_words = function->body.fp_words, .is_funclet = function->body.is_funclet };
        size_t position = ending->pop_count > 0 ? 0 : ending->size;

        for (unsigned left = ending->pop_count;; left--) {
                row.cfa_words = (left + 1) & MAX_FRAME_WORDS;
                if (row.fp_words > row.cfa_words)
                        row.fp_words = 0;
                int r = add_row(function, start + position, row);
                if (r < 0)
                        return r;
                if (left == 0)
                        return add_row(function, start + position + 1, function->body);
                position += ending->bytes[position] == REX_B ? 2 : 1;
        }
}

static int add_epilogues(Function *function, size_t position) {
        const Ending ending = expect_ending(function);
        const Bytes code = function->code;

        while (ending.size > 0 && position < code.size) {
                const uint8_t *found =
                        memmem(code.data + position, code.size - position, ending.bytes, ending.size);
                if (!found)
                        break;

                size_t start = (size_t) (found - code.data);
                position = start + 1;
                if (!leaves_function(function, start + ending.size))
                        continue;
                int r = add_epilogue(function, &ending, start);
                if (r < 0)
                        return r;
                position += ending.size;
        }
        return 0;
}

static int add_function(Function *function, Cursor info) {
        PrologueStep steps[MAX_STEPS];
        int count = read_steps(info, steps);
        if (count < 0)
                return count;

        int r = add_row(function, 0, function->body);
        for (int i = count - 1; i >= 0 && r >= 0; i--)
                r = take_step(function, &steps[i]);
        if (r < 0)
                return r;

        r = add_epilogues(function, count > 0 ? steps[0].end : 0);
        return r < 0 ? r : add_row(function, function->code.size, (ManagedRow){ 0 });
}

int managed_rows_add(ManagedRows *rows, Cursor info, Bytes code, uint32_t offset) {
        Function function = { .rows = rows,
                              .code = code,
                              .offset = offset,
                              .body = { .cfa_words = 1, .is_funclet = offset > 0 },
                              .frame_bytes = WORD_BYTES };
        size_t count = rows->count;
        ManagedRow last = count > 0 ? rows->items[count - 1] : (ManagedRow){ 0 };
        if (offset + code.size > MANAGED_MAX_METHOD_BYTES)
                return 0;

        int r = add_function(&function, info);
        if (r < 0) {
                rows->count = count;
                if (count > 0)
                        rows->items[count - 1] = last;
        }
        return r == -ENOMEM ? r : 0;
}

bool managed_row_to_rule(ManagedRow row, FrameRule *ret) {
        const Abi abi = abi_of(ARCHITECTURE_X86_64);
        if (row.cfa_words == 0)
                return false;

        frame_rule_init(ret, row.is_funclet ? RULE_FUNCLET : RULE_MANAGED, &abi,
                        (int32_t) row.cfa_words * WORD_BYTES);
        if (row.cfa_from_fp)
                ret->cfa_register = abi.fp;
        frame_rule_save(ret, abi.pc, -WORD_BYTES);
        if (row.fp_words != 0)
                frame_rule_save(ret, abi.fp, -(int32_t) row.fp_words * WORD_BYTES);
        return true;
}
