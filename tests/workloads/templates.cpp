// Spends its time in a method of a class template.

#include "workload.h"

namespace storage {
template <typename Key, int Fanout> struct Tree {
        PROFILED static void rebalance(uint64_t cpu_ns) {
                spin(cpu_ns);
        }
};
} // namespace storage

int main() {
        uint64_t cpu_ns = 0;

        while (await_request(&cpu_ns))
                storage::Tree<unsigned long, 16>::rebalance(cpu_ns);
}
