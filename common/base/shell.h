/* Words of a command that is shown for the user to run. */
#pragma once

#include "common/base/buffer.h"

/* A space, and the word, quoted so that a shell takes it as it is and a terminal only shows it. */
void shell_append_word(Buffer *command, const char *word);

/* The same for a glob that matches that name alone. */
void shell_append_exact_glob(Buffer *command, const char *name);
