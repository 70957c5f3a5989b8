/* All of tracectl: finds the verb, parses its flags, runs it and tells how it ended. */
#pragma once

/* Returns the exit code: 0 done, 1 failed, 2 usage. */
int command_line_run(int argc, char **argv);
