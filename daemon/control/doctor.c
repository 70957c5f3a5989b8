#include "daemon/control/doctor.h"

#include <stdio.h>

#include "common/base/io.h"
#include "common/varlink/checks.h"
#include "daemon/base/kernel-version.h"
#include "daemon/base/sysctl.h"
#include "daemon/capture/sampler/cgroup-watch.h"
#include "daemon/capture/user-events/tracefs.h"
#include "opener/capabilities.h"

#define PROBE_PERIOD_NS NS_PER_SEC
/* The first symbols may be per-CPU offsets, which are 0 for everyone. */
#define KALLSYMS_PROBE_LINES 2000

/* Returns the check's result, and fills in the message. */
typedef const char *Examination(const Recorder *recorder, Error *message);

#define FINDING(result, ...) (error_format(message, __VA_ARGS__), result)

static const char *examine_kernel(const Recorder *recorder, Error *message) {
        KernelVersion version = kernel_version_running();
        bool is_enough = version.major > 5 || (version.major == 5 && version.minor >= 10);

        return FINDING(is_enough ? CHECK_OK : CHECK_FAILED, "Linux %u.%u.%u%s", version.major, version.minor,
                       version.patch, is_enough ? "" : " is too old. Upgrade to 5.10 or later.");
}

static const char *examine_btf(const Recorder *recorder, Error *message) {
        if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
                return FINDING(CHECK_LIMITED, "the kernel has no BTF, so BPF cannot be used. Boot one built "
                                              "with CONFIG_DEBUG_INFO_BTF=y.");
        return FINDING(CHECK_OK, "the kernel describes its types");
}

static const char *examine_privileges(const Recorder *recorder, Error *message) {
        static const struct {
                unsigned bit;
                const char *name, *use;
        } needs[] = {
                { CAP_BPF, "CAP_BPF", "BPF" },
                { CAP_PERFMON, "CAP_PERFMON", "other users' samples" },
                { CAP_SYS_PTRACE, "CAP_SYS_PTRACE", "their mappings" },
                { CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH", "their files" },
                { CAP_CHECKPOINT_RESTORE, "CAP_CHECKPOINT_RESTORE", "deleted files" },
                { CAP_SYSLOG, "CAP_SYSLOG", "the kernel's names" },
        };
        uint64_t held = capabilities_get().effective;
        _cleanup_(buffer_deinit) Buffer lacking = { 0 };

        FOREACH_ARRAY(need, needs, ELEMENTSOF(needs))
                if (!(held & CAPABILITY(need->bit)))
                        buffer_printf(&lacking, "%s%s (for %s)", lacking.size > 0 ? ", " : "", need->name,
                                      need->use);
        if (lacking.size > 0)
                return FINDING(CHECK_LIMITED,
                               "the recorder lacks %s. Run it as the service, or as root (sudo).",
                               buffer_text(&lacking) ?: "some");
        return FINDING(CHECK_OK, "the recorder may read every process");
}

/* On the daemon's own process. */
static int try_backend(Backend backend, Error *error) {
        _cleanup_(capture_freep) Capture *capture = NULL;
        uint32_t pid = (uint32_t) getpid();
        const Scope scope = { .pids = { .items = &pid, .count = 1, .capacity = 1 } };

        return capture_new(&(CaptureOptions){ .backend = backend,
                                              .period_ns = PROBE_PERIOD_NS,
                                              .scope = &scope,
                                              .roots = &scope.pids,
                                              .extras = &(Extras){ 0 } },
                           error, &capture);
}

static const char *examine_sampling(const Recorder *recorder, Error *message) {
        const char *in_use = recorder_status(recorder).capture.backend;
        Error why_not_bpf = { 0 };

        int r = in_use && streq(in_use, "bpf") ? 0 : try_backend(BACKEND_BPF, &why_not_bpf);
        if (r >= 0)
                return FINDING(CHECK_OK, "the BPF back end works");
        if (!in_use && try_backend(BACKEND_PERF, message) < 0)
                return CHECK_FAILED;
        return FINDING(CHECK_LIMITED, "only the perf back end works: %s", error_text(&why_not_bpf, r));
}

static const char *examine_kallsyms(const Recorder *recorder, Error *message) {
        _cleanup_(fclosep) FILE *file = fopen("/proc/kallsyms", "re");
        char line[1024];

        if (!file)
                return FINDING(CHECK_LIMITED,
                               "/proc/kallsyms cannot be read, so kernel frames have no names: %m. It takes "
                               "a kernel with "
                               "CONFIG_KALLSYMS=y, and a unit without ProtectKernelTunables=.");
        for (int i = 0; i < KALLSYMS_PROBE_LINES && fgets(line, sizeof line, file); i++)
                if (strtoull(line, NULL, 16) != 0)
                        return FINDING(CHECK_OK, "kernel frames get their names");
        return FINDING(CHECK_LIMITED,
                       "/proc/kallsyms hides its addresses, so kernel frames have no names. %s",
                       KERNEL_SYSCTL("kptr_restrict", 0) >= 2
                               ? "Run: sysctl kernel.kptr_restrict=1"
                               : "Run the recorder as the service, or with CAP_SYSLOG.");
}

static const char *examine_cgroups(const Recorder *recorder, Error *message) {
        _cleanup_(cgroup_watch_freep) CgroupWatch *watch = NULL;

        if (cgroup_watch_new(&(Scope){ 0 }, &(CgroupHandlers){ 0 }, message, &watch) < 0)
                return CHECK_LIMITED;
        return FINDING(CHECK_OK, "cgroup v2 tells units and containers apart");
}

static const char *examine_user_events(const Recorder *recorder, Error *message) {
        return tracefs_check(message) < 0 ? CHECK_LIMITED : FINDING(CHECK_OK, "user events can be recorded");
}

cJSON *doctor_examine(const Recorder *recorder) {
        static const struct {
                const char *name;
                Examination *examine;
        } examinations[] = {
                { "kernel", examine_kernel },           { "btf", examine_btf },
                { "privileges", examine_privileges },   { "sampling", examine_sampling },
                { "kallsyms", examine_kallsyms },       { "cgroups", examine_cgroups },
                { "user_events", examine_user_events },
        };
        _cleanup_json_ cJSON *reply = cJSON_CreateObject();
        cJSON *checks = cJSON_AddArrayToObject(reply, "checks");
        bool built = true;

        FOREACH_ARRAY(examination, examinations, ELEMENTSOF(examinations)) {
                Error message = { 0 };
                const char *result = examination->examine(recorder, &message);
                built &= checks_add(checks, examination->name, result, error_text(&message, -ENOMEM));
        }
        return built ? TAKE_PTR(reply) : NULL;
}
