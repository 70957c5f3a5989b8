/* Takes the place of the calls of libbpf that would reach the kernel, so that daemon/waits/ runs as it is,
 * and hears of the actors' waits. */

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "bpf/waits.h"
#include "tests/tools/replay/script.h"

#define MAX_ENDED_WAITS 1024

static struct {
        struct ended_wait wait;
        struct sample sample;
} ended[MAX_ENDED_WAITS];
static size_t ended_count;
static int map_fd = -1;

struct ring_buffer {
        ring_buffer_sample_fn take; /* NULL for a ring that stays empty */
        void *userdata;
        size_t next;
};

static struct wait_times times_of(const Actor *actor) {
        return (struct wait_times){ (uint64_t) actor->since_ns, (uint64_t) actor->woken_ns };
}

void scripted_waits_end(const Actor *actor) {
        uint64_t now_ns = (uint64_t) clock_now_ns(CLOCK_MONOTONIC);
        struct wait_times times = times_of(actor);

        if (ended_count == MAX_ENDED_WAITS)
                abort();
        times.woken_ns = times.woken_ns ?: now_ns;
        ended[ended_count].wait = (struct ended_wait){ .times = times,
                                                       .blocked_ns = times.woken_ns - times.since_ns,
                                                       .runnable_ns = now_ns - times.woken_ns };
        ended[ended_count++].sample =
                (struct sample){ .time_ns = now_ns, .pid = actor->pid, .tid = actor->pid };
}

struct ring_buffer *ring_buffer__new(int fd, ring_buffer_sample_fn take, void *userdata,
                                     const struct ring_buffer_opts *options) {
        struct ring_buffer *ring = malloc(sizeof *ring);

        if (ring)
                *ring = (struct ring_buffer){ fd == map_fd ? take : NULL, userdata, ended_count };
        return ring;
}

int ring_buffer__consume(struct ring_buffer *ring) {
        for (; ring->take && ring->next < ended_count; ring->next++)
                (void) ring->take(ring->userdata, &ended[ring->next], sizeof *ended);
        return 0;
}

void ring_buffer__free(struct ring_buffer *ring) {
        free(ring);
}

/* A task's address is its actor's index. */
int bpf_iter_create(int link_fd) {
        int fd = memfd_create("open-waits", MFD_CLOEXEC);

        for (size_t i = 0; i < script.actor_count; i++) {
                const Actor *actor = &script.actors[i];
                const struct open_wait wait = { .task = i,
                                                .since_ns = (uint64_t) actor->since_ns,
                                                .sample = { .pid = actor->pid, .tid = actor->pid } };
                if (actor->since_ns != 0 && write(fd, &wait, sizeof wait) < 0)
                        abort();
        }
        return lseek(fd, 0, SEEK_SET) < 0 ? -1 : fd;
}

int bpf_map_lookup_elem(int fd, const void *task, void *ret) {
        if (fd != map_fd)
                return -ENOENT;
        *(struct thread_state *) ret =
                (struct thread_state){ .times = times_of(&script.actors[*(const uint64_t *) task]) };
        return 0;
}

int bpf_map__fd(const struct bpf_map *map) {
        if (map_fd < 0)
                map_fd = eventfd(0, EFD_CLOEXEC);
        return map_fd;
}

struct bpf_link *bpf_program__attach_raw_tracepoint(const struct bpf_program *program, const char *name) {
        return (void *) &map_fd;
}

int bpf_link__destroy(struct bpf_link *link) {
        return 0;
}

int bpf_map__reuse_fd(struct bpf_map *map, int fd) {
        return 0;
}

int bpf_link__fd(const struct bpf_link *link) {
        return 0;
}

int bpf_object__load_skeleton(struct bpf_object_skeleton *skeleton) {
        return 0;
}

int bpf_object__attach_skeleton(struct bpf_object_skeleton *skeleton) {
        return 0;
}
