#include "daemon/capture/allocations/probe-notes.h"

#include <ctype.h>

#include "common/base/time-format.h"
#include "daemon/opener/client.h"

#define UNSAMPLED "allocations are not sampled in"
#define WITHOUT_LIVE "--memory live leaves out"

/* The processes stand between the two. */
static const struct {
        const char *effect, *reason;
} texts[SHORTFALL_COUNT] = {
        [SHORTFALL_FAILED] = { UNSAMPLED, "the probes could not be set" },
        [SHORTFALL_NO_ALLOCATOR] = { UNSAMPLED,
                                     "it has no malloc of glibc, musl, jemalloc or mimalloc with symbols, as "
                                     "in a "
                                     "Go, 32-bit or stripped static program. Use --memory growth" },
        [SHORTFALL_TOO_MANY] = { UNSAMPLED, "too many processes have probes already. Narrow the scope" },
        [SHORTFALL_NO_MAIN_THREAD] = { UNSAMPLED, "its main thread has exited. Use --memory growth" },
        [SHORTFALL_OTHER_MALLOC] = { "allocations may be missed in",
                                     "it has a malloc that is none of glibc's, musl's, jemalloc's and "
                                     "mimalloc's. "
                                     "Use --memory growth" },
        [SHORTFALL_UNSAFE_KERNEL] = { WITHOUT_LIVE, "on this kernel a return probe kills a process under "
                                                    "seccomp. Use --memory "
                                                    "allocated, or Linux 6.12.14, 6.13.3 or later" },
        [SHORTFALL_UNSAFE_PROCESS] = { WITHOUT_LIVE,
                                       "a return probe could crash it, as it has a shadow stack or a runtime "
                                       "that walks or moves stacks. Use --memory allocated" },
        [SHORTFALL_UNSAFE_NEIGHBOUR] = { WITHOUT_LIVE, "its return probes would reach another process in "
                                                       "scope that they could "
                                                       "crash. Use --memory allocated, or leave that one out "
                                                       "of the scope" },
};

static const char *describe_failure(int error) {
        switch (error) {
        case OPENER_IS_SILENT:
                return "nettraced-opener does not answer";
        case -EOPNOTSUPP:
                return "the kernel lacks CONFIG_UPROBE_EVENTS, or cannot probe that code";
        case -E2BIG:
                return "it has too many allocators";
        default:
                return strerror(-error);
        }
}

/* A name must not be able to forge a line of the log. */
static Comm printable(Comm name) {
        for (char *letter = name.text; *letter; letter++)
                if (iscntrl((unsigned char) *letter))
                        *letter = '?';
        return name;
}

void probe_note_shortfall(Shortfall kind, const ShortfallCount *count, Buffer *note) {
        buffer_printf(note, "%s ", texts[kind].effect);
        if (count->pid == 0)
                buffer_append_text(note, "any native program");
        else
                buffer_printf(note, "%s (pid %u)", printable(count->name).text, count->pid);
        if (count->count > 1)
                buffer_printf(note, " and %" PRIu64 " more", count->count - 1);
        buffer_printf(note, ": %s", texts[kind].reason);
        if (kind == SHORTFALL_FAILED)
                buffer_printf(note, " (%s)", describe_failure(count->error));
        buffer_append_u8(note, '.');
}

void probe_note_finding(const GuardFinding *finding, double max_percent, Error *note) {
        char whose[64] = "all CPUs";
        ProcessStat stat;

        if (finding->pid != 0)
                (void) snprintf(whose, sizeof whose, "%s (pid %u)",
                                procfs_read_stat(finding->pid, &stat) < 0 ? EXITED_NAME
                                                                          : printable(stat.name).text,
                                finding->pid);
        error_format(
                note,
                "the guard ended the boost of --allocations at %s: it took about %.0f%% of the time of %s, "
                "and the bound is %g%%. What was sampled until then is kept. Use --memory growth, or allow "
                "more with --max-probe-share.",
                format_rfc3339(finding->wall_ns - finding->wall_ns % NS_PER_MS).text, finding->percent, whose,
                max_percent);
}
