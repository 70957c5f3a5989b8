#include "daemon/runtimes/ruby/ruby.h"

#include "daemon/runtimes/table.h"

static bool suggests(const char *file_name) {
        return startswith(file_name, "ruby") || startswith(file_name, "libruby");
}

static const Interpreter ruby = {
        .kind = INTERPRETER_RUBY,
        .binary = { .detect = ruby_detect },
        .name = ruby_name,
        .line = ruby_line,
        .weave = ruby_weave,
        .find_rule = ruby_find_jit_rule,
};

const Runtime ruby_runtime = { .name = "Ruby", .suggests = suggests, INTERPRETER_MEMBERS(ruby) };
