#include "ctl/view/routes.h"

#include "ctl/view/about.h"
#include "ctl/view/download.h"
#include "ctl/view/run.h"

/* Nothing loads from anywhere else, and no other site may frame the page. */
#define PAGE_POLICY                                                                             \
        "default-src 'self'; img-src 'self' data:; connect-src 'self' blob:; base-uri 'none'; " \
        "form-action 'self'; frame-ancestors 'none'"
/* speedscope makes its styles and compiles its shaders as it runs. */
#define SPEEDSCOPE_POLICY \
        "default-src 'self' blob: data: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'self'"

static const struct {
        const char *path;
        const char *opening[3];
        Question question;
} commands[] = {
        { "status", { "status" }, ASK_STATE },  { "pins", { "pin", "--list" }, ASK_STATE },
        { "pin", { "pin" }, ASK_PIN },          { "timeline", { "timeline" }, ASK_TIMELINE },
        { "report", { "report" }, ASK_REPORT }, { "flame", { "report", "--flame" }, ASK_FLAME },
        { "diff", { "diff" }, ASK_DIFF },       { "change-flame", { "diff", "--flame" }, ASK_CHANGE_FLAME },
};

WebReply view_answer(const WebRequest *request, void *userdata) {
        const View *view = userdata;
        const char *path = request->path, *in_speedscope = startswith(path, "speedscope/");

        if (request->is_post != streq(path, "pin"))
                return web_reply_with_text(405, "text/plain",
                                           "A pin is made by POST, and all else is read by GET.\n");

        FOREACH_ARRAY(command, commands, ELEMENTSOF(commands))
                if (streq(path, command->path))
                        return run_for_json(view, command->opening, command->question, request);
        if (streq(path, "about"))
                return about_serve(view);
        if (streq(path, "download") || streq(path, "change-download"))
                return download_serve(view, request,
                                      streq(path, "change-download") ||
                                              web_request_argument(request, "base-since") ||
                                              web_request_argument(request, "base-until"));
        if (streq(path, "download-warnings"))
                return download_serve_warnings(request);
        if (in_speedscope)
                return page_files_serve(&view->speedscope, in_speedscope, SPEEDSCOPE_POLICY);
        return page_files_serve(&view->page, *path ? path : "index.html", PAGE_POLICY);
}
