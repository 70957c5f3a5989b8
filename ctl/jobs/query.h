/* What the verbs that read share: run a method on the inputs, or in the daemon if there are none, and
 * print its result as JSON or as tables. */
#pragma once

#include "ctl/cli/verb.h"

/* With the heading, they fit a small terminal. */
#define DEFAULT_ROWS 20

/* `limit` is the most rows that a table should have, or 0 for all. */
typedef void (*PrintTables)(const cJSON *result, int64_t limit);

int query_run(Invocation *invocation, const char *method, PrintTables print_tables, Error *error);

/* Only the asking. `output_fd` is -1 unless the method writes. */
int query_ask(const Invocation *invocation, const char *method, int output_fd, Error *error,
              cJSON **ret_result);

/* Refuses inputs that can be read only once. */
int query_check_can_repeat(const Invocation *invocation, Error *error);
