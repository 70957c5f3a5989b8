#include "daemon/runtimes/python/description.h"
#include "daemon/runtimes/python/detect.h"

static bool suggests(const char *file_name) {
        return startswith(file_name, "python") || startswith(file_name, "libpython") ||
               startswith(file_name, "uwsgi");
}

static bool weave(Weave *weave) {
        if (weave->facts->layout.python.minor >= 11)
                return weave_by_anchors(weave);
        if (weave_by_entries(weave))
                return true;

        /* A greenlet's native stack goes on into calls that are not its own, so it is matched from the leaf.
         */
        weave->natives_are_whole = false;
        bool fits = weave_by_entries(weave);
        weave->natives_are_whole =
                weave->frame_count > 0 && weave->places[weave->frame_count - 1] < weave->native_count;
        return fits;
}

static const Interpreter python = {
        .kind = INTERPRETER_PYTHON,
        .binary = { .detect = python_detect },
        .name = python_name,
        .line = python_line,
        .weave = weave,
};

const Runtime python_runtime = { .name = "Python", .suggests = suggests, INTERPRETER_MEMBERS(python) };
