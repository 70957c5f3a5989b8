/* Spends 60%, 30% and 10% of its CPU time in three functions, each under a caller of its own. */

#include "workload.h"

/* Short enough that any second shows the same shares, and long against the sampling period. */
#define ROUND_NS (500 * NS_PER_MS)

PROFILED static void parse_json(uint64_t cpu_ns) {
        spin(cpu_ns);
}

PROFILED static void scan_rows(uint64_t cpu_ns) {
        spin(cpu_ns);
}

PROFILED static void compress_body(uint64_t cpu_ns) {
        spin(cpu_ns);
}

PROFILED static void read_request(uint64_t round_ns) {
        parse_json(round_ns * 60 / 100);
}

PROFILED static void run_query(uint64_t round_ns) {
        scan_rows(round_ns * 30 / 100);
}

PROFILED static void send_reply(uint64_t round_ns) {
        compress_body(round_ns * 10 / 100);
}

int main(void) {
        uint64_t left_ns = 0;

        while (await_request(&left_ns))
                while (left_ns > 0) {
                        uint64_t round_ns = left_ns < ROUND_NS ? left_ns : ROUND_NS;

                        read_request(round_ns);
                        run_query(round_ns);
                        send_reply(round_ns);
                        left_ns -= round_ns;
                }
        return 0;
}
