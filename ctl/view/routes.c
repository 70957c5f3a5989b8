#include "ctl/view/routes.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/base/paths.h"
#include "convert/job/request.h"
#include "ctl/jobs/query.h"
#include "ctl/show/peak.h"

#define JSON_TYPE "application/json"
#define PAGE_BUCKETS 400
#define PAGE_SERIES 7
/* Nothing loads from anywhere else, and no other site may frame the page. */
#define PAGE_POLICY \
        "default-src 'self'; img-src 'self' data:; connect-src 'self' blob:; frame-ancestors 'none'"
/* speedscope makes its styles and compiles its shaders as it runs. */
#define SPEEDSCOPE_POLICY \
        "default-src 'self' blob: data: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'self'"

static const char *content_type_of(const char *path) {
        static const char *const types[][2] = {
                { ".html", "text/html; charset=utf-8" },
                { ".js", "text/javascript" },
                { ".css", "text/css" },
                { ".wasm", "application/wasm" },
                { ".png", "image/png" },
                { ".woff2", "font/woff2" },
        };

        for (size_t i = 0; i < ELEMENTSOF(types); i++)
                if (endswith(path, types[i][0]))
                        return types[i][1];
        return "application/octet-stream";
}

/* Both folders are flat. */
static WebReply serve_file(int folder_fd, const char *name, const char *policy) {
        _cleanup_close_ int path_fd =
                folder_fd < 0 || strchr(name, '/') ? -1 : openat(folder_fd, name, O_PATH | O_CLOEXEC);
        int fd = path_fd < 0 ? -1 : reopen_regular_file(path_fd);

        return fd < 0 ? web_reply_with_text(404, "text/plain", "There is no such file.\n")
                      : (WebReply){ .status = 200,
                                    .content_type = content_type_of(name),
                                    .policy = policy,
                                    .fd = fd };
}

static WebReply reply_with_json(unsigned status, const cJSON *json) {
        _cleanup_free_ char *text = cJSON_PrintUnformatted(json);
        return web_reply_with_text(status, JSON_TYPE, text);
}

static WebReply reply_with_error(int code, const Error *error) {
        _cleanup_json_ cJSON *json = cJSON_CreateObject();

        /* The page has its own ways to choose a window. */
        const char *text = error_text(error, code), *hint = strstr(text, HINT_LINE);
        _cleanup_free_ char *message = strndup(text, hint ? (size_t) (hint - text) : strlen(text));
        (void) json_add_text(json, "message", message);
        return reply_with_json(code == -ENOMSG ? 404 : code == ERROR_USAGE ? 400 : 500, json);
}

static bool set_text(cJSON *parameters, const char *key, const char *text) {
        cJSON_DeleteItemFromObjectCaseSensitive(parameters, key);
        return !text || json_add_text(parameters, key, text);
}

/* The command line's selection, in the window that the page asks for. */
static cJSON *make_parameters(const View *view, const WebRequest *request) {
        _cleanup_json_ cJSON *parameters = cJSON_Duplicate(view->invocation->job_parameters, true);
        const char *since = web_request_argument(request, "since"),
                   *until = web_request_argument(request, "until");
        const char *last = web_request_argument(request, "last");

        bool built = !(since || until || last) ||
                     (set_text(parameters, "since", since) && set_text(parameters, "until", until) &&
                      set_text(parameters, "last", last));
        return built ? TAKE_PTR(parameters) : NULL;
}

static int ask(const View *view, const char *method, cJSON *parameters, int output_fd, Error *error,
               cJSON **ret_result) {
        Invocation invocation = *view->invocation;

        invocation.job_parameters = parameters;
        invocation.now_ns = clock_now_ns(CLOCK_REALTIME);
        return query_ask(&invocation, method, output_fd, error, ret_result);
}

static WebReply serve_timeline(const View *view, const WebRequest *request) {
        _cleanup_json_ cJSON *parameters = make_parameters(view, request), *result = NULL;
        Error error = { 0 };

        cJSON_DeleteItemFromObjectCaseSensitive(parameters, "folds");
        int r = set_text(parameters, "by", web_request_argument(request, "by")) &&
                                json_add_integer(parameters, "buckets", PAGE_BUCKETS) &&
                                json_add_integer(parameters, "limit", PAGE_SERIES)
                        ? ask(view, METHOD_TIMELINE, parameters, -1, &error, &result)
                        : -ENOMEM;
        if (r >= 0)
                r = peak_add(result);
        if (r < 0)
                return reply_with_error(r, &error);
        (void) json_add_bool(result, "hasSpeedscope", view->speedscope_fd >= 0);
        return reply_with_json(200, result);
}

static WebReply serve_profile(const View *view, const WebRequest *request) {
        _cleanup_json_ cJSON *parameters = make_parameters(view, request), *result = NULL;
        _cleanup_close_ int fd = memfd_create("profile", MFD_CLOEXEC);
        Error error = { 0 };

        int r = fd >= 0 && json_add_integer(parameters, "output", 0)
                        ? ask(view, METHOD_EXPORT, parameters, fd, &error, &result)
                        : -ENOMEM;
        return r < 0 ? reply_with_error(r, &error)
                     : (WebReply){ .status = 200, .content_type = JSON_TYPE, .fd = TAKE_FD(fd) };
}

WebReply view_answer(const char *path, const WebRequest *request, void *userdata) {
        const View *view = userdata;
        const char *in_speedscope = startswith(path, "speedscope/");

        if (streq(path, "timeline"))
                return serve_timeline(view, request);
        if (streq(path, "profile"))
                return serve_profile(view, request);
        if (in_speedscope)
                return serve_file(view->speedscope_fd, in_speedscope, SPEEDSCOPE_POLICY);
        return serve_file(view->page_fd, *path ? path : "index.html", PAGE_POLICY);
}
