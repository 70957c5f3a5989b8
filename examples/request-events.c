/* Serves made-up requests, and emits a user event for each. Every tenth is slow.
 *
 *     cc -O2 -o request-events request-events.c && sudo ./request-events 100
 */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define DATA_FILE "/sys/kernel/tracing/user_events_data"

/* With the headers of Linux 6.4 or later, these are struct user_reg and DIAG_IOCSREG of linux/user_events.h.
 */
struct __attribute__((packed)) registration {
        uint32_t size;
        uint8_t enable_bit, enable_size;
        uint16_t flags;
        uint64_t enable_address, definition;
        uint32_t write_index;
};
#define REGISTER _IOWR('*', 0, struct registration *)

static int data_fd;
static uint32_t write_index;
/* The kernel sets bit 0 while anybody records the event. */
static volatile uint32_t enabled;

static int register_event(void) {
        struct registration registration = {
                .size = sizeof registration,
                .enable_size = sizeof enabled,
                .enable_address = (uintptr_t) &enabled,
                .definition = (uintptr_t) "request_done u32 id; u32 duration_us; __rel_loc char[] path",
        };

        data_fd = open(DATA_FILE, O_WRONLY | O_CLOEXEC);
        if (data_fd < 0 || ioctl(data_fd, REGISTER, &registration) < 0)
                return -1;
        write_index = registration.write_index;
        return 0;
}

static void emit_request_done(uint32_t id, uint32_t duration_us, const char *path) {
        size_t path_size = strlen(path) + 1;
        /* A __rel_loc is the size in the upper half, and the distance from its own end in the lower. */
        uint32_t fields[] = { write_index, id, duration_us, (uint32_t) path_size << 16 };
        struct iovec parts[] = { { fields, sizeof fields }, { (void *) path, path_size } };

        /* EBADF means that the recording has just ended. */
        if (writev(data_fd, parts, 2) < 0 && errno != EBADF)
                perror("cannot write request_done");
}

static uint64_t now_us(void) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        return (uint64_t) now.tv_sec * 1000000 + (uint64_t) now.tv_nsec / 1000;
}

__attribute__((noinline)) static void query_database(uint32_t id) {
        if (usleep(id % 10 == 9 ? 300000 : 10000) < 0)
                perror("cannot wait");
}

__attribute__((noinline)) static void serve(uint32_t id) {
        uint64_t start_us = now_us();

        query_database(id);
        if (enabled & 1)
                emit_request_done(id, (uint32_t) (now_us() - start_us), id % 10 == 9 ? "/search" : "/cart");
}

int main(int argc, char **argv) {
        unsigned long count = argc > 1 ? strtoul(argv[1], NULL, 10) : UINT32_MAX;

        if (register_event() < 0) {
                perror("cannot register request_done in " DATA_FILE);
                return EXIT_FAILURE;
        }
        for (uint32_t id = 0; id < count; id++)
                serve(id);
        return EXIT_SUCCESS;
}
