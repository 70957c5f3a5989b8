#include "ctl/cli/print.h"

#include <stdio.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "ctl/cli/times.h"

void print_message(int priority, const char *message) {
        _cleanup_(buffer_deinit) Buffer local = { 0 };
        append_with_local_times(&local, message);
        log_message(priority, "%s", buffer_text(&local) ? (const char *) local.data : message);
}

void print_label(const char *label) {
        printf("%10s: ", label);
}

void print_text(const char *text) {
        _cleanup_(buffer_deinit) Buffer printable = { 0 };
        text_append_printable(&printable, bytes_of_text(text ? text : ""));
        printf("%s", buffer_text(&printable) ? (const char *) printable.data : "?");
}

int print_json(const cJSON *json) {
        _cleanup_free_ char *text = cJSON_PrintUnformatted(json);
        _cleanup_(buffer_deinit) Buffer line = { 0 };
        if (!text)
                return -ENOMEM;

        text_append_json_line(&line, bytes_of_text(text));
        if (line.failed)
                return -ENOMEM;
        (void) fwrite(line.data, 1, line.size, stdout);
        return 0;
}
