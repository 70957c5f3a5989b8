/* Makes the commands that tracectl advises fit the one that was typed: they get its socket, and where they
 * read a recording, its inputs, window and selection. What a hint names itself takes the place of the user's.
 *
 * Whoever writes a message, here or in the daemon, gives only what is new, in one of these forms:
 *
 *     … `tracectl VERB FLAGS` …       or with sudo
 *     …\nTry: tracectl VERB FLAGS
 *     …\nTry: FLAGS                   the same command again, but with those */
#pragma once

#include "common/base/buffer.h"
#include "ctl/cli/verb.h"

/* From now on, each logged message is completed for this invocation, which must outlive them; NULL ends that.
 */
void hints_follow(const Invocation *invocation);

/* `words` is "VERB FLAGS", quoted for a shell. */
void hints_append_command(Buffer *out, const char *words);

/* For a message that is not logged. */
void hints_append_message(Buffer *out, const char *message);

/* A line on standard output: "PURPOSE: tracectl VERB FLAGS …". It fails only for lack of memory in `words`.
 */
int hints_print(const char *purpose, Buffer *words);
