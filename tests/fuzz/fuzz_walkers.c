/* Takes the input as an interpreter's layout, a thread and the memory of its process. Walks it, then names
 * and weaves what that gives. */

#include "daemon/runtimes/interpreters/interpreter.h"
#include "daemon/runtimes/table.h"
#include "tests/fuzz/fuzz.h"

#define MAX_NATIVES 8
#define MAX_NAMED_FRAMES 4
/* The input repeats up to here, so that many a word is a pointer. */
#define MEMORY_END (UINT64_C(1) << 20)

typedef struct Process {
        MemoryWalk walk;
        Bytes memory;
} Process;

static int read_input(const struct stack_hints *hints, void *to, __u32 size, __u64 address) {
        Bytes memory = ((const Process *) hints)->memory;
        if (address >= MEMORY_END || size > memory.size)
                return false;

        size_t offset = address % memory.size, first = MIN(size, memory.size - offset);
        memcpy(to, memory.data + offset, first);
        memcpy((uint8_t *) to + first, memory.data, size - first);
        return true;
}

static void name(Process *process, const Interpreter *interpreter, const struct interpreter_frame *frame) {
        _cleanup_(buffer_deinit) Buffer sent = { 0 }, function = { 0 }, file = { 0 };
        if (!memory_walk_describe(&process->walk, frame, &sent))
                return;

        Cursor cursor = cursor_make(sent.data, sent.size, 0);
        const Description description = description_read(&cursor);
        if (cursor.failed || cursor_remaining(&cursor) > 0)
                abort();
        if (interpreter->name(&description, &function, &file))
                (void) interpreter->line(&description, frame->offset);
}

static void weave(const Interpreter *interpreter, Cursor input, Weave given) {
        uint16_t places[INTERPRETER_MAX_STEPS];
        NativeFrame natives[MAX_NATIVES];
        InterpreterFacts facts;

        FOREACH_ARRAY(native, natives, MAX_NATIVES) {
                native->sp = native->noted = cursor_u64(&input);
                native->address = native->link_address = cursor_u64(&input);
                native->is_generated = native->address & 1;
        }
        cursor_copy(&input, &facts, sizeof facts);
        facts.generated_code_is_loop = facts.noted_register & 1;
        given.facts = &facts;
        given.context = &(UserContext){ .architecture = ARCHITECTURE_X86_64 };
        given.natives = natives;
        given.places = places;
        memset(places, UINT8_MAX, sizeof places);
        if (!interpreter->weave(&given))
                return;
        for (size_t i = 0; i < given.frame_count; i++)
                if (given.native_count > MAX_NATIVES || places[i] > MAX_NATIVES ||
                    (i > 0 && places[i] < places[i - 1]))
                        abort();
}

static void walk(const Interpreter *interpreter, Cursor input) {
        _cleanup_(buffer_deinit) Buffer sent = { 0 };
        Process process = { .walk.read = read_input };
        struct walk *state = &process.walk.walk;
        uint8_t choice = cursor_u8(&input);

        cursor_copy(&input, &state->interpreter.layout, sizeof state->interpreter.layout);
        state->interpreter.kind = interpreter->kind;
        state->interpreter.learned[0] = cursor_u32(&input);
        state->interpreter.bias = state->thread_memo = state->hints.thread_pointer = cursor_u32(&input);
        FOREACH_ARRAY(each, state->registers, SAMPLE_REGISTER_COUNT)
                *each = state->hints.thread_pointer;
        const Cursor memory = input;
        process.memory = cursor_bytes(&input, cursor_remaining(&input));
        if (process.memory.size < sizeof(union block))
                return;

        memory_walk_frames(&process.walk, &sent);
        struct interpreter_frame *frames = (void *) (sent.data + sizeof(struct interpreted));
        size_t count = (sent.size - sizeof(struct interpreted)) / sizeof *frames;
        if (count > INTERPRETER_MAX_STEPS)
                abort();
        FOREACH_ARRAY(frame, frames, MIN(count, MAX_NAMED_FRAMES))
                name(&process, interpreter, frame);
        if (count > 0)
                weave(interpreter, memory,
                      (Weave){ .native_count = 1 + choice % MAX_NATIVES,
                               .natives_are_whole = choice & MAX_NATIVES,
                               .frames = frames,
                               .frame_count = count });
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        FOREACH_ARRAY(runtime, runtime_table, runtime_count)
                if ((*runtime)->interpreter)
                        walk((*runtime)->interpreter, cursor_make(data, size, 0));
        return 0;
}
