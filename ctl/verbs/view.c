#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>

#include "common/base/log.h"
#include "common/base/programs.h"
#include "common/varlink/names.h"
#include "convert/job/request.h"
#include "convert/read/sources/files.h"
#include "ctl/cli/command-line.h"
#include "ctl/cli/print.h"
#include "ctl/html/speedscope-files.h"
#include "ctl/jobs/call.h"
#include "ctl/jobs/query.h"
#include "ctl/view/routes.h"
#include "ctl/view/view.h"

/* Enough for all parts of one page, and no more than the daemon runs at once. */
#define MAX_JOBS 4
#define MAX_TIMELINES 2
#define TURNS_FLAGS (EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC)

static void view_deinit(View *view) {
        view_inputs_deinit(&view->inputs);
        view_inputs_deinit(&view->base_inputs);
        page_files_deinit(&view->page);
        page_files_deinit(&view->speedscope);
        closep(&view->job_turns_fd);
        closep(&view->timeline_turns_fd);
}

static int open_page(View *view, Error *error) {
        _cleanup_free_ char *page = NULL, *speedscope = NULL;
        int r = find_view_page(error, &page) ?: speedscope_find_folder(error, &speedscope);
        if (r < 0)
                return r;

        r = page_files_init(&view->page, page);
        if (r < 0)
                return error_set(error, r, "cannot read the page in %s: %m. Install nettraced again.", page);
        if (!page_files_find(&view->page, "view.js"))
                log_warning("the page in %s was built without npm, and has no script. Install npm, and run "
                            "`./dev build`.",
                            page);
        if (page_files_init(&view->speedscope, speedscope) < 0) {
                page_files_deinit(&view->speedscope);
                log_warning("speedscope is not installed in %s, so the page offers its format for download "
                            "instead. " SPEEDSCOPE_REMEDY,
                            speedscope);
        }
        return 0;
}

/* A wrong name shows here. What is only empty may fill, and until then the page says so. */
static int add_input(ViewInputs *inputs, const Invocation *invocation, char *path, Error *error) {
        _cleanup_(sources_deinit) Sources sources = { 0 };
        Error refusal = { 0 };

        int r = query_check_can_repeat(&(Invocation){ .operands = &path, .operand_count = 1 }, error);
        if (r < 0)
                return r;
        r = files_init(&sources, &path, 1, invocation->now_ns, &refusal);
        if (r == -ENOMSG || r == -ENODATA)
                log_warning("%s", error_text(&refusal, r));
        else if (r < 0)
                return error_set(error, r, "%s", error_text(&refusal, r));

        r = view_inputs_add(inputs, path);
        return r < 0 ? error_set(error, r, "cannot find the whole path of %s: %m.", path) : 0;
}

static int add_inputs(View *view, Error *error) {
        const Invocation *invocation = view->invocation;
        const cJSON *bases = json_member(invocation->own_parameters, "base"), *base;
        int r = 0;

        FOREACH_ARRAY(path, invocation->operands, invocation->operand_count)
                r = r ?: add_input(&view->inputs, invocation, *path, error);
        cJSON_ArrayForEach(base, bases)
                r = r ?: add_input(&view->base_inputs, invocation, base->valuestring, error);
        return r;
}

/* A daemon that is down may come up. A right that is lacking will not come. */
static int check_daemon(const Invocation *invocation, Error *error) {
        Error refusal = { 0 };

        int r = call_check_daemon(invocation->socket_path, &refusal);
        if (r == -ENOENT || r == -ECONNREFUSED)
                log_warning("%s", refusal.message);
        else if (r < 0)
                return error_set(error, r, "%s", refusal.message);
        return 0;
}

/* Below resident memory, the page has the stacks of its growth. */
static int check_selection(const Invocation *invocation, Error *error) {
        _cleanup_json_ cJSON *parameters = cJSON_Duplicate(invocation->job_parameters, true);
        Invocation of_stacks = *invocation;
        if (!parameters)
                return -ENOMEM;

        if (memory_kind_of(json_member_text(parameters, "memory") ?: "") == MEMORY_RESIDENT) {
                cJSON_DeleteItemFromObjectCaseSensitive(parameters, "memory");
                if (!json_add_text(parameters, "memory", memory_types[MEMORY_GROWTH].name))
                        return -ENOMEM;
        }
        of_stacks.job_parameters = parameters;
        return call_check_job(&of_stacks, METHOD_REPORT, error);
}

static int view_init(View *view, Error *error) {
        const Invocation *invocation = view->invocation;

        int r = check_selection(invocation, error) ?: add_inputs(view, error);
        if (r < 0)
                return r;
        if (!view_shows_daemon(view) && json_member(invocation->job_parameters, "pin"))
                return error_set(error, ERROR_USAGE,
                                 "only the daemon has pins. Leave out the input, or --pin.");
        r = view_shows_daemon(view) ? check_daemon(invocation, error) : 0;
        if (r < 0)
                return r;

        view->job_turns_fd = eventfd(MAX_JOBS, TURNS_FLAGS);
        view->timeline_turns_fd = eventfd(MAX_TIMELINES, TURNS_FLAGS);
        if (view->job_turns_fd < 0 || view->timeline_turns_fd < 0)
                return negative_errno();

        /* A command leaves the default socket unnamed, so the environment must not name another. */
        if (setenv(FOR_VIEW_VARIABLE, "1", true) < 0 ||
            (streq(invocation->socket_path, DEFAULT_SOCKET_PATH) && unsetenv("TRACECTL_SOCKET") < 0))
                return negative_errno();
        return open_page(view, error);
}

static int announce(const Invocation *invocation, const WebServer *server) {
        const struct passwd *account = getpwuid(getuid());
        _cleanup_json_ cJSON *result = cJSON_CreateObject();
        unsigned port = web_server_port(server);
        struct utsname host = { 0 };
        char url[128], ssh[512];

        (void) uname(&host);
        (void) snprintf(url, sizeof url, "http://127.0.0.1:%u/%s/", port, web_server_token(server));
        (void) snprintf(ssh, sizeof ssh, "ssh -N -L %u:127.0.0.1:%u %.200s@%s", port, port,
                        getenv("SUDO_USER")
                                ?: account ? account->pw_name
                                           : "USER",
                        host.nodename);
        if (invocation->json)
                return json_add_text(result, "url", url) && json_add_text(result, "ssh", ssh)
                               ? print_json(result)
                               : -ENOMEM;

        printf("%s\n", url);
        (void) fflush(stdout);
        log_info("open that address in a browser; Ctrl-C ends this. From another machine, first run:\n%s",
                 ssh);
        return 0;
}

static int run(Invocation *invocation, Error *error) {
        _cleanup_(view_deinit)
                View view = { .invocation = invocation, .job_turns_fd = -1, .timeline_turns_fd = -1 };
        _cleanup_(web_server_freep) WebServer *server = NULL;
        int64_t port = json_member_integer(invocation->own_parameters, "port");
        sigset_t endings;
        int ending;

        if (port > UINT16_MAX)
                return error_set(error, ERROR_USAGE, "--port takes a number up to %d.", UINT16_MAX);
        int r = view_init(&view, error);
        if (r < 0)
                return r;

        sigemptyset(&endings);
        sigaddset(&endings, SIGINT);
        sigaddset(&endings, SIGTERM);
        pthread_sigmask(SIG_BLOCK, &endings, NULL);
        (void) signal(SIGPIPE, SIG_IGN);
        (void) signal(SIGCHLD, SIG_DFL); /* if it were ignored, no exit code could be had */
        r = web_server_new((uint16_t) port, view_answer, &view, error, &server);
        if (r < 0)
                return r;
        r = announce(invocation, server);
        if (r < 0)
                return r;
        (void) fflush(stdout);
        r = -sigwait(&endings, &ending);

        /* A second one ends it even if a hung disk holds a child. */
        pthread_sigmask(SIG_UNBLOCK, &endings, NULL);
        return r;
}

const Verb view_verb = {
        .name = "view",
        .synopsis = "[INPUT]... [SELECT] [--base FILE] [--port N]",
        .summary = "Explore a recording in a browser: timeline, flame graph, tables and changes",
        .details = "Serves a page on loopback, at an address with a random token. With no INPUT it\n"
                   "shows the daemon's store, at first the last 15 minutes. The flags give the first\n"
                   "selection, which the page can change. It shows the command behind each figure.",
        .examples = "  tracectl view --last 1d\n"
                    "  tracectl view incident.nettrace --port 8080\n"
                    "  tracectl view after.nettrace --base before.nettrace\n",
        .flags = FLAGS_SELECT | FLAGS_SAMPLES | FLAGS_VIEW,
        .operands = OPERANDS_INPUTS,
        .run = run,
};
