#include "daemon/runtimes/interpreters/interpreter.h"

static bool detect(ElfFile *file, Buffer *facts) {
        return false;
}

static bool suggests(const char *file_name) {
        return false;
}

static bool name(const Description *description, Buffer *function, Buffer *file) {
        return false;
}

static uint32_t line(const Description *description, uint32_t offset) {
        return 0;
}

static const Interpreter ruby = {
        .kind = INTERPRETER_RUBY,
        .binary = { .detect = detect },
        .name = name,
        .line = line,
        .weave = weave_by_anchors,
};

const Runtime ruby_runtime = { .name = "Ruby", .suggests = suggests, INTERPRETER_MEMBERS(ruby) };
