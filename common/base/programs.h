/* Finds the project's other programs: beside the running one in a build tree, else where they install. */
#pragma once

#include "common/base/error.h"

/* The caller frees the path. */
int find_program(const char *name, Error *error, char **ret_path);

/* Where a helper finds its socket. */
#define HELPER_SOCKET_FD 3

/* Starts one as a child, and returns a SOCK_SEQPACKET socket to it. It has a process group of its own, so it
 * outlasts a Ctrl-C or Ctrl-Z. */
int start_helper(const char *name, Error *error, pid_t *ret_pid);

/* For a child: memory that runs out must cost its work, and not the recording or the host's own. It is safe
 * after a fork. */
void volunteer_for_oom(void);

/* The folder that `tracectl view` serves. */
int find_view_page(Error *error, char **ret_path);
