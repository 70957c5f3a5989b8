#include "opener/request.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "common/base/io.h"
#include "common/base/paths.h"
#include "common/base/text.h"

#define SAMPLE_FIELDS                                                                                    \
        (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | \
         PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CGROUP)
#define MAX_FUNCTIONS_IN_PROGRAM 256 /* the verifier's limit */

/* No probe, breakpoint, signal or hardware counter, and no field that a later kernel adds. */
static bool is_our_kind_of_event(const struct perf_event_attr *given) {
        struct perf_event_attr rest = *given;

        rest.type = rest.size = rest.sample_stack_user = rest.wakeup_watermark = 0;
        rest.config = rest.sample_period = rest.sample_regs_user = rest.read_format = 0;
        rest.disabled = rest.inherit = rest.watermark = rest.sample_id_all = rest.use_clockid = false;
        rest.exclude_kernel = rest.exclude_idle = rest.exclude_callchain_kernel =
                rest.exclude_callchain_user = false;
        rest.mmap = rest.mmap2 = rest.comm = rest.comm_exec = rest.task = rest.ksymbol = false;
        rest.clockid = 0;
        rest.sample_type &= ~(uint64_t) SAMPLE_FIELDS;
        FOREACH_ARRAY(byte, (const uint8_t *) &rest, sizeof rest)
                if (*byte != 0)
                        return false;

        return given->size == sizeof *given &&
               (given->type == PERF_TYPE_TRACEPOINT ||
                (given->type == PERF_TYPE_SOFTWARE &&
                 (given->config == PERF_COUNT_SW_CPU_CLOCK || given->config == PERF_COUNT_SW_DUMMY)));
}

bool opener_request_is_allowed(const OpenerRequest *request, bool has_fd) {
        const char *path = request->address.sun_path;

        switch (request->kind) {
        case OPEN_PERF_EVENT: /* thread 0 would be the opener itself */
                return is_our_kind_of_event(&request->attributes) && (has_fd || request->tid != 0);
        case OPEN_DOTNET_SOCKET: /* the name, and following no link, keep it from other services' sockets */
                return memchr(path, 0, sizeof request->address.sun_path) &&
                       startswith(path_basename(path), DOTNET_SOCKET_PREFIX);
        case OPEN_ENTRY_PROBE: /* never in all processes; the place is judged by the file */
        case OPEN_RETURN_PROBE:
                return has_fd && request->pid > 0;
        default:
                return request->kind == OPEN_USER_EVENTS_DATA || request->kind == OPEN_BPF_SIZES;
        }
}

static int open_perf_event(const OpenerRequest *request, int cgroup_fd) {
        struct perf_event_attr attributes = request->attributes; /* the kernel may write to it */
        bool on_cgroup = cgroup_fd >= 0;

        int fd = (int) syscall(SYS_perf_event_open, &attributes, on_cgroup ? cgroup_fd : request->tid,
                               request->cpu, -1,
                               PERF_FLAG_FD_CLOEXEC | (on_cgroup ? PERF_FLAG_PID_CGROUP : 0));
        return fd < 0 ? negative_errno() : fd;
}

int connect_to_process(int path_fd, uint32_t pid) {
        struct sockaddr_un address = { .sun_family = AF_UNIX };
        struct ucred peer;
        socklen_t size = sizeof peer;
        (void) snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", path_fd);

        _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (fd < 0 || connect(fd, (struct sockaddr *) &address, sizeof address) < 0 ||
            getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
                return negative_errno();
        return (uint32_t) peer.pid == pid ? TAKE_FD(fd) : -EXDEV;
}

static int open_dotnet_socket(const OpenerRequest *request) {
        const char *path = request->address.sun_path;
        char base[64];

        (void) snprintf(base, sizeof base, "/proc/%d/task/%d/%s", request->pid, request->tid,
                        path[0] == '/' ? "root" : "cwd");
        _cleanup_close_ int base_fd = open(base, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (base_fd < 0)
                return errno == ENOENT ? -ESRCH : negative_errno();

        _cleanup_close_ int path_fd = open_in_root(base_fd, path, O_PATH | O_NOFOLLOW);
        return path_fd < 0 ? path_fd : connect_to_process(path_fd, (uint32_t) request->pid);
}

static int open_user_events_data(void) {
        int fd = open(USER_EVENTS_DATA_PATH, O_RDWR | O_CLOEXEC);
        return fd < 0 ? negative_errno() : fd;
}

/* Without libbpf, which would bring libelf and zlib into the opener. The kernel wants the rest zeroed. */
static int call_bpf(enum bpf_cmd command, void *arguments, size_t size) {
        return (int) syscall(SYS_bpf, command, arguments, size);
}

static int write_bpf_sizes(uint32_t id, int output_fd) {
        uint64_t addresses[MAX_FUNCTIONS_IN_PROGRAM] = { 0 };
        uint32_t lengths[MAX_FUNCTIONS_IN_PROGRAM] = { 0 };
        BpfFunctionSize sizes[MAX_FUNCTIONS_IN_PROGRAM];
        struct bpf_prog_info info;

        memset(&info, 0, sizeof info);
        info.nr_jited_ksyms = info.nr_jited_func_lens = MAX_FUNCTIONS_IN_PROGRAM;
        info.jited_ksyms = (uintptr_t) addresses;
        info.jited_func_lens = (uintptr_t) lengths;

        _cleanup_close_ int fd = call_bpf(BPF_PROG_GET_FD_BY_ID, &id, sizeof id);
        union bpf_attr query = {
                .info = { .bpf_fd = (uint32_t) fd, .info_len = sizeof info, .info = (uintptr_t) &info }
        };
        if (fd < 0 || call_bpf(BPF_OBJ_GET_INFO_BY_FD, &query, sizeof query.info) < 0)
                return 0; /* it has been unloaded */

        size_t count = 0;
        for (; count < MAX_FUNCTIONS_IN_PROGRAM && lengths[count] > 0; count++)
                sizes[count] = (BpfFunctionSize){ .address = addresses[count], .size_bytes = lengths[count] };
        return write_all(output_fd, sizes, count * sizeof *sizes);
}

/* The programs' own descriptors stay here: with them their maps could be changed. */
static int open_bpf_sizes(void) {
        _cleanup_close_ int fd = memfd_create("bpf-sizes", MFD_CLOEXEC);
        if (fd < 0)
                return negative_errno();

        union bpf_attr walk;
        memset(&walk, 0, sizeof walk);
        for (; call_bpf(BPF_PROG_GET_NEXT_ID, &walk, sizeof walk) == 0; walk.start_id = walk.next_id) {
                int r = write_bpf_sizes(walk.next_id, fd);
                if (r < 0)
                        return r;
        }
        return errno != ENOENT || lseek(fd, 0, SEEK_SET) < 0 ? negative_errno() : TAKE_FD(fd);
}

int opener_request_perform(const OpenerRequest *request, int passed_fd) {
        if (!opener_request_is_allowed(request, passed_fd >= 0))
                return -EPROTO;

        switch (request->kind) {
        case OPEN_PERF_EVENT:
                return open_perf_event(request, passed_fd);
        case OPEN_DOTNET_SOCKET:
                return open_dotnet_socket(request);
        case OPEN_USER_EVENTS_DATA:
                return open_user_events_data();
        case OPEN_BPF_SIZES:
                return open_bpf_sizes();
        case OPEN_ENTRY_PROBE:
        case OPEN_RETURN_PROBE:
                return probe_open(passed_fd, request->symbol, request->kind == OPEN_RETURN_PROBE,
                                  request->pid);
        default:
                return -EPROTO;
        }
}
