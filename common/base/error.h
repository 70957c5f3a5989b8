/* A sentence for the user, filled in by the layer that knows the cause and the remedy, and shown by the one
 * that knows where it goes: a terminal, the journal or a socket. Plain data. */
#pragma once

#include "common/base/macro.h"

/* Room for a path and two sentences. */
#define ERROR_MESSAGE_BYTES 2048

typedef struct Error {
        char message[ERROR_MESSAGE_BYTES];
} Error;

void error_format(Error *error, const char *format, ...) _printf_(2, 3);

/* Sets the message and gives the code as a negative errno: `return error_set(error, -ENOENT, "…")`.
 * %m stands for the code's text. The arguments may include the earlier message. */
#define error_set(error, code, ...)                 \
        ({                                          \
                int code_ = (code);                 \
                code_ = code_ > 0 ? -code_ : code_; \
                errno = -code_;                     \
                error_format(error, __VA_ARGS__);   \
                code_ < 0 ? code_ : -EIO;           \
        })

/* The message, or the code's text where none was set (as for -ENOMEM). */
const char *error_text(const Error *error, int code);
