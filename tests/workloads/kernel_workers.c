/* Keeps a worker busy that belongs to this process but never leaves the kernel: io_uring's ("io"), its
 * polling thread ("poll") or vhost's ("vhost"). The time that is asked for is that of the whole process. */

#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/vhost.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define CHECK(condition)                    \
        do {                                \
                if (!(condition)) {         \
                        perror(#condition); \
                        abort();            \
                }                           \
        } while (0)

typedef struct Ring {
        int fd;
        struct io_uring_params parameters;
        char *queues;
} Ring;

static unsigned *field(const Ring *ring, unsigned offset) {
        return (void *) (ring->queues + offset);
}

/* Its one entry reads random bytes, and is submitted again and again. */
static Ring open_ring(bool polled) {
        static char bytes[1 << 20];
        Ring ring = { .parameters.flags = polled ? IORING_SETUP_SQPOLL : 0 };

        ring.fd = (int) syscall(SYS_io_uring_setup, 1, &ring.parameters);
        CHECK(ring.fd >= 0);
        ring.queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQ_RING);
        struct io_uring_sqe *entry =
                mmap(NULL, sizeof *entry, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQES);
        CHECK(ring.queues != MAP_FAILED && entry != MAP_FAILED);
        *entry = (struct io_uring_sqe){ .opcode = IORING_OP_READ,
                                        .flags = polled ? 0 : IOSQE_ASYNC,
                                        .fd = open("/dev/urandom", O_RDONLY),
                                        .addr = (uintptr_t) bytes,
                                        .len = sizeof bytes };
        return ring;
}

static void submit(const Ring *ring) {
        __atomic_fetch_add(field(ring, ring->parameters.sq_off.tail), 1, __ATOMIC_SEQ_CST);
        CHECK(syscall(SYS_io_uring_enter, ring->fd, 1, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_SQ_WAKEUP,
                      NULL, 0) >= 0);
        *field(ring, ring->parameters.cq_off.head) = *field(ring, ring->parameters.cq_off.tail);
}

/* Returns the descriptor that wakes the worker. */
static int open_vhost(void) {
        int device = open("/dev/vhost-net", O_RDWR);
        struct vhost_vring_file kick = { .fd = eventfd(0, 0) };

        CHECK(device >= 0 && ioctl(device, VHOST_SET_OWNER) == 0);
        CHECK(ioctl(device, VHOST_SET_VRING_KICK, &kick) == 0);
        return kick.fd;
}

static uint64_t process_cpu_ns(void) {
        return (uint64_t) clock() * (1000 * NS_PER_MS / CLOCKS_PER_SEC);
}

int main(int argc, char **argv) {
        CHECK(argc == 2);
        int kick_fd = strcmp(argv[1], "vhost") == 0 ? open_vhost() : -1;
        Ring ring = kick_fd < 0 ? open_ring(strcmp(argv[1], "poll") == 0) : (Ring){ 0 };

        for (uint64_t cpu_ns; await_request(&cpu_ns);)
                for (uint64_t end_ns = process_cpu_ns() + cpu_ns; process_cpu_ns() < end_ns;)
                        if (kick_fd < 0)
                                submit(&ring);
                        else
                                CHECK(eventfd_write(kick_fd, 1) == 0 && usleep(1) == 0);
        return 0;
}
