#include "common/base/choices.h"

#include <ctype.h>
#include <strings.h>

#include "common/base/buffer.h"

/* No name is longer, so a longer word is no slip. */
#define MAX_LETTERS 32
/* More slips would make any word of any other. */
#define LETTERS_PER_SLIP 3
#define MAX_SLIPS 2

static bool is_same_letter(char a, char b) {
        return tolower((unsigned char) a) == tolower((unsigned char) b);
}

/* The letters that must be added, dropped, changed or swapped with the next. */
static size_t count_slips(const char *word, const char *name) {
        size_t rows = strlen(word), columns = strlen(name), slips[MAX_LETTERS + 1][MAX_LETTERS + 1] = { 0 };
        if (rows > MAX_LETTERS || columns > MAX_LETTERS)
                return SIZE_MAX;

        for (size_t i = 0; i <= rows; i++)
                for (size_t j = 0; j <= columns; j++) {
                        size_t least = i + j;
                        if (i > 0 && j > 0) {
                                least = slips[i - 1][j - 1] + !is_same_letter(word[i - 1], name[j - 1]);
                                least = MIN(least, MIN(slips[i - 1][j], slips[i][j - 1]) + 1);
                        }
                        if (i > 1 && j > 1 && is_same_letter(word[i - 1], name[j - 2]) &&
                            is_same_letter(word[i - 2], name[j - 1]))
                                least = MIN(least, slips[i - 2][j - 2] + 1);
                        slips[i][j] = least;
                }
        return slips[rows][columns];
}

const char *choices_nearest(const char *word, const char *const *names, size_t count) {
        size_t length = strlen(word), allowed = MIN(length / LETTERS_PER_SLIP, (size_t) MAX_SLIPS);
        size_t least = SIZE_MAX;
        const char *nearest = NULL;

        FOREACH_ARRAY(name, names, count) {
                size_t slips = *name ? count_slips(word, *name) : SIZE_MAX;
                if (slips < least &&
                    (slips <= allowed || (length > 1 && strncasecmp(word, *name, length) == 0))) {
                        least = slips;
                        nearest = *name;
                }
        }
        return nearest;
}

void choices_suggest(const char *word, const char *const *names, size_t count, Error *error) {
        const char *nearest = choices_nearest(word, names, count);
        if (nearest)
                error_format(error, "%s Did you mean %s?", error->message, nearest);
}

int choices_find(const char *word, const char *const *names, size_t count, const char *noun, Error *error) {
        _cleanup_(buffer_deinit) Buffer advice = { 0 };
        size_t total = 0, listed = 0;

        for (size_t index = 0; index < count; index++) {
                if (names[index] && streq(word, names[index]))
                        return (int) index;
                total += names[index] != NULL;
        }

        error_format(error, "\"%.100s\" is not %s.", word, noun);
        choices_suggest(word, names, count, error);
        FOREACH_ARRAY(name, names, count)
                if (*name) {
                        listed++;
                        buffer_printf(&advice, "%s%s",
                                      listed == 1      ? " Use "
                                      : listed < total ? ", "
                                                       : " or ",
                                      *name);
                }
        return error_set(error, -EINVAL, "%s%s.", error->message, buffer_text(&advice) ?: "");
}
