#include "common/base/shell.h"

#include <ctype.h>

#include "common/base/text.h"

#define PLAIN_IN_A_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/@:+,"

/* A backtick would end a command that is quoted in a sentence. */
static bool needs_escapes(const char *word) {
        _cleanup_(buffer_deinit) Buffer printable = { 0 };

        text_append_printable(&printable, bytes_of_text(word));
        return printable.size != strlen(word) || strchr(word, '`');
}

void shell_append_word(Buffer *command, const char *word) {
        if (*word && !word[strspn(word, PLAIN_IN_A_SHELL)]) {
                buffer_printf(command, " %s", word);
                return;
        }
        if (!needs_escapes(word)) {
                buffer_append_text(command, " '");
                for (; *word; word++)
                        if (*word == '\'')
                                buffer_append_text(command, "'\"'\"'");
                        else
                                buffer_append_u8(command, (uint8_t) *word);
                buffer_append_u8(command, '\'');
                return;
        }

        buffer_append_text(command, " $'");
        for (const uint8_t *byte = (const uint8_t *) word; *byte; byte++)
                if (isascii(*byte) && isprint(*byte) && !strchr("'`\\", *byte))
                        buffer_append_u8(command, *byte);
                else
                        buffer_printf(command, "\\%03o", *byte);
        buffer_append_u8(command, '\'');
}

void shell_append_exact_glob(Buffer *command, const char *name) {
        _cleanup_(buffer_deinit) Buffer glob = { 0 };

        for (; *name; name++)
                buffer_printf(&glob, "%s%c", strchr("*?[\\", *name) ? "\\" : "", *name);
        shell_append_word(command, buffer_text(&glob) ?: "");
        command->failed |= glob.failed;
}
