/* The numbers in the record of a perf tracepoint. Its one field is a text of `NAME=VALUE` or `NAME: VALUE`.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* Gives NaN if there is no such field, or it is no number. */
double perf_details_read_number(Bytes payload, const char *field);

/* Appends the names of those that are numbers, for a message. */
void perf_details_describe_fields(Bytes payload, Buffer *text);
