#include "convert/stream/warnings.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/cursor.h"
#include "common/base/error.h"

/* Nobody reads more; the rest are counted. */
#define MAX_WARNINGS 50

void warnings_deinit(Warnings *warnings) {
        buffer_deinit(&warnings->texts);
}

void warnings_add(Warnings *warnings, const char *format, ...) {
        char text[ERROR_MESSAGE_BYTES];
        va_list arguments;

        if (++warnings->count > MAX_WARNINGS)
                return;
        va_start(arguments, format);
        (void) vsnprintf(text, sizeof text, format, arguments);
        va_end(arguments);
        buffer_append(&warnings->texts, text, strlen(text) + 1);
}

bool warnings_to_json(const Warnings *warnings, cJSON *object) {
        cJSON *array = cJSON_AddArrayToObject(object, "warnings");
        Cursor texts = cursor_make(warnings->texts.data, warnings->texts.size, 0);
        bool ok = array && !warnings->texts.failed;

        while (ok && cursor_remaining(&texts) > 0)
                ok = json_add_text(array, NULL, cursor_string(&texts));
        if (ok && warnings->count > MAX_WARNINGS) {
                char rest[64];
                (void) snprintf(rest, sizeof rest, "there are %zu more warnings.",
                                warnings->count - MAX_WARNINGS);
                ok = json_add_text(array, NULL, rest);
        }
        return ok;
}

void warnings_add_about(Warnings *warnings, const char *subject, const Warnings *others) {
        for (Cursor texts = cursor_make(others->texts.data, others->texts.size, 0);
             cursor_remaining(&texts) > 0;)
                warnings_add(warnings, "%s %s.", subject, cursor_string(&texts));
}
