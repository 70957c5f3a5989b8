#include "lines/sandbox.h"

#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "common/base/programs.h"
#include "opener/capabilities.h"

// clang-format off
static const int allowed[] = {
        SCMP_SYS(read), SCMP_SYS(pread64), SCMP_SYS(lseek), SCMP_SYS(close), SCMP_SYS(fstat), SCMP_SYS(newfstatat),
        SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(write), SCMP_SYS(recvmsg),
        SCMP_SYS(memfd_create), SCMP_SYS(ftruncate), SCMP_SYS(dup3),
        SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(mremap), SCMP_SYS(munmap), SCMP_SYS(mprotect), SCMP_SYS(madvise),
        SCMP_SYS(futex), SCMP_SYS(clock_gettime), SCMP_SYS(getrandom), SCMP_SYS(restart_syscall),
        SCMP_SYS(getpid), SCMP_SYS(gettid), SCMP_SYS(timer_create), SCMP_SYS(timer_settime), SCMP_SYS(timer_delete),
        SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(exit), SCMP_SYS(exit_group),
};
// clang-format on

/* Others could have signals sent to another process. */
static const int allowed_controls[] = { F_GETFD, F_SETFD, F_GETFL, F_DUPFD_CLOEXEC };

DEFINE_CLEANUP(scmp_filter_ctx, seccomp_release)

static int filter_calls(void) {
        _cleanup_(seccomp_releasep) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
        if (!filter)
                return -ENOMEM;

        int r = 0;
        FOREACH_ARRAY(call, allowed, ELEMENTSOF(allowed))
                r = r < 0 ? r : seccomp_rule_add(filter, SCMP_ACT_ALLOW, *call, 0);
        FOREACH_ARRAY(control, allowed_controls, ELEMENTSOF(allowed_controls))
                r = r < 0 ? r
                          : seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
                                             SCMP_A1(SCMP_CMP_EQ, (scmp_datum_t) *control));
        return r < 0 ? r : seccomp_load(filter);
}

#ifdef __SANITIZE_ADDRESS__
/* The leak checker needs calls that are refused, and freed memory that is held back would count as used. */
const char *__asan_default_options(void);
const char *__asan_default_options(void) {
        return "detect_leaks=0:quarantine_size_mb=1";
}

static int limit_memory(uint64_t max_bytes) {
        return 0; /* the shadow alone is more */
}
#else
static int limit_memory(uint64_t max_bytes) {
        return setrlimit(RLIMIT_DATA, &(struct rlimit){ .rlim_cur = max_bytes, .rlim_max = max_bytes });
}
#endif

int sandbox_enter(uint64_t max_memory_bytes) {
        volunteer_for_oom();
        int r = capabilities_drop(UINT64_MAX);
        if (r < 0)
                return r;
        if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
            limit_memory(max_memory_bytes) < 0 || syscall(SYS_close_range, 0, HELPER_SOCKET_FD - 1, 0) < 0 ||
            syscall(SYS_close_range, HELPER_SOCKET_FD + 1, ~0U, 0) < 0)
                return negative_errno();
        return filter_calls();
}
