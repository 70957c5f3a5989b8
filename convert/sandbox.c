#include "convert/sandbox.h"

#include <sched.h>
#include <seccomp.h>
#include <time.h>

#include "common/base/macro.h"

/* The leak checker reads /proc and traces the process as it exits. */
#ifdef __SANITIZE_ADDRESS__
#define REFUSAL SCMP_ACT_LOG
#else
#define REFUSAL SCMP_ACT_ERRNO(ENOSYS)
#endif

// clang-format off
static const int allowed[] = {
        SCMP_SYS(read), SCMP_SYS(pread64), SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(lseek), SCMP_SYS(close),
        SCMP_SYS(fstat), SCMP_SYS(newfstatat), SCMP_SYS(fadvise64), SCMP_SYS(poll), SCMP_SYS(ppoll),
        SCMP_SYS(sendmsg), SCMP_SYS(recvmsg),
        SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(mremap), SCMP_SYS(munmap), SCMP_SYS(mprotect), SCMP_SYS(madvise),
        SCMP_SYS(futex), SCMP_SYS(rseq), SCMP_SYS(set_robust_list), SCMP_SYS(sched_getaffinity),
        SCMP_SYS(clock_gettime), SCMP_SYS(getrandom), SCMP_SYS(restart_syscall),
        SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(exit), SCMP_SYS(exit_group),
};
// clang-format on

DEFINE_CLEANUP(scmp_filter_ctx, seccomp_release)

int sandbox_enter(void) {
        _cleanup_(seccomp_releasep) scmp_filter_ctx filter = seccomp_init(REFUSAL);
        if (!filter)
                return -ENOMEM;

        /* While the time zone's file can still be opened. */
        tzset();

        int r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
                                 SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD));
        FOREACH_ARRAY(call, allowed, ELEMENTSOF(allowed))
                r = r < 0 ? r : seccomp_rule_add(filter, SCMP_ACT_ALLOW, *call, 0);
        return r < 0 ? r : seccomp_load(filter);
}
