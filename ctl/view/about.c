#include "ctl/view/about.h"

#include <limits.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "common/base/clock.h"
#include "convert/write/formats/formats.h"
#include "ctl/view/run.h"

#define ZONE_FOLDER "zoneinfo/"

void about_append_name(const View *view, Buffer *name) {
        struct utsname host = { 0 };

        if (view_shows_daemon(view)) {
                (void) uname(&host);
                buffer_append_text(name, host.nodename);
                return;
        }

        const char *path = view->inputs.items[0].path, *end = path + strlen(path);
        while (end > path + 1 && end[-1] == '/')
                end--;
        const char *start = (const char *) memrchr(path, '/', (size_t) (end - path)) + 1;
        buffer_append(name, start, (size_t) (end - start));
}

static bool add_name(const View *view, cJSON *about) {
        _cleanup_(buffer_deinit) Buffer name = { 0 };

        about_append_name(view, &name);
        if (view->inputs.count > 1)
                buffer_printf(&name, " and %zu more", view->inputs.count - 1);
        return buffer_text(&name) && json_add_text(about, "name", buffer_text(&name));
}

static bool add_inputs(const ViewInputs *inputs, cJSON *list) {
        bool built = list;

        ARRAY_FOREACH(input, inputs)
                built = built && json_add_text(list, NULL, input->path);
        return built;
}

static bool add_formats(const View *view, cJSON *list) {
        const OutputFormat *format;

        for (size_t i = 0; list && (format = output_format_at(i)); i++) {
                if (format->is_page && view->speedscope.count == 0)
                        continue;
                cJSON *item = cJSON_CreateObject();
                if (!json_add(list, NULL, item) || !json_add_text(item, "name", format->name) ||
                    !json_add_text(item, "suffix", format->suffixes[0]) ||
                    !json_add_text(item, "viewer", format->viewer))
                        return false;
        }
        return list;
}

/* The zone of the times in messages, by its name, such as Europe/Berlin; null if it has none. */
static bool add_zone(cJSON *about) {
        char link[PATH_MAX] = "";
        const char *zone = getenv("TZ");

        if (zone && *zone == ':')
                zone++;
        if (!zone || *zone == '/') {
                const char *path = zone ?: "/etc/localtime";
                if (!strstr(path, ZONE_FOLDER) && readlink(path, link, sizeof link - 1) > 0)
                        path = link;
                const char *folder = strstr(path, ZONE_FOLDER);
                return json_add_text(about, "zone",
                                     folder                   ? folder + strlen(ZONE_FOLDER)
                                     : access(path, F_OK) < 0 ? "UTC"
                                                              : NULL);
        }

        /* It may also be a rule, such as CET-1CEST. */
        (void) snprintf(link, sizeof link, "/usr/share/" ZONE_FOLDER "%s", zone);
        return json_add_text(about, "zone",
                             !*zone || streq(zone, "UTC") ? "UTC"
                             : access(link, F_OK) == 0    ? zone
                                                          : NULL);
}

WebReply about_serve(const View *view) {
        _cleanup_json_ cJSON *json = cJSON_CreateObject();
        cJSON *about = cJSON_AddObjectToObject(json, "result");

        view_inputs_note_versions(&view->inputs);
        view_inputs_note_versions(&view->base_inputs);
        bool built =
                about && json_add_text(json, "command", "") && cJSON_AddArrayToObject(json, "warnings") &&
                json_add_text(about, "kind", view_shows_daemon(view) ? "daemon" : "files") &&
                add_name(view, about) && add_inputs(&view->inputs, cJSON_AddArrayToObject(about, "inputs")) &&
                add_inputs(&view->base_inputs, cJSON_AddArrayToObject(about, "baseInputs")) &&
                view_add_first_selection(view->invocation, cJSON_AddObjectToObject(about, "selection")) &&
                add_formats(view, cJSON_AddArrayToObject(about, "formats")) &&
                json_add_bool(about, "hasSpeedscope", view->speedscope.count > 0) && add_zone(about) &&
                json_add_time(about, "now", clock_now_ns(CLOCK_REALTIME));
        _cleanup_free_ char *text = built ? cJSON_PrintUnformatted(json) : NULL;
        return web_reply_with_text(200, JSON_TYPE, text);
}
