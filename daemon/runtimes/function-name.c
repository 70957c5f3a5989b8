#include "daemon/runtimes/function-name.h"

static bool skip_prefix(Cursor *name, const char *prefix) {
        Cursor rest = *name;
        if (!bytes_equal_text(cursor_bytes(&rest, strlen(prefix)), prefix))
                return false;
        *name = rest;
        return true;
}

Bytes function_name(Bytes code_name) {
        static const char *const v8_kinds[] = {
                "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"
        };
        static const char *const v8_marks[] = { "~", "^", "+", "*", "'", " " }; /* no name leaves a space */
        Cursor name = cursor_make(code_name.data, code_name.size, 0);

        FOREACH_ARRAY(kind, v8_kinds, ELEMENTSOF(v8_kinds))
                if (skip_prefix(&name, *kind)) {
                        FOREACH_ARRAY(mark, v8_marks, ELEMENTSOF(v8_marks))
                                (void) skip_prefix(&name, *mark);
                        break;
                }
        return cursor_remaining(&name) > 0 ? cursor_bytes(&name, cursor_remaining(&name)) : code_name;
}
