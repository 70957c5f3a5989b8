#include "daemon/runtimes/hotspot/machine-code.h"

#include "common/unwind/instruction.h"

#define WINDOW_BYTES 512
#define MAX_INSTRUCTION_BYTES 15
#define USUAL_INSTRUCTION_BYTES 4
/* Enough to save and restore each register around a call. */
#define MAX_METHOD_STEPS 128
#define MAX_STUB_STEPS 2048
#define MAX_FORKS 32
#define MAX_SP_DISTANCE (1 << 24)
#define LOOP_WINDOW_BYTES (2 * MAX_LOOP_REACH_BYTES)
#define MAX_BACK_EDGES 128
#define MAX_HEAD_BYTES 16

typedef struct Window {
        JvmMemory *memory;
        CodeRange code;
        uint64_t start;
        size_t size;
        uint8_t bytes[WINDOW_BYTES];
} Window;

/* An address, from what a register held at the start. */
typedef struct Place {
        ExitBase base;
        int32_t offset;
} Place;

typedef struct Path {
        uint64_t pc;
        Place sp, fp;
        Place pushed_fp; /* where it has put the frame pointer that it began with */
        Place popped_fp; /* where it has taken another from */
} Path;

static Cursor window_at(Window *window, uint64_t pc) {
        if (pc < window->code.start || pc >= window->code.end)
                return cursor_make(NULL, 0, pc);

        uint64_t left = window->code.end - pc;
        if (pc < window->start ||
            pc - window->start + MIN(left, (uint64_t) MAX_INSTRUCTION_BYTES) > window->size) {
                window->start = pc;
                window->size = MIN(left, sizeof window->bytes);
                if (!memory_read(window->memory, pc, window->bytes, window->size))
                        window->size = 0;
        }
        return cursor_make(window->bytes + (pc - window->start), window->size - (pc - window->start), pc);
}

static Instruction decode(Cursor code) {
        return cursor_remaining(&code) > 0 ? instruction_decode_x86_64(&code)
                                           : (Instruction){ .flow = FLOW_INVALID };
}

static Place moved(Place place, int64_t distance) {
        int64_t offset = place.offset + distance;
        return llabs(offset) < MAX_SP_DISTANCE ? (Place){ place.base, (int32_t) offset }
                                               : (Place){ EXIT_UNKNOWN };
}

static Path path_from(uint64_t pc) {
        return (Path){ .pc = pc, .sp = { EXIT_BY_SP }, .fp = { EXIT_BY_FP } };
}

static void pop_fp(Path *path) {
        bool is_own = path->sp.base != EXIT_UNKNOWN && path->sp.base == path->pushed_fp.base &&
                      path->sp.offset == path->pushed_fp.offset;

        path->fp = (Place){ is_own ? EXIT_BY_FP : EXIT_UNKNOWN };
        path->popped_fp = is_own ? (Place){ EXIT_UNKNOWN } : path->sp;
}

static void follow(Path *path, const Instruction *instruction) {
        switch (instruction->effect) {
        case EFFECT_SAVE:
                if (instruction->fp_word && path->fp.base == EXIT_BY_FP &&
                    path->pushed_fp.base == EXIT_UNKNOWN)
                        path->pushed_fp = moved(path->sp, instruction->offset);
                break;
        case EFFECT_RESTORE:
                if (instruction->fp_word)
                        pop_fp(path);
                break;
        case EFFECT_FP_FROM_SP:
                path->fp = moved(path->sp, instruction->offset);
                break;
        case EFFECT_SP_FROM_FP:
                path->sp = moved(path->fp, instruction->offset);
                break;
        case EFFECT_LEAVE:
                path->sp = path->fp;
                pop_fp(path);
                break;
        case EFFECT_SP_UNKNOWN:
                path->sp.base = EXIT_UNKNOWN;
                break;
        default:
                break;
        }
        path->sp = moved(path->sp, instruction->sp_delta);
        path->pc += instruction->size;
}

/* The return address is on top now. */
static Exit exit_here(const Path *path) {
        if (path->popped_fp.base == EXIT_UNKNOWN)
                return (Exit){ path->sp.offset, FP_IS_UNCHANGED, path->sp.base };
        return (Exit){ path->sp.offset, path->popped_fp.offset,
                       path->popped_fp.base == path->sp.base ? path->sp.base : EXIT_UNKNOWN };
}

static bool has_left_frame(const Path *path) {
        return path->popped_fp.base != EXIT_UNKNOWN && path->popped_fp.base == path->sp.base &&
               path->popped_fp.offset + 8 == path->sp.offset;
}

/* mov [rsp + n], rbp */
static bool stores_fp(Cursor code) {
        uint32_t start = cursor_u32(&code);
        return start == 0x246c8948 || start == 0x24ac8948;
}

/* Each jump within a method is made with its frame complete and nothing more on the stack. */
Exit code_find_method_exit(JvmMemory *memory, CodeRange code, uint64_t pc, uint64_t frame_complete,
                           int32_t frame_bytes) {
        Window window = { .memory = memory, .code = code };
        Path path = path_from(pc);
        bool in_prologue = pc < frame_complete, will_store_fp = false;

        for (unsigned steps = 0; !in_prologue || path.pc < frame_complete; steps++) {
                const Cursor rest = window_at(&window, path.pc);
                const Instruction instruction = decode(rest);
                bool jumps = instruction.flow == FLOW_JUMP || instruction.flow == FLOW_COMPUTED_JUMP ||
                             instruction.flow == FLOW_IMPORT_JUMP;

                if (steps == MAX_METHOD_STEPS || instruction.flow == FLOW_INVALID)
                        return in_prologue || window.size == 0 ? (Exit){ 0 } : exit_of_frame(frame_bytes);
                if (instruction.flow == FLOW_RETURN || (jumps && has_left_frame(&path)))
                        return exit_here(&path);
                if (!in_prologue && (jumps || instruction.flow == FLOW_TRAP))
                        break;
                will_store_fp |= in_prologue && stores_fp(rest);
                follow(&path, &instruction);
        }
        if (path.sp.base != EXIT_BY_SP)
                return exit_of_frame(frame_bytes);

        Exit exit = exit_of_frame(path.sp.offset + frame_bytes);
        if (will_store_fp)
                exit.fp_offset = FP_IS_UNCHANGED;
        return exit;
}

Exit code_find_stub_exit(JvmMemory *memory, CodeRange code, uint64_t pc) {
        Window window = { .memory = memory, .code = code };
        Path path = path_from(pc), forks[MAX_FORKS];
        size_t fork_count = 0;

        for (unsigned steps = 0;
             steps < MAX_STUB_STEPS && (steps == 0 || memory_spend(memory, DECODING_COST_BYTES)); steps++) {
                const Instruction instruction = decode(window_at(&window, path.pc));
                uint64_t target = path.pc + (uint64_t) instruction.target;
                bool is_near = target >= code.start && target < code.end;
                bool goes_on = instruction.flow <= FLOW_BRANCH;

                /* push rbp; mov rbp, rsp */
                if (steps <= 1 && instruction.effect == EFFECT_FP_FROM_SP && instruction.offset == 0)
                        return (Exit){ path.sp.offset + 8, FP_IS_UNCHANGED, path.sp.base };
                if (instruction.flow == FLOW_RETURN ||
                    (!goes_on && instruction.flow <= FLOW_IMPORT_JUMP && has_left_frame(&path)))
                        return exit_here(&path);

                follow(&path, &instruction);
                if (instruction.flow == FLOW_BRANCH && instruction.target > 0 && is_near &&
                    fork_count < MAX_FORKS) {
                        forks[fork_count] = path;
                        forks[fork_count++].pc = target;
                }
                if (instruction.flow == FLOW_JUMP && is_near && (instruction.target > 0 || fork_count == 0))
                        path.pc = target;
                else if (!goes_on && fork_count > 0)
                        path = forks[--fork_count];
                else if (!goes_on)
                        break;
        }
        return (Exit){ 0 };
}

bool code_follows_call(JvmMemory *memory, uint64_t pc) {
        uint8_t before[7];

        if (!memory_read(memory, pc - sizeof before, before, sizeof before))
                return false;
        for (size_t size = 2; size <= sizeof before; size++) {
                const Instruction instruction = decode(cursor_make(before + sizeof before - size, size, 0));
                if (instruction.flow == FLOW_CALL && instruction.size == size)
                        return true;
        }
        return false;
}

/* Offsets in the bytes around an address. */
typedef struct Span {
        size_t first, last;
} Span;

typedef struct Reach {
        bool has[LOOP_WINDOW_BYTES];
        Span back_edges[MAX_BACK_EDGES];
        size_t back_edge_count;
} Reach;

static bool span_holds(Span span, size_t offset) {
        return offset >= span.first && offset <= span.last;
}

/* Finds the instructions that can follow one, without leaving the span. */
static void explore(Bytes code, Span span, size_t from, Reach *reach) {
        uint16_t pending[LOOP_WINDOW_BYTES + 1] = { (uint16_t) from };

        memset(reach->has, 0, sizeof reach->has);
        reach->back_edge_count = 0;
        for (size_t count = 1; count > 0;)
                for (size_t at = pending[--count]; span_holds(span, at) && !reach->has[at];) {
                        const Instruction instruction =
                                decode(cursor_make(code.data + at, code.size - at, 0));
                        size_t target = at + (size_t) instruction.target;

                        reach->has[at] = true;
                        if ((instruction.flow == FLOW_BRANCH || instruction.flow == FLOW_JUMP) &&
                            span_holds(span, target)) {
                                pending[count++] = (uint16_t) target;
                                if (target < at && reach->back_edge_count < MAX_BACK_EDGES)
                                        reach->back_edges[reach->back_edge_count++] = (Span){ target, at };
                        }
                        if (instruction.flow > FLOW_BRANCH)
                                break;
                        at += instruction.size;
                }
}

static bool leads_to(Bytes code, Span span, size_t from, size_t to) {
        Reach reach;

        explore(code, span, from, &reach);
        return reach.has[to];
}

/* test eax, [register] */
static bool is_poll(Bytes code, size_t offset) {
        Cursor rest = cursor_make(code.data, code.size, 0);

        cursor_skip(&rest, offset);
        uint8_t opcode = cursor_u8(&rest);
        opcode = opcode == 0x41 ? cursor_u8(&rest) : opcode;
        uint8_t operands = cursor_u8(&rest);
        return opcode == 0x85 && (operands < 8 || operands == 0x45) && !rest.failed;
}

size_t code_find_loop_poll(JvmMemory *memory, CodeRange code, uint64_t pc, const uint64_t *safepoints,
                           size_t count) {
        uint8_t bytes[LOOP_WINDOW_BYTES];
        if (count == 0 || pc < code.start || pc >= code.end)
                return count;

        uint64_t start = pc - MIN(pc - code.start, (uint64_t) MAX_LOOP_REACH_BYTES);
        const Bytes near = { bytes, MIN(code.end - start, sizeof bytes) };
        size_t here = pc - start, best = count, best_size = SIZE_MAX;
        Reach reach;
        bool is_explored = false;

        if (!memory_read(memory, start, bytes, near.size))
                return count;
        for (size_t i = 0; i < count; i++) {
                size_t poll = safepoints[i] - start;
                if (!is_poll(near, poll))
                        continue;
                if (!TAKE_GENERIC(is_explored, true)) {
                        if (!memory_spend(memory, near.size * DECODING_COST_BYTES / USUAL_INSTRUCTION_BYTES))
                                break;
                        explore(near, (Span){ 0, near.size - 1 }, here, &reach);
                }

                Span loop = { 0, SIZE_MAX };
                FOREACH_ARRAY(edge, reach.back_edges, reach.has[poll] ? reach.back_edge_count : 0)
                        if (span_holds(*edge, poll) && edge->last - edge->first < loop.last - loop.first)
                                loop = *edge;
                /* An inner loop may begin with a few moves that the outer one skips. */
                const Span own = loop;
                FOREACH_ARRAY(edge, reach.back_edges, reach.back_edge_count)
                        if (edge->last < poll && span_holds(own, edge->last) &&
                            own.first - edge->first <= MAX_HEAD_BYTES)
                                loop.first = MIN(loop.first, edge->first);
                if (loop.last - loop.first >= best_size || !span_holds(loop, here))
                        continue;
                if (!memory_spend(memory, (loop.last - loop.first) * DECODING_COST_BYTES))
                        break;
                if (leads_to(near, loop, here, poll) && leads_to(near, loop, poll, here)) {
                        best = i;
                        best_size = loop.last - loop.first;
                }
        }
        return best;
}
