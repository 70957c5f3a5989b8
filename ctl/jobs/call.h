/* Calls a method of io.nettraced.Recorder, in the daemon or on files in this process: the parameters and the
 * result are the same. The reply's warnings are shown, and an error reply becomes an error. */
#pragma once

#include "common/varlink/channel.h"
#include "convert/read/sources/sources.h"
#include "ctl/cli/verb.h"

/* `fd` goes with the call unless it is negative. The caller frees the result. */
int call_daemon(const char *socket_path, const char *method, const cJSON *parameters, int fd, Error *error,
                cJSON **ret_result);

/* The reply as it came, an error reply too. Nothing is shown. */
int call_daemon_raw(const char *socket_path, const char *method, const cJSON *parameters, int fd,
                    Error *error, VarlinkMessage *ret_reply);

/* The same, for what is not worth a long wait or a message. */
int call_daemon_within(const char *socket_path, const char *method, const cJSON *parameters, time_t timeout_s,
                       VarlinkMessage *ret_reply);

/* Only connects. Returns why that failed, such as -EACCES. */
int call_check_daemon(const char *socket_path, Error *error);

/* Shows the warnings of such a reply, and takes its result out. No samples is -ENOMSG. */
int call_unpack_reply(cJSON *reply, Error *error, cJSON **ret_result);

/* Refuses bad flags for Export or Report, before anything is opened or started. */
int call_check_job(const Invocation *invocation, const char *method, Error *error);

/* Export or Report: on `sources`, or in the daemon if that is NULL. */
int call_job(const Invocation *invocation, const char *method, Sources *sources, int output_fd, Error *error,
             cJSON **ret_result);
