/* A library to preload into a program with one thread. It catches the program at random instructions, and
 * ends it after $SNAPSHOT_COUNT of them. */

#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "snapshot.h"

#define INTERVAL_US 150
#define RED_ZONE_BYTES 128

extern void *__libc_stack_end; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static const char *folder;
static int stacks_fd;
static long snapshots_left;

static int create(const char *name) {
        char path[4096];

        (void) snprintf(path, sizeof path, "%s/%s", folder, name);
        return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
}

static void write_or_abort(int fd, const void *data, size_t size) {
        if (write(fd, data, size) != (ssize_t) size)
                abort();
}

static int list_module(struct dl_phdr_info *module, size_t size, void *fd) {
        const ElfW(Ehdr) *vdso = (const void *) getauxval(AT_SYSINFO_EHDR);
        char program[4096] = "";

        if (vdso && module->dlpi_addr == (uintptr_t) vdso) {
                write_or_abort(create("vdso"), vdso,
                               vdso->e_shoff + (size_t) vdso->e_shnum * vdso->e_shentsize);
                return dprintf(*(int *) fd, "%lx %s/vdso\n", module->dlpi_addr, folder) < 0;
        }
        if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
                abort();
        return dprintf(*(int *) fd, "%lx %s\n", module->dlpi_addr,
                       module->dlpi_name[0] ? module->dlpi_name : program) < 0;
}

static void set_alarm(void) {
        (void) setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = INTERVAL_US }, NULL);
}

static void take_snapshot(int number, siginfo_t *information, void *context) {
        const mcontext_t *machine = &((const ucontext_t *) context)->uc_mcontext;
        Snapshot snapshot = { 0 };

#ifdef __x86_64__
        static const int order[] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                     REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                     REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP };
        for (size_t i = 0; i < sizeof order / sizeof order[0]; i++)
                snapshot.registers[i] = (uint64_t) machine->gregs[order[i]];
        snapshot.stack_address = (uint64_t) machine->gregs[REG_RSP] - RED_ZONE_BYTES;
#else
        memcpy(snapshot.registers, machine->regs, sizeof machine->regs);
        snapshot.registers[31] = snapshot.stack_address = machine->sp;
        snapshot.registers[32] = machine->pc;
#endif
        snapshot.stack_bytes = (uintptr_t) __libc_stack_end + 16 - snapshot.stack_address;
        write_or_abort(stacks_fd, &snapshot, sizeof snapshot);
        write_or_abort(stacks_fd, (const void *) snapshot.stack_address, snapshot.stack_bytes);

        if (--snapshots_left > 0)
                return set_alarm();
        _exit(dl_iterate_phdr(list_module, &(int){ create("modules") }));
}

__attribute__((constructor)) static void start(void) {
        const char *count = getenv("SNAPSHOT_COUNT");
        struct sigaction action = { .sa_sigaction = take_snapshot, .sa_flags = SA_SIGINFO | SA_RESTART };

        folder = getenv("SNAPSHOTS");
        if (!count || !folder || sigaction(SIGALRM, &action, NULL) < 0)
                abort();
        snapshots_left = strtol(count, NULL, 10);
        stacks_fd = create("stacks");
        set_alarm();
}
