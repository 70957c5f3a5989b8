#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(Error *error, const char *format, ...) {
        Error formatted;
        va_list arguments;

        va_start(arguments, format);
        (void) vsnprintf(formatted.message, sizeof formatted.message, format, arguments);
        va_end(arguments);
        memcpy(error->message, formatted.message, strlen(formatted.message) + 1);
        error->has_offset = false;
}

const char *error_text(const Error *error, int code) {
        return error->message[0] ? error->message : strerror(abs(code));
}
