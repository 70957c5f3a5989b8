#include <fcntl.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "common/base/log.h"
#include "common/base/programs.h"
#include "convert/job/request.h"
#include "ctl/cli/print.h"
#include "ctl/html/speedscope-files.h"
#include "ctl/jobs/query.h"
#include "ctl/view/routes.h"

static void view_deinit(View *view) {
        closep(&view->page_fd);
        closep(&view->speedscope_fd);
}

static int open_folders(View *view, Error *error) {
        _cleanup_free_ char *path = NULL;
        _cleanup_free_ char *speedscope = NULL;
        int r = find_view_page(error, &path);
        if (r < 0)
                return r;
        r = speedscope_find_folder(error, &speedscope);
        if (r < 0)
                return r;

        view->page_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        view->speedscope_fd = open(speedscope, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (view->speedscope_fd < 0)
                log_warning("speedscope is not installed in %s, so the page offers profiles for download "
                            "instead. " SPEEDSCOPE_REMEDY,
                            speedscope);
        return 0;
}

/* A mistake shows here, and not on an empty page. */
static int try_selection(const Invocation *invocation, Error *error) {
        _cleanup_json_ cJSON *parameters = cJSON_Duplicate(invocation->job_parameters, true), *result = NULL;
        Invocation trial = *invocation;

        cJSON_DeleteItemFromObjectCaseSensitive(parameters, "folds");
        trial.job_parameters = parameters;
        return query_check_can_repeat(invocation, error)
                       ?: query_ask(&trial, METHOD_TIMELINE, -1, error, &result);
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
        _cleanup_(view_deinit) View view = { .invocation = invocation, .page_fd = -1, .speedscope_fd = -1 };
        _cleanup_(web_server_freep) WebServer *server = NULL;
        int64_t port = json_member_integer(invocation->own_parameters, "port");
        sigset_t endings;
        int ending;

        if (port > UINT16_MAX)
                return error_set(error, ERROR_USAGE, "--port takes a number up to %d.", UINT16_MAX);
        int r = try_selection(invocation, error);
        if (r < 0)
                return r;
        r = open_folders(&view, error);
        if (r < 0)
                return r;

        sigemptyset(&endings);
        sigaddset(&endings, SIGINT);
        sigaddset(&endings, SIGTERM);
        pthread_sigmask(SIG_BLOCK, &endings, NULL);
        (void) signal(SIGPIPE, SIG_IGN);
        r = web_server_new((uint16_t) port, view_answer, &view, error, &server);
        if (r < 0)
                return r;
        r = announce(invocation, server);
        if (r < 0)
                return r;
        (void) fflush(stdout);
        return -sigwait(&endings, &ending);
}

const Verb view_verb = {
        .name = "view",
        .synopsis = "[INPUT]... [SELECT] [--port N]",
        .summary = "Browse the timeline, and open any window in speedscope",
        .details = "Serves a page on loopback, at an address with a random token. Drag over a spike to open "
                   "it.\n"
                   "With no INPUT it shows the daemon's store, at first the last hour.",
        .examples = "  tracectl view --last 1d\n"
                    "  tracectl view incident.nettrace --port 8080\n",
        .flags = FLAGS_SELECT | FLAGS_VIEW,
        .operands = OPERANDS_INPUTS,
        .run = run,
};
