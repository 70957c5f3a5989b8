#include "relay/link.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "common/base/io.h"
#include "relay/protocol.h"

/* Each look at an app's signals takes some tens of microseconds. */
#define LOOKS_PER_TICK 16
/* With a full backlog, apps are made to send more slowly, but only for a daemon that takes this much in a
 * tick. */
#define MIN_TAKEN_BYTES (4 * MIB)
/* More than an app has left to send once it has been told to stop. */
#define MAX_DISCARDED_BYTES (256 * MIB)
/* A status file lists up to 65536 groups. */
#define MAX_STATUS_BYTES MIB

typedef struct Piece {
        struct Piece *next;
        size_t size;
        uint8_t data[RELAY_MESSAGE_BYTES];
} Piece;

/* One of a link's sockets. */
typedef struct Side {
        int fd;          /* or -1 */
        uint32_t events; /* that are watched */
} Side;

struct Link {
        Links *links;
        Link *next, **place;
        Side app, daemon;
        Piece *oldest, *newest;
        size_t discarded_bytes;
        size_t ticks_since_look;
        bool has_asked, has_sent_notice;
        bool was_waiting; /* at the last tick */
};

static int watch(Link *link, Side *side, uint32_t events) {
        if (side->fd < 0 || events == side->events)
                return 0;

        int operation = events == 0 ? EPOLL_CTL_DEL : side->events == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
        side->events = events;
        return epoll_ctl(link->links->epoll_fd, operation, side->fd,
                         &(struct epoll_event){ .events = events, .data.ptr = link });
}

static void close_side(Link *link, Side *side) {
        (void) watch(link, side, 0);
        closep(&side->fd);
}

static int add_piece(Link *link) {
        Piece *piece = malloc(sizeof *piece);
        if (!piece)
                return -ENOMEM;

        piece->next = NULL;
        piece->size = 1;
        piece->data[0] = 0;
        *(link->oldest ? &link->newest->next : &link->oldest) = piece;
        link->newest = piece;
        link->links->backlog_bytes += sizeof *piece;
        return 0;
}

static void drop_oldest_piece(Link *link) {
        free(TAKE_GENERIC(link->oldest, link->oldest->next));
        link->links->backlog_bytes -= sizeof(Piece);
}

/* The runtime ignores SIGPIPE, but a native library may change that at any time. */
static bool would_survive_close(int fd) {
        _cleanup_free_ char *status = NULL;
        struct ucred peer;
        char path[32];

        if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) < 0)
                return false;
        (void) snprintf(path, sizeof path, "/proc/%d/status", peer.pid);
        int r = read_text_file(AT_FDCWD, path, MAX_STATUS_BYTES, &status);
        if (r < 0)
                return r == -ENOENT || r == -ESRCH;

        const char *ignored = strstr(status, "\nSigIgn:");
        return ignored && strtoull(ignored + strlen("\nSigIgn:"), NULL, 16) >> (SIGPIPE - 1) & 1;
}

/* The app ends its session when it next fails to send. One that would die of that is read until it ends. */
static void part_from_daemon(Link *link) {
        close_side(link, &link->daemon);
        while (link->oldest)
                drop_oldest_piece(link);
        if (link->app.fd >= 0 && (!link->has_asked || would_survive_close(link->app.fd)))
                close_side(link, &link->app);
}

static int pass_request(Link *link) {
        _cleanup_(datagram_fds_close) DatagramFds fds = NO_DATAGRAM_FDS;
        uint8_t request[RELAY_MESSAGE_BYTES];

        ssize_t size = recv(link->daemon.fd, NULL, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN)
                return 0;
        if (size <= 0 || (size_t) size > sizeof request ||
            datagram_receive(link->daemon.fd, request, (size_t) size, &fds) < 0)
                return -ECONNRESET;

        /* An app that has hung up shows when it is read. */
        link->has_asked = true;
        if (datagram_send(link->app.fd, NULL, request, (size_t) size, NO_DATAGRAM_FDS) >= 0 && fds.first >= 0)
                (void) datagram_send(link->app.fd, NULL, "", 1, fds);
        return 0;
}

static bool is_held_back(const Link *link) {
        return link->oldest && link->links->backlog_bytes >= link->links->max_backlog_bytes;
}

static int read_app(Link *link) {
        if (link->app.fd < 0 || is_held_back(link))
                return 0;

        uint8_t data[RELAY_MESSAGE_BYTES - 1];
        ssize_t count = recv(link->app.fd, data, sizeof data, MSG_DONTWAIT);
        if (count < 0 && errno == EAGAIN)
                return 0;
        if (count <= 0 || link->discarded_bytes > MAX_DISCARDED_BYTES) {
                close_side(link, &link->app);
                return link->daemon.fd < 0 ? 0 : add_piece(link);
        }
        if (link->daemon.fd < 0) {
                link->discarded_bytes += (size_t) count;
                return 0;
        }

        bool fits = link->oldest && link->newest->size + (size_t) count <= RELAY_MESSAGE_BYTES;
        if (!fits && add_piece(link) < 0)
                return -ENOMEM;
        memcpy(link->newest->data + link->newest->size, data, (size_t) count);
        link->newest->size += (size_t) count;
        return 0;
}

static int send_backlog(Link *link) {
        for (; link->oldest; drop_oldest_piece(link)) {
                int r = datagram_send(link->daemon.fd, NULL, link->oldest->data, link->oldest->size,
                                      NO_DATAGRAM_FDS);
                if (r < 0)
                        return r == -EAGAIN ? 0 : r;
                link->links->taken_bytes += link->oldest->size;
        }
        return 0;
}

static void link_free(Link *link) {
        close_side(link, &link->app);
        part_from_daemon(link);
        link->links->count--;
        *link->place = link->next;
        if (link->next)
                link->next->place = link->place;
        free(link);
}

void link_serve(Link *link) {
        if ((link->daemon.fd >= 0 && pass_request(link) < 0) || read_app(link) < 0 || send_backlog(link) < 0)
                part_from_daemon(link);
        if ((link->app.fd < 0 && !link->oldest) ||
            watch(link, &link->app, is_held_back(link) ? 0 : EPOLLIN) < 0 ||
            watch(link, &link->daemon, link->oldest ? EPOLLIN | EPOLLOUT : EPOLLIN) < 0)
                link_free(link);
}

void links_add(Links *links, DatagramFds fds) {
        Link *link = malloc(sizeof *link);
        if (!link) {
                datagram_fds_close(&fds);
                return;
        }

        *link = (Link){ .links = links,
                        .next = links->first,
                        .place = &links->first,
                        .app.fd = fds.first,
                        .daemon.fd = fds.second };
        if (link->next)
                link->next->place = &link->next;
        links->first = link;
        links->count++;
        link_serve(link);
}

static void look_at_signals(Link *link) {
        if (!link->has_asked || link->has_sent_notice || link->app.fd < 0 || link->daemon.fd < 0 ||
            link->ticks_since_look++ < link->links->count / LOOKS_PER_TICK)
                return;

        link->ticks_since_look = 0;
        if (!would_survive_close(link->app.fd))
                link->has_sent_notice =
                        datagram_send(link->daemon.fd, NULL, &(uint8_t){ RELAY_SIGPIPE_NOTICE }, 1,
                                      NO_DATAGRAM_FDS) >= 0;
}

void links_tick(Links *links) {
        bool is_daemon_slow = TAKE_GENERIC(links->taken_bytes, 0) < MIN_TAKEN_BYTES;

        for (Link *next = links->first, *link; (link = next);) {
                next = link->next;
                look_at_signals(link);
                /* A runtime serves no other tool while it waits for a request. */
                bool is_waiting = link->app.fd >= 0 && (!link->has_asked || is_held_back(link));
                if (TAKE_GENERIC(link->was_waiting, is_waiting) && is_waiting &&
                    (is_daemon_slow || !link->has_asked))
                        part_from_daemon(link);
                if (is_waiting || link->oldest)
                        link_serve(link);
        }
        if (links->backlog_bytes == 0)
                (void) malloc_trim(0);
}
