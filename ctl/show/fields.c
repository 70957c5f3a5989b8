#include "ctl/show/fields.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/text.h"
#include "ctl/cli/hints.h"

#define LABEL_COLUMNS 10
#define VALUE_COLUMN (LABEL_COLUMNS + 2)

void fields_deinit(Fields *fields) {
        buffer_deinit(&fields->text);
}

static bool add_to_list(cJSON *list, const char *label, const char *value) {
        cJSON *field = cJSON_CreateObject();
        return json_add(list, NULL, field) && json_add_text(field, "label", label) &&
               json_add_text(field, "text", value);
}

static void add_value(Fields *fields, const char *label, const char *value, const char *breaks) {
        bool wraps = isatty(STDOUT_FILENO);
        size_t column = VALUE_COLUMN;

        fields->text.failed |= fields->list && !add_to_list(fields->list, label, value);
        buffer_printf(&fields->text, "%*s%s", LABEL_COLUMNS, label, *label ? ": " : "  ");
        for (const char *word = value; *word;) {
                size_t gap = strspn(word, breaks), length = strcspn(word + gap, breaks);

                if (word > value && column + gap + length > SCREEN_COLUMNS) {
                        if (wraps)
                                buffer_printf(&fields->text, "\n%*s", VALUE_COLUMN, "");
                        fields->rows += (column - 1) / SCREEN_COLUMNS + 1;
                        column = VALUE_COLUMN + length;
                        word += wraps ? TAKE_GENERIC(gap, 0) : 0;
                } else
                        column += gap + length;
                buffer_append(&fields->text, word, gap + length);
                word += gap + length;
        }
        fields->rows += (column - 1) / SCREEN_COLUMNS + 1;
        buffer_append_u8(&fields->text, '\n');
}

void fields_add(Fields *fields, const char *label, const char *format, ...) {
        _cleanup_(buffer_deinit) Buffer printable = { 0 };
        _cleanup_free_ char *value = NULL;
        va_list arguments;

        va_start(arguments, format);
        if (vasprintf(&value, format, arguments) < 0)
                value = NULL;
        va_end(arguments);

        text_append_printable(&printable, bytes_of_text(value ?: ""));
        add_value(fields, label, buffer_text(&printable) ?: "", " ");
        fields->text.failed |= !value || printable.failed;
}

void fields_add_command(Fields *fields, const char *label, const char *prefix, const char *words) {
        _cleanup_(buffer_deinit) Buffer command = { 0 };

        buffer_append_text(&command, prefix);
        hints_append_command(&command, words);
        add_value(fields, label, buffer_text(&command) ?: "", "");
        fields->text.failed |= command.failed;
}

int fields_print(Fields *fields) {
        if (!buffer_text(&fields->text))
                return -ENOMEM;
        (void) fputs((const char *) fields->text.data, stdout);
        return 0;
}
