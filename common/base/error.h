/* A sentence for the user, filled in by the layer that knows the cause and the remedy, and shown by the one
 * that knows where it goes: a terminal, the journal or a socket. Plain data. */
#pragma once

#include <inttypes.h>

#include "common/base/macro.h"

/* Room for a path and two sentences. */
#define ERROR_MESSAGE_BYTES 2048

/* Begins a last line with flags or a command, which tracectl completes: see ctl/cli/hints.h. */
#define HINT_LINE "\nTry: "

typedef struct Error {
        char message[ERROR_MESSAGE_BYTES];
        bool has_offset; /* the message is that of error_damage() */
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

/* For an input: "is damaged at byte OFFSET", and then the format. Gives -EBADMSG. */
#define error_damage(error, offset, format, ...)                                           \
        (error_format(error, "is damaged at byte %" PRIu64 format, offset, ##__VA_ARGS__), \
         (error)->has_offset = true, -EBADMSG)

/* The message, or the code's text where none was set (as for -ENOMEM). */
const char *error_text(const Error *error, int code);
