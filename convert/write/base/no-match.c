#include "convert/write/base/no-match.h"

#include <ctype.h>
#include <stdio.h>

#include "common/base/text.h"

#define MAX_SUGGESTIONS 5
#define MAX_SUGGESTED_BYTES 200
#define MAX_WORD_BYTES 100

/* The longest run of the glob that has no wildcard and no module. */
static void find_word(const char *glob, char word[static MAX_WORD_BYTES + 1]) {
        const char *function = strchr(glob, '!');

        word[0] = 0;
        for (const char *run = function && isalnum((unsigned char) function[1]) ? function + 1 : glob;
             *run;) {
                size_t length = strcspn(run, "*?[]\\!");
                if (length > strlen(word))
                        (void) snprintf(word, MAX_WORD_BYTES + 1, "%.*s", (int) MIN(length, MAX_WORD_BYTES),
                                        run);
                run += length + (run[length] != 0);
        }
}

/* Returns how many there are, listed or not. */
static size_t list_names_with(const Frames *frames, const char *word, Buffer *list) {
        size_t count = 0;

        for (uint32_t frame = 0; frame < interner_count(&frames->names); frame++) {
                const char *name = interner_get_text(&frames->names, frame);
                if (!strcasestr(name, word) || count++ >= MAX_SUGGESTIONS)
                        continue;
                buffer_append_text(list, count > 1 ? ", " : "");
                text_append_printable(list,
                                      (Bytes){ (const uint8_t *) name, strnlen(name, MAX_SUGGESTED_BYTES) });
        }
        return count;
}

int no_match_explain(const Frames *frames, const char *flag, const char *glob, Error *error) {
        _cleanup_(buffer_deinit) Buffer list = { 0 };
        char word[MAX_WORD_BYTES + 1];
        size_t count = 0;

        /* A slip of the finger leaves one half of the word as it should be. */
        find_word(glob, word);
        size_t length = strlen(word), least = MAX((length + 1) / 2, MIN(length, (size_t) 3));
        for (size_t size = length; size >= least && size > 0 && count == 0; size--) {
                char start[sizeof word];
                (void) snprintf(start, sizeof start, "%.*s", (int) size, word);
                count = list_names_with(frames, start, &list)
                                ?: list_names_with(frames, word + length - size, &list);
        }
        if (count > MAX_SUGGESTIONS)
                buffer_printf(&list, " and %zu more", count - MAX_SUGGESTIONS);
        if (!buffer_text(&list))
                return -ENOMEM;

        return error_set(error, -ENOMSG,
                         "--%s \"%.200s\" matches no frame of the selection. A glob must match a whole "
                         "function, or a whole MODULE!FUNCTION. %s%s.",
                         flag, glob,
                         count > 0 ? "The nearest: "
                                   : "`report -n 0` lists them all, and '*' stands for any text",
                         (const char *) list.data);
}
