/* Words that must be one of a few, and what a mistyped one may have meant. A name that is NULL is no choice.
 */
#pragma once

#include "common/base/error.h"

/* The name that is a slip or two away from the word, or that the word begins; else NULL. */
const char *choices_nearest(const char *word, const char *const *names, size_t count);

/* If there is one, the error's message goes on to ask whether it was meant. */
void choices_suggest(const char *word, const char *const *names, size_t count, Error *error);

/* Returns the word's index. Else it gives -EINVAL, and says that it is not `noun`, such as "a format". */
int choices_find(const char *word, const char *const *names, size_t count, const char *noun, Error *error);
