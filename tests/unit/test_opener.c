/* The opener's loop in a child, asked about this process and sockets of its own. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/paths.h"
#include "opener/datagram.h"
#include "opener/request.h"
#include "opener/serve.h"
#include "tests/unit/unit.h"

#define SOCKET_NAME DOTNET_SOCKET_PREFIX "1-2-socket"
#define HANG_MS 60000

static int opener_fd;
static pid_t opener_pid;
static char folder[] = "/tmp/nettraced-opener-XXXXXX";

static int start_opener(void **state) {
        int pair[2];
        if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) < 0 || (opener_pid = fork()) < 0)
                return -1;
        if (opener_pid == 0) {
                close(pair[0]);
                _exit(opener_serve(pair[1]) != 0);
        }
        close(pair[1]);
        opener_fd = pair[0];
        return mkdtemp(folder) && chdir(folder) == 0 ? 0 : -1;
}

static int stop_opener(void **state) {
        int status;
        remove_folder_tree(folder);
        close(opener_fd);
        return waitpid(opener_pid, &status, 0) == opener_pid && status == 0 ? 0 : -1;
}

/* 0 for a descriptor. */
static int ask_with_size(const OpenerRequest *request, size_t size) {
        _cleanup_(datagram_fds_close) DatagramFds fds = NO_DATAGRAM_FDS;
        int pair[2];
        int32_t result;

        assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
        _cleanup_close_ int ours = pair[0], theirs = pair[1];
        assert_int_equal(
                datagram_send(opener_fd, NULL, request, size, (DatagramFds){ .first = theirs, .second = -1 }),
                0);
        assert_int_equal(poll(&(struct pollfd){ .fd = ours, .events = POLLIN }, 1, HANG_MS), 1);
        assert_int_equal(datagram_receive(ours, &result, sizeof result, &fds), 0);
        assert_true((result == 0) == (fds.first >= 0));
        return result;
}

static int ask(OpenerRequest request) {
        return ask_with_size(&request, sizeof request);
}

static int ask_for_socket(pid_t pid, const char *prefix, const char *name) {
        OpenerRequest request = { .kind = OPEN_DOTNET_SOCKET, .pid = pid, .tid = pid };
        (void) snprintf(request.address.sun_path, sizeof request.address.sun_path, "%s%s", prefix, name);
        return ask(request);
}

static int listen_at(const char *name) {
        struct sockaddr_un address = { AF_UNIX };
        int fd = socket(AF_UNIX, SOCK_STREAM, 0);

        (void) snprintf(address.sun_path, sizeof address.sun_path, "%s", name);
        (void) unlink(name);
        assert_int_equal(bind(fd, (struct sockaddr *) &address, sizeof address), 0);
        assert_int_equal(listen(fd, SOMAXCONN), 0);
        return fd;
}

static void socket_is_connected_only_if_the_target_listens(void **state) {
        _cleanup_close_ int fd = listen_at(SOCKET_NAME);

        assert_int_equal(ask_for_socket(getpid(), folder, "/" SOCKET_NAME), 0);
        assert_int_equal(ask_for_socket(getpid(), "", SOCKET_NAME), 0);
        assert_int_equal(ask_for_socket(opener_pid, folder, "/" SOCKET_NAME), -EXDEV);
        assert_int_equal(ask_for_socket(getpid(), "missing/", SOCKET_NAME), -ENOENT);
}

static void socket_of_another_name_is_refused_even_behind_a_link(void **state) {
        _cleanup_close_ int fd = listen_at("other");

        assert_int_equal(symlink("other", DOTNET_SOCKET_PREFIX "link"), 0);
        assert_int_equal(ask_for_socket(getpid(), "", "other"), -EPROTO);
        assert_int_equal(ask_for_socket(getpid(), "", DOTNET_SOCKET_PREFIX "link"), -ECONNREFUSED);
        assert_int_equal(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0), 0);
}

static void link_does_not_lead_out_of_the_targets_folder(void **state) {
        _cleanup_close_ int fd = listen_at(SOCKET_NAME);

        assert_int_equal(symlink(folder, "way"), 0);
        assert_int_equal(access("way/" SOCKET_NAME, F_OK), 0);
        assert_int_equal(ask_for_socket(getpid(), "way/", SOCKET_NAME), -ENOENT);
}

static void perf_events_of_other_kinds_are_refused(void **state) {
        const OpenerRequest plain = { .kind = OPEN_PERF_EVENT,
                                      .tid = getpid(),
                                      .cpu = -1,
                                      .attributes = { PERF_TYPE_SOFTWARE, sizeof(struct perf_event_attr),
                                                      PERF_COUNT_SW_DUMMY, .disabled = true } };
        OpenerRequest others[] = { plain, plain, plain, plain, plain, plain };

        others[0].attributes.type = PERF_TYPE_BREAKPOINT;
        others[1].attributes.config = PERF_COUNT_SW_PAGE_FAULTS;
        others[2].attributes.sample_type = PERF_SAMPLE_PHYS_ADDR;
        others[3].attributes.pinned = true;
        others[4].attributes.size++;
        others[5].tid = 0;
        assert_int_not_equal(ask(plain), -EPROTO);
        FOREACH_ARRAY(other, others, ELEMENTSOF(others))
                assert_int_equal(ask(*other), -EPROTO);
}

static void malformed_requests_are_refused(void **state) {
        OpenerRequest endless = {
                .kind = OPEN_DOTNET_SOCKET, .pid = getpid(), .tid = getpid(), .address.sun_path = SOCKET_NAME
        };
        const OpenerRequest two[2] = { endless };

        memset(endless.address.sun_path + strlen(SOCKET_NAME), 'x',
               sizeof endless.address.sun_path - strlen(SOCKET_NAME));
        assert_int_equal(datagram_send(opener_fd, NULL, two, sizeof *two, NO_DATAGRAM_FDS), 0);
        assert_int_equal(ask_with_size(two, sizeof *two - 1), -EPROTO);
        assert_int_equal(ask_with_size(two, sizeof two), -EPROTO);
        assert_int_equal(ask(endless), -EPROTO);
        assert_int_equal(ask((OpenerRequest){ .kind = UINT32_MAX }), -EPROTO);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(socket_is_connected_only_if_the_target_listens),
                cmocka_unit_test(socket_of_another_name_is_refused_even_behind_a_link),
                cmocka_unit_test(link_does_not_lead_out_of_the_targets_folder),
                cmocka_unit_test(perf_events_of_other_kinds_are_refused),
                cmocka_unit_test(malformed_requests_are_refused),
        };
        return cmocka_run_group_tests(tests, start_opener, stop_opener);
}
