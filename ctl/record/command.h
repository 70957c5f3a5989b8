/* The command that `record` runs. It is forked first and held back, so that it is recorded from its exec on.
 */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "common/base/error.h"

typedef struct Command {
        char **argv;
        pid_t pid;
        int fd; /* a byte on it releases the child, which answers with errno if it can't exec */
} Command;

#define COMMAND_NONE ((Command){ .fd = -1 })

/* From now on, the signals that would end this process are only passed on to the command, so that the profile
 * is written and the temporary folder removed. Gives the earlier mask. */
void command_block_signals(sigset_t *ret_before);

/* With `stdout_is_taken`, what the command prints goes to standard error. */
int command_fork(char **argv, const sigset_t *signal_mask, bool stdout_is_taken, Error *error, Command *ret);

/* Releases it, waits for its end and gives its wait status. */
int command_run(Command *command, Error *error, int *ret_status);

/* Ends a child that was never released. */
void command_deinit(Command *command);
