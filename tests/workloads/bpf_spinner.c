/* Loads a BPF program with the name that it is given, attaches it to nothing, and spends its time in test
 * runs. */

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define STEPS 400
#define RUNS_BETWEEN_CHECKS 10000

static int load(const char *name) {
        struct bpf_insn code[STEPS + 2] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 } };
        union bpf_attr request;

        for (int i = 1; i <= STEPS; i++)
                code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3 };
        code[STEPS + 1].code = BPF_JMP | BPF_EXIT;

        memset(&request, 0, sizeof request);
        request.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
        request.insns = (uintptr_t) code;
        request.insn_cnt = STEPS + 2;
        request.license = (uintptr_t) "MIT";
        strncpy(request.prog_name, name, sizeof request.prog_name - 1);
        return (int) syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request);
}

int main(int argc, char **argv) {
        int fd = argc == 2 ? load(argv[1]) : -1;
        uint64_t cpu_ns = 0;
        char packet[64] = "";
        union bpf_attr request;

        while (fd >= 0 && await_request(&cpu_ns))
                for (uint64_t deadline_ns = thread_cpu_ns() + cpu_ns; thread_cpu_ns() < deadline_ns;) {
                        memset(&request, 0, sizeof request);
                        request.test.prog_fd = (uint32_t) fd;
                        request.test.data_in = (uintptr_t) packet;
                        request.test.data_size_in = sizeof packet;
                        request.test.repeat = RUNS_BETWEEN_CHECKS;
                        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof request) < 0)
                                return EXIT_FAILURE;
                }
        return fd < 0;
}
