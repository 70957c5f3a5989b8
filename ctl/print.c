#include "ctl/print.h"

#include <stdio.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "ctl/times.h"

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
        if (!text)
                return -ENOMEM;

        /* cJSON leaves DEL and the C1 controls as they are, and terminals obey some. */
        for (const uint8_t *c = (const uint8_t *) text; *c; c++)
                if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0)
                        printf("\\u%04x", *++c);
                else if (*c == 0x7f)
                        printf("\\u%04x", *c);
                else
                        putchar_unlocked(*c);
        putchar_unlocked('\n');
        return 0;
}
