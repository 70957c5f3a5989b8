/* Blocking Varlink calls, one at a time. */
#pragma once

#include <sys/un.h>

#include "common/varlink/channel.h"

/* A report of every function of a busy host fits. */
#define VARLINK_MAX_REPLY_BYTES (64 * MIB)

/* Returns -ENAMETOOLONG for a path that no socket can have. */
int varlink_socket_address(const char *path, struct sockaddr_un *ret);

/* Leaves the channel safe to deinit, whatever the result. */
int varlink_connect(const char *path, VarlinkChannel *channel);

/* Sends the call, with `fd` as descriptor 0 unless it is negative; `parameters` may be NULL. An error reply
 * is a success here: see varlink_reply_error(). */
int varlink_call(VarlinkChannel *channel, const char *method, const cJSON *parameters, int fd,
                 VarlinkMessage *ret_reply);

/* The error's full name, or NULL if the call succeeded. */
const char *varlink_reply_error(const VarlinkMessage *reply);
