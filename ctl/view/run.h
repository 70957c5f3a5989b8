/* The command of one request, from its turn to the reply that tells how it went. */
#pragma once

#include "ctl/view/arguments.h"
#include "ctl/view/child.h"

#define JSON_TYPE "application/json"

typedef struct Run {
        const View *view;
        int socket_fd; /* the request's */
        int turn_fd;   /* the semaphore of which it has a turn, or -1 */
        ViewCommand command;
        Child child;
        Error error;
} Run;

#define RUN_INIT(of_view, request) \
        { .view = (of_view), .socket_fd = (request)->socket_fd, .turn_fd = -1, .child = CHILD_NONE }

/* Kills a child that still runs. */
void run_deinit(Run *run);

/* Starts the command once it is its turn. */
int run_start(Run *run, Question question, int output_fd);

/* Until `fd` is readable. Returns -ECANCELED if the client has left, and -ETIMEDOUT if the daemon hangs. */
int run_wait(Run *run, int fd);

/* Waits for the child. Returns 0 if it succeeded; else an error for run_reply_with_failure(). */
int run_finish(Run *run);

/* { command, warnings, error: { kind, message, hint } } */
WebReply run_reply_with_failure(const Run *run, int code);

/* All of a request for JSON: { command, warnings, result }, or a failure. */
WebReply run_for_json(const View *view, const char *const *opening, Question question,
                      const WebRequest *request);
