/* Native functions for interpreted.py. It uses so little of CPython that one build serves every version. */

#include "workload.h"

void *PyObject_CallObject(void *callable, void *arguments);
void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *state);
long PyLong_AsLong(void *number);
void *PyLong_FromLong(long number);

static PROFILED void *call_back(void *module, void *callable) {
        return PyObject_CallObject(callable, NULL);
}

static PROFILED void *spin_without_gil(void *module, void *cpu_ms) {
        uint64_t end_ns = thread_cpu_ns() + (uint64_t) PyLong_AsLong(cpu_ms) * NS_PER_MS;
        void *state = PyEval_SaveThread();

        while (thread_cpu_ns() < end_ns)
                spin_steps(STEPS_BETWEEN_CLOCK_READS);
        PyEval_RestoreThread(state);
        return PyLong_FromLong(0);
}

typedef struct PyMethodDef {
        const char *name;
        void *(*function)(void *module, void *argument);
        int flags;
        const char *doc;
} PyMethodDef;

#define METH_O 8

PyMethodDef call_back_method = { "call_back", call_back, METH_O, NULL };
PyMethodDef spin_without_gil_method = { "spin_without_gil", spin_without_gil, METH_O, NULL };
