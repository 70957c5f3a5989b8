#include "daemon/runtimes/python/description.h"
#include "daemon/runtimes/python/detect.h"

static bool suggests(const char *file_name) {
        return startswith(file_name, "python") || startswith(file_name, "libpython");
}

static bool weave(Weave *weave) {
        return weave->facts->layout.python.minor <= 9 ? weave_by_entries(weave) : weave_by_anchors(weave);
}

static const Interpreter python = {
        .kind = INTERPRETER_PYTHON,
        .binary = { .detect = python_detect },
        .name = python_name,
        .line = python_line,
        .weave = weave,
};

const Runtime python_runtime = { .name = "Python", .suggests = suggests, INTERPRETER_MEMBERS(python) };
