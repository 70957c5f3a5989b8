/* A larger program with CPython linked in. It runs the text in $SCRIPT, which may call back into it. */
#include <stdlib.h>

#include "workload.h"

/* Declared here, so that the linters need no headers of Python's. */
void Py_Initialize(void);
int PyRun_SimpleStringFlags(const char *text, void *flags);
void render_page(unsigned cpu_ms);

PROFILED void render_page(unsigned cpu_ms) {
        spin(cpu_ms * NS_PER_MS);
}

PROFILED static int run_script(const char *text) {
        Py_Initialize();
        return PyRun_SimpleStringFlags(text, NULL) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(void) {
        return run_script(getenv("SCRIPT") ?: "");
}
