/* No runtime is known yet. */
#include "daemon/runtimes/runtimes.h"

#include <sys/eventfd.h>

struct Runtimes {
        int fd;
};
int runtimes_new(Workers *workers, const RuntimesOptions *options, Runtimes **ret) {
        *ret = malloc(sizeof **ret);
        if (!*ret)
                return -ENOMEM;
        (*ret)->fd = eventfd(0, EFD_CLOEXEC);
        return 0;
}
void runtimes_free(Runtimes *runtimes) {
        if (runtimes)
                close(runtimes->fd);
        free(runtimes);
}
int runtimes_fd(const Runtimes *runtimes) {
        return runtimes->fd;
}
void runtimes_dispatch(Runtimes *runtimes) {
}
void runtimes_observe(Runtimes *runtimes, const Record *record) {
}
void runtimes_forget(Runtimes *runtimes, uint32_t pid, int64_t last_seen_ns) {
}
JitCode *runtimes_find(Runtimes *runtimes, uint32_t pid, int64_t time_ns) {
        return NULL;
}
JitCode *jit_code_ref(JitCode *code) {
        return code;
}
void jit_code_unref(JitCode *code) {
}
int jit_code_prepare(JitCode *code, int64_t time_ns) {
        return 0;
}
bool jit_code_find(const JitCode *code, uint64_t address, int64_t time_ns, JitSymbol *ret) {
        return false;
}
uint64_t jit_code_version(const JitCode *code) {
        return 0;
}
const char *jit_code_process_name(const JitCode *code) {
        return NULL;
}
const char *jit_code_advice(const JitCode *code) {
        return NULL;
}
