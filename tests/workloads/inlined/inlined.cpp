// Three inlined callers of one inlined callee, with 50%, 30% and 20% of the time. See workload.h.
#include "../workload.h"

#define INLINED __attribute__((always_inline)) static inline

namespace shop {

INLINED void mix(uint64_t state) {
        for (unsigned i = 0; i < STEPS_BETWEEN_CLOCK_READS; i++) {
                state = state * 3 + 1;
                __asm__ volatile("" : "+r"(state));
        }
}

INLINED void parse() {
        mix(1); // parse calls mix
}

INLINED void scan() {
        mix(2); // scan calls mix
}

INLINED void pack() {
        mix(3); // pack calls mix
}

PROFILED void serve(uint64_t cpu_ns) {
        for (Budget budget = { cpu_ns / 10 * 5, 0 }; budget_lasts(&budget);)
                parse(); // serve calls parse
        for (Budget budget = { cpu_ns / 10 * 3, 0 }; budget_lasts(&budget);)
                scan(); // serve calls scan
        for (Budget budget = { cpu_ns / 10 * 2, 0 }; budget_lasts(&budget);)
                pack(); // serve calls pack
}

} // namespace shop

int main() {
        for (uint64_t cpu_ns; await_request(&cpu_ns);)
                shop::serve(cpu_ns);
}
