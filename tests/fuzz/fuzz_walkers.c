/* Takes the input as the memory of a process with an interpreter. Walks it, then names and weaves frames.
 * Each read gets the next bytes, whatever its address, since the process may change its memory at any time.
 */

#include "daemon/runtimes/interpreters/interpreter.h"
#include "daemon/runtimes/php/layouts.h"
#include "daemon/runtimes/python/layouts.h"
#include "daemon/runtimes/ruby/series.h"
#include "daemon/runtimes/table.h"
#include "tests/fuzz/fuzz.h"

#define MAX_NATIVES 8
#define MAX_FRAMES 8

typedef struct Process {
        MemoryWalk walk;
        Bytes memory;
        size_t offset;
} Process;

static int read_input(const struct stack_hints *hints, void *to, __u32 size, __u64 address) {
        Process *process = (Process *) hints;
        if (size > process->memory.size)
                return false;

        if (process->offset + size > process->memory.size)
                process->offset = 0;
        memcpy(to, process->memory.data + process->offset, size);
        process->offset += padded_piece_bytes(size);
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
        uint16_t places[MAX_FRAMES];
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

/* Python's and V8's offsets may come from their binaries, so they may be anything. */
static void choose_layout(struct interpreter *interpreter, Cursor *input) {
        union interpreter_layout *layout = &interpreter->layout;
        size_t version = cursor_u64(input) / sizeof(uint64_t) % (2 * ELEMENTSOF(python_layouts));

        cursor_copy(input, layout, sizeof *layout);
        if (interpreter->kind == INTERPRETER_RUBY)
                layout->ruby.series = known_series[version % ELEMENTSOF(known_series)];
        else if (interpreter->kind == INTERPRETER_PHP)
                layout->php.offsets = php_versions[version % php_version_count].offsets;
        else if (interpreter->kind == INTERPRETER_PYTHON && version < ELEMENTSOF(python_layouts))
                layout->python = python_layouts[version];
}

static void walk(const Interpreter *interpreter, Cursor input) {
        _cleanup_(buffer_deinit) Buffer sent = { 0 };
        Process process = { .walk = { .walk.interpreter.kind = interpreter->kind, .read = read_input } };
        struct walk *state = &process.walk.walk;
        struct interpreter_frame frames[MAX_FRAMES];
        uint64_t choice = cursor_u64(&input) / sizeof(uint64_t);

        choose_layout(&state->interpreter, &input);
        state->interpreter.learned[0] = state->thread_memo = cursor_u64(&input);
        state->interpreter.bias = state->hints.thread_pointer = cursor_u64(&input);
        FOREACH_ARRAY(each, state->registers, SAMPLE_REGISTER_COUNT)
                *each = state->hints.thread_pointer;
        cursor_copy(&input, frames, sizeof frames);
        const Cursor natives = input;
        process.memory = cursor_bytes(&input, cursor_remaining(&input));
        if (process.memory.size == 0)
                return;

        memory_walk_frames(&process.walk, &sent);
        if (sent.size > sizeof(struct interpreted) + INTERPRETER_MAX_STEPS * sizeof *frames)
                abort();

        /* Memory that always changes never keeps an identity. */
        struct interpreter_frame lasting = frames[0];
        lasting.identity = process.offset = 0;
        lasting.flags |= FRAME_CODE_LASTS;
        name(&process, interpreter, &lasting);
        weave(interpreter, natives,
              (Weave){ .native_count = 1 + choice % MAX_NATIVES,
                       .natives_are_whole = choice & MAX_NATIVES,
                       .frames = frames,
                       .frame_count = 1 + choice / 2 / MAX_NATIVES % MAX_FRAMES });
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        FOREACH_ARRAY(runtime, runtime_table, runtime_count)
                if ((*runtime)->interpreter)
                        walk((*runtime)->interpreter, cursor_make(data, size, 0));
        return 0;
}
