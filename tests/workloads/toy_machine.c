/* An interpreter of three functions, for tests/tools/toy/runtime.c. `serve` spends a quarter of the time in
 * `add`, and the rest in `sort`, which calls back through native code. */

#include "workload.h"

/* As the runtime's file knows it. */
typedef struct Activation {
        uint64_t mark, code, instruction;
} Activation;

#define ACTIVATION_MARK UINT64_C(0x746f795f6d61726b)

enum {
        SERVE,
        ADD,
        SORT
};

static void evaluate(uint64_t code, uint64_t cpu_ns);

PROFILED static void compute(uint64_t cpu_ns) {
        spin(cpu_ns);
}

PROFILED static void native_sort(uint64_t cpu_ns) {
        evaluate(SORT, cpu_ns);
        __asm__ volatile(""); /* no tail call */
}

PROFILED __attribute__((section("toy_evaluator"))) static void evaluate(uint64_t code, uint64_t cpu_ns) {
        volatile Activation activation = { .code = code };

        activation.mark = ACTIVATION_MARK;
        if (activation.code == SERVE) {
                evaluate(ADD, cpu_ns / 4);
                activation.instruction = 1;
                native_sort(cpu_ns / 4 * 3);
        } else
                compute(cpu_ns);
        activation.mark = 0;
}

int main(void) {
        for (uint64_t cpu_ns; await_request(&cpu_ns);)
                evaluate(SERVE, cpu_ns);
        return 0;
}
