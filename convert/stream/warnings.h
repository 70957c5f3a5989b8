/* Sentences for the user about a job that goes on. A zeroed list is empty. Times in them are RFC 3339, like
 * those in errors, since the job may not run in the user's time zone. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "common/base/json.h"

typedef struct Warnings {
        Buffer texts; /* each ends in a NUL */
        size_t count;
} Warnings;

void warnings_deinit(Warnings *warnings);
void warnings_add(Warnings *warnings, const char *format, ...) _printf_(2, 3);

/* Adds each of `others` as a sentence that opens with the subject. */
void warnings_add_about(Warnings *warnings, const char *subject, const Warnings *others);

/* Adds the member "warnings". Returns false if memory ran out, now or earlier. */
bool warnings_to_json(const Warnings *warnings, cJSON *object);
