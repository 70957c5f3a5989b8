/* Users' text for SVG and HTML. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* As a terminal is shown it: bad bytes and hidden characters are \xNN, and so are those that XML forbids. So
 * it is one line of UTF-8. Text that has been through this stays as it is. */
void markup_append_visible(Buffer *out, Bytes text);

/* The same, escaped for the content of an element or for an attribute in double quotes. */
void markup_append(Buffer *out, Bytes text);
