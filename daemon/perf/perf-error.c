#include "daemon/perf/perf-error.h"

#include "daemon/base/sysctl.h"
#include "daemon/opener/client.h"

int perf_error(Error *error, int code) {
        switch (code) {
        case -EACCES:
        case -EPERM:
                return error_set(
                        error, code,
                        "no privilege to sample: perf_event_open gave \"%m\" (kernel.perf_event_paranoid is "
                        "%ld). "
                        "Run as root (sudo), or with CAP_PERFMON; above level 2 it takes CAP_SYS_ADMIN.",
                        KERNEL_SYSCTL("perf_event_paranoid", 2));
        case OPENER_IS_SILENT:
                return error_set(error, code, OPENER_SILENCE_TEXT);
        case -ENOSYS:
                return error_set(error, code,
                                 "perf_event_open is not available. Use a kernel with CONFIG_PERF_EVENTS, "
                                 "and allow the "
                                 "call in the container's seccomp profile.");
        case -ENOBUFS:
                return error_set(
                        error, code,
                        "cannot lock memory for the sample buffers. Run as root, or raise `ulimit -l` or the "
                        "sysctl kernel.perf_event_mlock_kb.");
        case -EMFILE:
                return error_set(
                        error, code,
                        "out of file descriptors: without BPF, a pid scope needs two for each thread "
                        "and CPU. Raise `ulimit -Hn`, or run as root.");
        default:
                return error_set(error, code, "cannot open a perf event: %m. Linux 5.10 or later is needed.");
        }
}
