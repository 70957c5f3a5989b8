/* tracectl's flags: one table gives their parsing, their help, and the parameters that they become. */
#pragma once

#include "ctl/cli/verb.h"

/* Parses argv[1] onward, and leaves what is not a flag as the invocation's operands. */
int flags_parse(int argc, char **argv, unsigned groups, bool stop_at_operand, Invocation *invocation,
                Error *error);

void flags_print_help(unsigned groups);

/* The flag that gives a parameter of a method, without its dashes; the parameter itself if there is none. */
const char *flag_of_parameter(const char *parameter);
