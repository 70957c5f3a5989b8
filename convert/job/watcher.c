#include "convert/job/watcher.h"

#include <poll.h>

#include "common/base/io.h"
#include "common/varlink/names.h"

#define LOOK_INTERVAL_MS 100
/* A reader that keeps up leaves the output full for much less. */
#define STALLED_AFTER_LOOKS 3

static void *watch(void *userdata) {
        static const char stalled[] = "{\"method\":\"" JOB_INTERFACE ".Stalled\",\"oneway\":true}";
        Watcher *watcher = userdata;
        struct pollfd hang_up = { .fd = watcher->socket_fd, .events = POLLRDHUP };

        for (unsigned full_looks = 0;
             poll(&hang_up, 1, full_looks < STALLED_AFTER_LOOKS ? LOOK_INTERVAL_MS : -1) <= 0;) {
                pthread_mutex_lock(&watcher->mutex);
                bool is_full =
                        watcher->output_fd >= 0 &&
                        poll(&(struct pollfd){ .fd = watcher->output_fd, .events = POLLOUT }, 1, 0) == 0;
                full_looks = is_full ? full_looks + 1 : 0;
                if (full_looks == STALLED_AFTER_LOOKS)
                        (void) write_all(watcher->socket_fd, stalled, sizeof stalled);
                pthread_mutex_unlock(&watcher->mutex);
        }
        _exit(EXIT_SUCCESS);
}

int watcher_start(Watcher *watcher, int socket_fd) {
        pthread_t thread;

        *watcher = (Watcher){ .mutex = PTHREAD_MUTEX_INITIALIZER, .socket_fd = socket_fd, .output_fd = -1 };
        return -(pthread_create(&thread, NULL, watch, watcher) ?: pthread_detach(thread));
}

void watcher_set_output(Watcher *watcher, int output_fd) {
        pthread_mutex_lock(&watcher->mutex);
        watcher->output_fd = output_fd;
        pthread_mutex_unlock(&watcher->mutex);
}
