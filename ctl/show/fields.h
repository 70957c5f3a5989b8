/* The labelled lines of `status` and of a report's quality. They are gathered first, so that whoever has only
 * one screen can count them. A terminal gets them wrapped; a pipe gets each on one line. Zeroed, it is empty.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/json.h"

#define SCREEN_COLUMNS 80
#define SCREEN_ROWS 24

typedef struct Fields {
        Buffer text;
        size_t rows; /* that they take on such a screen */
        cJSON *list; /* borrowed; if set, it gets each field too, as its label and its text */
} Fields;

void fields_deinit(Fields *fields);

/* An empty label goes on with the field before. The value may hold any bytes. */
void fields_add(Fields *fields, const char *label, const char *format, ...) _printf_(3, 4);

/* `words` are those of hints_append_command(). A command is never wrapped, so that it can be copied. */
void fields_add_command(Fields *fields, const char *label, const char *prefix, const char *words);

int fields_print(Fields *fields);
