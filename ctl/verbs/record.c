#include <sys/wait.h>

#include "common/base/choices.h"
#include "common/base/log.h"
#include "common/base/value-types.h"
#include "convert/job/job.h"
#include "convert/job/request.h"
#include "convert/read/sources/files.h"
#include "ctl/cli/print.h"
#include "ctl/jobs/call.h"
#include "ctl/jobs/profile.h"
#include "ctl/jobs/query.h"
#include "ctl/jobs/state.h"
#include "ctl/record/command.h"
#include "ctl/record/private-daemon.h"
#include "ctl/show/quality.h"

/* As shells tell the end by a signal. */
#define SIGNAL_STATUS_BASE 128

static int start_recording(Invocation *invocation, const PrivateDaemon *daemon, pid_t pid, Error *error,
                           Error *ret_told) {
        _cleanup_json_ cJSON *result = NULL;
        cJSON *parameters = invocation->start_parameters;
        bool allocations = json_member(parameters, "allocations");

        cJSON_DeleteItemFromObjectCaseSensitive(parameters, "allocations");
        if (!json_add_integer(cJSON_AddArrayToObject(parameters, "pids"), NULL, pid))
                return -ENOMEM;
        int r = call_daemon(daemon->socket_path, "Start", parameters, -1, error, &result);

        /* They are a boost on top of that, so the rest goes on if the guard ends it. This is the longest. */
        if (r == 0 && allocations) {
                cJSON_Delete(TAKE_PTR(result));
                r = json_add_bool(parameters, "allocations", true) &&
                                    json_add_text(parameters, "duration", "365d")
                            ? call_daemon(daemon->socket_path, "Start", parameters, -1, error, &result)
                            : -ENOMEM;
        }
        if (r < 0)
                return r;
        state_warn_of_note(json_member(result, "state"));
        error_format(ret_told, "%s", json_member_text(json_member(result, "state"), "allocationsNote") ?: "");
        return 0;
}

/* What the command turned out to be, and what the guard did, show only once it has run. */
static void warn_of_probes(const PrivateDaemon *daemon, const Error *told) {
        _cleanup_json_ cJSON *state = NULL;
        const char *note = call_daemon(daemon->socket_path, "Status", NULL, -1, &(Error){ 0 }, &state) < 0
                                   ? NULL
                                   : json_member_text(state, "allocationsNote");

        if (note && !streq(note, told->message))
                print_message(LOG_WARNING, note);
}

static int stop_recording(PrivateDaemon *daemon, Error *error) {
        _cleanup_json_ cJSON *result = NULL;
        int stopped = call_daemon(daemon->socket_path, "Stop", NULL, -1, error, &result);

        /* If the daemon has died, its own words say more. */
        int r = private_daemon_stop(daemon, error);
        return r < 0 ? r : stopped;
}

static int record_command(Invocation *invocation, PrivateDaemon *daemon, bool stdout_is_taken, Error *error,
                          int *ret_status) {
        _cleanup_(command_deinit) Command command = COMMAND_NONE;
        sigset_t signal_mask;
        Error told = { 0 };
        int status;

        command_block_signals(&signal_mask);
        int r = private_daemon_start(daemon, invocation->backend ? invocation->backend : "auto", error);
        if (r < 0)
                return r;
        r = command_fork(invocation->operands, &signal_mask, stdout_is_taken, error, &command);
        if (r < 0)
                return r;
        r = start_recording(invocation, daemon, command.pid, error, &told);
        if (r < 0)
                return r;
        r = command_run(&command, error, &status);
        if (r < 0)
                return r;

        if (WIFSIGNALED(status))
                log_warning("%s was ended by signal %d (%s).", command.argv[0], WTERMSIG(status),
                            strsignal(WTERMSIG(status)));
        else if (WEXITSTATUS(status) != 0)
                log_warning("%s exited with status %d.", command.argv[0], WEXITSTATUS(status));
        *ret_status = WIFSIGNALED(status) ? SIGNAL_STATUS_BASE + WTERMSIG(status) : WEXITSTATUS(status);
        if (json_member(invocation->start_parameters, "allocations"))
                warn_of_probes(daemon, &told);
        return stop_recording(daemon, error);
}

/* The store is about to go, so `status` can't be asked later. */
static void warn_of_quality(char *store_path, const char *memory, int64_t now_ns) {
        _cleanup_(sources_deinit) Sources sources = { 0 };
        _cleanup_json_ cJSON *parameters = cJSON_CreateObject(), *reply = NULL;
        Error ignored;

        if (files_init(&sources, &store_path, 1, now_ns, &ignored) >= 0 &&
            json_add_integer(parameters, "limit", 1) && json_add_text(parameters, "memory", memory))
                reply = job_run(METHOD_REPORT, parameters, &sources, -1);
        quality_warn(json_member(json_member(reply, "parameters"), "quality"));
}

/* The store goes with the command, so either flag alone would give no waits. */
static int pair_off_cpu_with_time(Invocation *invocation) {
        const char *time = json_member_text(invocation->job_parameters, "time");
        bool off_cpu = json_member(invocation->start_parameters, "offCpu"), added = true;

        if (off_cpu && !time && !json_member(invocation->job_parameters, "memory"))
                added = json_add_text(invocation->job_parameters, "time", "wall");
        else if (!off_cpu && time && (streq(time, "wall") || streq(time, "blocked")))
                added = cJSON_AddTrueToObject(invocation->start_parameters, "offCpu");
        return added ? 0 : -ENOMEM;
}

/* Likewise for allocations. */
static int pair_allocations_with_memory(Invocation *invocation) {
        cJSON *start = invocation->start_parameters, *job = invocation->job_parameters;
        MemoryKind kind = memory_kind_of(json_member_text(job, "memory") ?: "");
        bool allocations = json_member(start, "allocations"), added = true;

        if (allocations && !json_member(job, "memory") && !json_member(job, "time"))
                added = json_add_text(job, "memory", memory_types[MEMORY_ALLOCATED].name);
        else if (!allocations && (kind == MEMORY_ALLOCATED || kind == MEMORY_LIVE))
                added = cJSON_AddTrueToObject(start, "allocations");
        return added ? 0 : -ENOMEM;
}

/* The store goes with the command, so a mistyped glob must not cost the recording. */
static int drop_focus_if_nothing_is_left(Invocation *invocation, char *store_path) {
        static const char *const keys[] = { "focus", "ignore", "time", "memory", "native" };
        _cleanup_json_ cJSON *parameters = cJSON_CreateObject(), *result = NULL;
        cJSON *asked = invocation->job_parameters;
        Error error = { 0 };

        if (!json_member(asked, "focus") && !json_member(asked, "ignore"))
                return 0;
        FOREACH_ARRAY(key, keys, ELEMENTSOF(keys))
                if (json_member(asked, *key) &&
                    !json_add(parameters, *key, cJSON_Duplicate(json_member(asked, *key), true)))
                        return -ENOMEM;

        Invocation probe = *invocation;
        probe.job_parameters = parameters;
        probe.operands = &store_path;
        probe.operand_count = 1;
        probe.is_probe = true;
        if (query_ask(&probe, METHOD_REPORT, -1, &error, &result) != -ENOMSG)
                return 0;

        log_warning("%s So that the recording is not lost, --focus and --ignore are left out.",
                    error.message);
        cJSON_DeleteItemFromObjectCaseSensitive(asked, "focus");
        cJSON_DeleteItemFromObjectCaseSensitive(asked, "ignore");
        return 0;
}

static int explain_no_memory(MemoryKind kind, const char *command, int code, Error *error) {
        return error_set(error, code, "no samples: %s %s.", command,
                         kind == MEMORY_GROWTH ? "touched too little new memory. Give it more work"
                         : kind == MEMORY_LIVE ? "left too little allocated. Try --memory allocated"
                                               : "allocated too little, or not through an allocator that can "
                                                 "be followed. Try --memory growth");
}

static int run(Invocation *invocation, Error *error) {
        _cleanup_(profile_deinit) Profile profile = PROFILE_NONE;
        _cleanup_(private_daemon_deinit) PrivateDaemon daemon = { 0 };
        _cleanup_(sources_deinit) Sources sources = { 0 };
        _cleanup_json_ cJSON *result = NULL;
        static const char *const backends[] = { "auto", "bpf", "perf" };
        const char *backend = invocation->backend;
        int status = 0;

        if (invocation->operand_count == 0)
                return error_set(error, ERROR_USAGE,
                                 "record needs a command, as in `tracectl record -- make`.");
        if (backend && choices_find(backend, backends, ELEMENTSOF(backends), "a back end", error) < 0)
                return error_set(error, ERROR_USAGE, "--backend: %s", error->message);

        int r = pair_allocations_with_memory(invocation) ?: pair_off_cpu_with_time(invocation) ?: profile_open(&profile, invocation, NULL, error) ?: profile_check_name(&profile, error);
        if (r == 0)
                r = record_command(invocation, &daemon, profile.file.is_stdout || invocation->json, error,
                                   &status);
        if (r < 0)
                return r;

        r = drop_focus_if_nothing_is_left(invocation, daemon.store_path)
                    ?: files_init(&sources, &daemon.store_path, 1, invocation->now_ns, error);
        if (r == 0)
                r = profile_write(&profile, invocation, &sources, error, &result);
        const char *memory = json_member_text(invocation->job_parameters, "memory");
        if ((r == -ENODATA || r == -ENOMSG) && memory)
                return explain_no_memory(memory_kind_of(memory), invocation->operands[0], r, error);
        if (r == -ENODATA || r == -ENOMSG)
                return error_set(
                        error, r,
                        "no samples: %s used too little CPU time. Give it more work, or raise --frequency.",
                        invocation->operands[0]);
        if (r < 0)
                return r;
        warn_of_quality(daemon.store_path, memory, invocation->now_ns);
        return json_add_integer(result, "commandStatus", status)
                       ? profile_announce(&profile, invocation, result)
                       : -ENOMEM;
}

const Verb record_verb = {
        .name = "record",
        .synopsis = "[FLAGS] -- COMMAND [ARGUMENT]...",
        .summary = "Run one command, and write its profile",
        .details = "Records the command and its children with a private daemon, so none need be installed. "
                   "Ctrl-C\n"
                   "ends the command and still writes the profile.",
        .examples = "  sudo tracectl record -- make -j8\n"
                    "  sudo tracectl record --frequency 999 -o zstd.folded -- zstd -19 big.tar\n"
                    "  sudo tracectl record --memory live -o leaks.svg -- ./import\n",
        .flags = FLAGS_SAMPLING | FLAGS_BACKEND | FLAGS_TIME | FLAGS_OUTPUT,
        .operands = OPERANDS_COMMAND,
        .run = run,
};
