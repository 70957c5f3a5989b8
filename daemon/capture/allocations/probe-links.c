#include "daemon/capture/allocations/probe-links.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "common/base/io.h"
#include "common/base/thread.h"
#include "daemon/base/procfs.h"
#include "daemon/opener/client.h"

#define MAX_CLOSING_THREADS 16
#define MAX_STATUS_BYTES MIB

/* These are from Linux 6.6, which is after the headers and the libbpf that we build with. */
#define ATTACH_UPROBE_MULTI 48
#define UPROBE_MULTI_RETURN 1

typedef struct MultiLink {
        uint32_t program_fd, target_fd, attach_type, link_flags;
        uint64_t path, offsets, counter_offsets, cookies;
        uint32_t count, flags, pid, unused;
} MultiLink;

typedef struct Closing {
        const ProbeLinks *links;
        atomic_size_t next;
} Closing;

static void *close_some(void *userdata) {
        Closing *closing = userdata;

        for (size_t index; (index = closing->next++) < closing->links->count;)
                close(closing->links->items[index].fd);
        return NULL;
}

void probe_links_close(ProbeLinks *links) {
        Closing closing = { .links = links };
        pthread_t threads[MAX_CLOSING_THREADS];
        size_t count = 0;

        while (count + 1 < MIN(links->count, MAX_CLOSING_THREADS) &&
               thread_start(close_some, &closing, &threads[count]) >= 0)
                count++;
        close_some(&closing);
        while (count > 0)
                pthread_join(threads[--count], NULL);
        ARRAY_DEINIT(links);
}

static int create_multi_link(MultiLink link) {
        link.attach_type = ATTACH_UPROBE_MULTI;
        int fd = (int) syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof link);
        return fd < 0 ? negative_errno() : fd;
}

static int load_idle_program(void) {
        static const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
                                                { .code = BPF_JMP | BPF_EXIT } };
        LIBBPF_OPTS(bpf_prog_load_opts, options,
                    .expected_attach_type = (enum bpf_attach_type) ATTACH_UPROBE_MULTI);

        return bpf_prog_load(BPF_PROG_TYPE_KPROBE, "idle_probe", "Dual MIT/GPL", code, ELEMENTSOF(code),
                             &options);
}

/* A kernel that has such links refuses a folder as a bad file. At first they took a pid for one thread; the
 * change that mended that also refuses a negative one. */
int probe_attach_type(void) {
        _cleanup_close_ int program_fd = load_idle_program();
        uint64_t offset = 0;
        MultiLink link = { .program_fd = (uint32_t) program_fd,
                           .path = (uintptr_t) "/",
                           .offsets = (uintptr_t) &offset,
                           .count = 1,
                           .pid = (uint32_t) getpid() };

        if (program_fd < 0 || create_multi_link(link) != -EBADF)
                return 0;
        link.pid = UINT32_MAX;
        return create_multi_link(link) == -EINVAL ? ATTACH_UPROBE_MULTI : 0;
}

static size_t list_sites(const ProbeRequest *request, const ProbeSite *sites[static MAX_PROBE_SITES]) {
        size_t count = 0;

        FOREACH_ARRAY(site, request->file->sites, request->file->site_count)
                if (!request->on_return || site->place.may_probe_return)
                        sites[count++] = site;
        return count;
}

size_t probe_links_count(const ProbeRequest *request) {
        const ProbeSite *sites[MAX_PROBE_SITES];
        size_t count = list_sites(request, sites);

        return request->attach_type == ATTACH_UPROBE_MULTI ? count > 0 : count;
}

static int open_for_all(const ProbeRequest *request, const ProbeSite *const *sites, size_t count) {
        uint64_t offsets[MAX_PROBE_SITES], cookies[MAX_PROBE_SITES];
        char path[32];

        for (size_t i = 0; i < count; i++) {
                offsets[i] = sites[i]->place.file_offset;
                cookies[i] = probe_site_cookie(sites[i]);
        }
        (void) snprintf(path, sizeof path, "/proc/self/fd/%d", request->file_fd);
        return create_multi_link((MultiLink){ .program_fd = (uint32_t) request->program_fd,
                                              .path = (uintptr_t) path,
                                              .offsets = (uintptr_t) offsets,
                                              .cookies = (uintptr_t) cookies,
                                              .count = (uint32_t) count,
                                              .flags = request->on_return ? UPROBE_MULTI_RETURN : 0,
                                              .pid = request->pid });
}

/* The event is of the main thread, but its program runs for all that share the memory. The link holds it. */
static int open_for_one(const ProbeRequest *request, const ProbeSite *site) {
        _cleanup_close_ int event_fd = opener_open(
                &(OpenerRequest){ .kind = request->on_return ? OPEN_RETURN_PROBE : OPEN_ENTRY_PROBE,
                                  .pid = (int32_t) request->pid,
                                  .symbol = site->symbol },
                request->file_fd);
        if (event_fd < 0)
                return event_fd;

        LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = probe_site_cookie(site));
        return bpf_link_create(request->program_fd, event_fd, BPF_PERF_EVENT, &options);
}

int probe_link_open(const ProbeRequest *request, size_t index, ProbeLink *ret) {
        const ProbeSite *sites[MAX_PROBE_SITES];
        size_t count = list_sites(request, sites);
        if (request->pid == 0 || index >= count) /* to the kernel, pid 0 is every process */
                return -EINVAL;

        int fd = request->attach_type == ATTACH_UPROBE_MULTI ? open_for_all(request, sites, count)
                                                             : open_for_one(request, sites[index]);
        if (fd < 0)
                return fd;
        *ret = (ProbeLink){ .fd = fd, .pid = request->pid, .rank = sites[index]->place.function };
        return 0;
}

void probe_links_sweep(ProbeRequest request) {
        _cleanup_close_ int program_fd =
                request.attach_type == ATTACH_UPROBE_MULTI ? load_idle_program() : -1;
        ProbeLink link;

        request.program_fd = program_fd;
        if (program_fd >= 0 && probe_link_open(&request, 0, &link) == 0)
                close(link.fd);
}

#ifdef __x86_64__
/* From 6.11 the return is reported by a system call. Filters saw that until 6.12.14, 6.13.3 and 6.14. */
bool kernel_version_has_unsafe_return_probes(KernelVersion version) {
        return version.major == 6 && (version.minor == 11 || (version.minor == 12 && version.patch < 14) ||
                                      (version.minor == 13 && version.patch < 3));
}
#else
bool kernel_version_has_unsafe_return_probes(KernelVersion version) {
        return false;
}
#endif

bool process_has_unsafe_shadow_stack(uint32_t pid, KernelVersion version) {
        _cleanup_free_ char *text = NULL;

        return (version.major < 6 || (version.major == 6 && version.minor < 11)) &&
               read_text_file(AT_FDCWD, proc_path(pid, "status").text, MAX_STATUS_BYTES, &text) >= 0 &&
               strstr(text, "\nx86_Thread_features:\tshstk");
}
