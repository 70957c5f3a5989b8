#include <libgen.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "common/store/layout.h"
#include "common/varlink/checks.h"
#include "common/varlink/names.h"
#include "ctl/cli/hints.h"
#include "ctl/cli/print.h"
#include "ctl/jobs/call.h"
#include "ctl/record/private-daemon.h"

/* Under a day of a small host. */
#define LITTLE_ROOM_BYTES (64 * MIB)

/* A store that is not there yet will be on the disk of the nearest folder that is. */
static int stat_disk(const char *store_path, struct statvfs *ret) {
        _cleanup_free_ char *copy = strdup(store_path);
        if (!copy)
                return -ENOMEM;

        for (char *path = copy; statvfs(path, ret) < 0; path = dirname(path))
                if (errno != ENOENT || streq(path, ".") || streq(path, "/"))
                        return negative_errno();
        return 0;
}

static bool check_disk(cJSON *checks, const char *store_path, uint64_t store_bytes) {
        struct statvfs disk;
        Error message;

        int r = stat_disk(store_path, &disk);
        uint64_t free_bytes = r < 0 ? 0 : disk.f_bavail * disk.f_frsize;
        const char *result = CHECK_FAILED;
        if (r < 0) {
                error_format(&message, "%s cannot be looked at: %s. Run this as root.", store_path,
                             strerror(-r));
                result = CHECK_LIMITED;
        } else if (disk.f_flag & ST_RDONLY)
                error_format(&message, "%s is on a read-only file system. Remount it, or move the store.",
                             store_path);
        else if (free_bytes == 0 || free_bytes + store_bytes < LITTLE_ROOM_BYTES) {
                error_format(&message, "%s has only %s free. Free some space, or move the store.", store_path,
                             format_size(free_bytes).text);
                result = free_bytes == 0 ? CHECK_FAILED : CHECK_LIMITED;
        } else {
                error_format(&message, "%s has %s free", store_path, format_size(free_bytes).text);
                result = CHECK_OK;
        }
        return checks_add(checks, "disk", result, message.message);
}

static bool check_service(cJSON *checks, const cJSON *state, const Error *why_no_state) {
        const char *note = json_member_text(state, "note");

        if (!state)
                return checks_add(checks, "service", CHECK_LIMITED, why_no_state->message);
        if (!cJSON_IsTrue(json_member(state, "recording")))
                return checks_add(checks, "service", CHECK_LIMITED,
                                  "nettraced runs, but is not recording. Run `sudo tracectl start`.");
        return checks_add(checks, "service", note ? CHECK_LIMITED : CHECK_OK,
                          note ?: "nettraced is recording");
}

/* Without the service, a daemon of its own finds what one would meet with the caller's privileges. */
static int examine(const Invocation *invocation, Error *error, cJSON **ret_result) {
        _cleanup_(private_daemon_deinit) PrivateDaemon own = { 0 };
        _cleanup_json_ cJSON *state = NULL, *result = NULL;
        Error why_no_state = { 0 };

        bool has_service =
                call_daemon(invocation->socket_path, "Status", NULL, -1, &why_no_state, &state) >= 0;
        int r = has_service ? 0 : private_daemon_start(&own, "auto", error);
        if (r < 0)
                return r;
        r = call_daemon(has_service ? invocation->socket_path : own.socket_path, "Doctor", NULL, -1, error,
                        &result);
        if (r < 0)
                return r;

        cJSON *checks = json_member(result, "checks");
        const char *daemons_path = json_member_text(state, "store") ?: DEFAULT_STORE_PATH;
        const char *store_path = invocation->operands[0] ?: daemons_path;
        if (!check_disk(checks, store_path, (uint64_t) json_member_integer(state, "storeBytes")) ||
            !check_service(checks, state, &why_no_state))
                return -ENOMEM;
        *ret_result = TAKE_PTR(result);
        return 0;
}

static int run(Invocation *invocation, Error *error) {
        _cleanup_json_ cJSON *result = NULL;
        if (invocation->operand_count > 1)
                return error_set(error, ERROR_USAGE, "doctor takes at most one STORE.");

        int r = examine(invocation, error, &result);
        if (r < 0)
                return r;
        r = invocation->json ? print_json(result) : 0;
        if (r < 0)
                return r;

        const cJSON *checks = json_member(result, "checks"), *check;
        bool failed = false;
        cJSON_ArrayForEach(check, checks) {
                const char *verdict = json_member_text(check, "result");
                failed |= streq(verdict, CHECK_FAILED);
                if (invocation->json)
                        continue;

                _cleanup_(buffer_deinit) Buffer message = { 0 };
                hints_append_message(&message, json_member_text(check, "message") ?: "");
                printf("%-9s%-13s", verdict, json_member_text(check, "name"));
                print_text(buffer_text(&message));
                printf("\n");
        }
        (void) fflush(stdout);
        return failed ? error_set(error, -EOPNOTSUPP,
                                  "nothing can be recorded here until the checks that failed are mended.")
                      : 0;
}

const Verb doctor_verb = {
        .name = "doctor",
        .synopsis = "[STORE]",
        .summary = "Show what this host lacks, and how to mend it",
        .details = "It asks the daemon; if none answers, it tries with your own privileges. STORE is the "
                   "folder\n"
                   "whose disk is checked. It exits with 1 if nothing can be recorded or stored.",
        .examples = "  sudo tracectl doctor\n",
        .operands = OPERANDS_INPUTS,
        .run = run,
};
