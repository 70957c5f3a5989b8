/* A thread beside a job for the daemon. It ends the process when the daemon hangs up, and tells the daemon
 * when the client does not read its output, so that another export can have the turn. */
#pragma once

#include <pthread.h>

/* It must last as long as the process. */
typedef struct Watcher {
        pthread_mutex_t mutex; /* held by whoever uses the socket, or changes `output_fd` */
        int socket_fd;
        int output_fd; /* or -1 */
} Watcher;

int watcher_start(Watcher *watcher, int socket_fd);
void watcher_set_output(Watcher *watcher, int output_fd);
