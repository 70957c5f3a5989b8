#include "daemon/control/listener.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "common/base/paths.h"
#include "common/varlink/client.h"

static int adopt_passed_socket(int count, Error *error, Listener *listener) {
        if (count != 1 || sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, true, NULL, 0) <= 0)
                return error_set(error, -EINVAL,
                                 "systemd passed something other than one listening Unix socket. Give the "
                                 "socket unit one ListenStream= path.");

        listener->fd = SD_LISTEN_FDS_START;
        return fcntl(listener->fd, F_SETFL, O_NONBLOCK) < 0 ? negative_errno() : 0;
}

/* Only a socket that nothing listens on is ever removed. */
static int remove_stale_socket(const char *path, Error *error) {
        struct stat status;
        if (lstat(path, &status) < 0)
                return 0;
        if (!S_ISSOCK(status.st_mode))
                return error_set(error, -EEXIST,
                                 "%s is there, and is not a socket. Choose another path with --socket.",
                                 path);

        _cleanup_(varlink_channel_deinit) VarlinkChannel probe;
        int r = varlink_connect(path, &probe);
        if (r >= 0)
                return error_set(error, -EADDRINUSE,
                                 "another nettraced listens on %s. Stop that one, or choose another path "
                                 "with --socket.",
                                 path);
        if (r == -ECONNREFUSED)
                (void) unlink(path);
        return 0;
}

static int listen_on(const char *path, Listener *listener) {
        struct sockaddr_un address;
        int r = varlink_socket_address(path, &address);
        if (r < 0)
                return r;
        r = make_parent_folders(path);
        if (r < 0)
                return r;

        listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (listener->fd < 0)
                return negative_errno();

        /* Anyone may connect: rights are checked for each call, so that a refusal can say why. */
        mode_t umask_before = umask(0111);
        r = bind(listener->fd, (const struct sockaddr *) &address, sizeof address) < 0 ? negative_errno() : 0;
        umask(umask_before);
        if (r < 0)
                return r;

        listener->own_path = strdup(path);
        if (!listener->own_path)
                return -ENOMEM;
        return listen(listener->fd, SOMAXCONN) < 0 ? negative_errno() : 0;
}

int listener_open(const char *path, Error *error, Listener *listener) {
        *listener = (Listener){ .fd = -1 };

        int passed = sd_listen_fds(true);
        if (passed > 0)
                return adopt_passed_socket(passed, error, listener);

        int r = remove_stale_socket(path, error);
        if (r < 0)
                return r;
        r = listen_on(path, listener);
        if (r < 0)
                return error_set(error, r, "cannot listen on %s: %m. %s with --socket.", path,
                                 r == -ENAMETOOLONG ? "Choose a path of under 108 bytes"
                                                    : "Run as root, or choose another path");
        return r;
}

void listener_close(Listener *listener) {
        if (listener->own_path)
                (void) unlink(listener->own_path);
        free(TAKE_PTR(listener->own_path));
        closep(&listener->fd);
}
