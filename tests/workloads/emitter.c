/* Registers and writes user events, as the lines of its standard input say. It answers each with one line.
 *
 *   register FLAGS DEFINITION   the event that the next commands are about
 *   enabled                     waits until it is
 *   state                       its enable bit
 *   numbered COUNT              events with every kind of field; gives two thread ids
 *   write COUNT HEX             those bytes; gives the CPU nanoseconds that it took
 *   deep COUNT HEX              the same from under 20 KiB of stack
 *   first_twin COUNT HEX        the same from under 2 KiB of stack
 *   second_twin COUNT HEX       the same, with a stack that differs only below those
 *   pulse 0 PATH                a rising u32 every few milliseconds until the file exists; gives their count
 *   fork                        a child takes over; gives its pid
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define MAX_EVENTS 256
#define DEEP_FRAMES 20
#define COMMON_BYTES 8
/* Keeps a call from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

typedef struct __attribute__((packed)) Registration {
        uint32_t size;
        uint8_t enable_bit, enable_size;
        uint16_t flags;
        uint64_t enable_address, definition;
        uint32_t write_index;
} Registration;

typedef struct __attribute__((packed)) Numbered {
        uint32_t number;
        int8_t s8;
        uint8_t u8;
        int16_t s16;
        uint16_t u16;
        int32_t s32;
        int64_t s64;
        uint64_t u64;
        char label[12];
        uint8_t bytes[3];
        uint8_t pair[2];
        uint32_t data_text, rel_text, data_numbers, rel_numbers;
        uint16_t data_number_values[2];
        int32_t rel_number_values[3];
        char texts[2][24];
} Numbered;

static int data_fd = -1;
static uint32_t write_index, count;
static volatile uint32_t enable_words[MAX_EVENTS], *enabled = enable_words;

static void require(bool condition, const char *what) {
        if (!condition) {
                perror(what);
                exit(EXIT_FAILURE);
        }
}

__attribute__((always_inline)) static inline void emit(void *bytes, size_t size) {
        struct iovec parts[] = { { &write_index, sizeof write_index }, { bytes, size } };
        require(writev(data_fd, parts, 2) > 0 || errno == EBADF /* nobody listens */, "writev");
}

#define DATA_LOC(member, size) \
        ((uint32_t) (size) << 16 | (uint32_t) (offsetof(Numbered, member) + COMMON_BYTES))
#define REL_LOC(field, member, size) \
        ((uint32_t) (size) << 16 | (uint32_t) (offsetof(Numbered, member) - offsetof(Numbered, field) - 4))

static Numbered numbered(uint32_t n) {
        Numbered event = {
                .number = n,
                .s8 = (int8_t) - (n % 128),
                .u8 = (uint8_t) n,
                .s16 = (int16_t) -n,
                .u16 = (uint16_t) (UINT16_MAX - n),
                .s32 = -100000 * (int32_t) n,
                .s64 = INT64_MIN + n,
                .u64 = UINT64_MAX - n,
                .bytes = { 0, 255, (uint8_t) n },
                .pair = { (uint8_t) n, 7 },
                .data_number_values = { (uint16_t) n, UINT16_MAX },
                .rel_number_values = { -1, (int32_t) n, 2 },
        };
        (void) snprintf(event.label, sizeof event.label, "n%u", n);
        int data_length = snprintf(event.texts[0], sizeof event.texts[0], "data %u", n);
        int rel_length = snprintf(event.texts[1], sizeof event.texts[1], "größe %u \U0001f600", n);

        event.data_text = DATA_LOC(texts[0], data_length + 1);
        event.rel_text = REL_LOC(rel_text, texts[1], rel_length + 1);
        event.data_numbers = DATA_LOC(data_number_values, sizeof event.data_number_values);
        event.rel_numbers = REL_LOC(rel_numbers, rel_number_values, n % 4 * sizeof(int32_t));
        return event;
}

PROFILED static void emit_even(uint32_t n) {
        Numbered event = numbered(n);
        emit(&event, sizeof event);
}

PROFILED static void emit_odd(uint32_t n) {
        Numbered event = numbered(n);
        emit(&event, sizeof event);
}

PROFILED static void emit_range(uint32_t first, uint32_t end) {
        for (uint32_t n = first; n < end; n++)
                (n % 2 ? emit_odd : emit_even)(n);
        KEEP_FRAME();
}

PROFILED static void *second_half(void *ret_tid) {
        *(pid_t *) ret_tid = gettid();
        emit_range(count / 2, count);
        return NULL;
}

PROFILED static void write_numbered(void) {
        pthread_t thread;
        pid_t tid = 0;

        emit_range(0, count / 2);
        require(pthread_create(&thread, NULL, second_half, &tid) == 0 && pthread_join(thread, NULL) == 0,
                "thread");
        printf("%d %d\n", gettid(), tid);
}

PROFILED static void write_bytes(const char *hex) {
        static uint8_t bytes[8192];
        size_t size = 0;

        for (; size < sizeof bytes && hex[0] && hex[1]; hex += 2)
                bytes[size++] = (uint8_t) strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16);

        uint64_t start_ns = thread_cpu_ns();
        for (uint32_t i = 0; i < count; i++)
                emit(bytes, size);
        printf("%" PRIu64 "\n", thread_cpu_ns() - start_ns);
}

PROFILED static void descend(unsigned frames, const char *hex) {
        char room[1024] = { 0 };

        if (frames > 1)
                descend(frames - 1, hex);
        else
                write_bytes(hex);
        __asm__ volatile("" : : "r"(room) : "memory");
}

PROFILED static void first_twin(const char *hex) {
        descend(2, hex);
        KEEP_FRAME();
}

PROFILED static void second_twin(const char *hex) {
        descend(2, hex);
        __asm__ volatile("nop"); /* keeps the two from being merged */
}

static void pulse(const char *path) {
        uint32_t n = 0;

        for (; access(path, F_OK) < 0; n++) {
                emit(&n, sizeof n);
                usleep(5000);
        }
        printf("%u\n", n);
}

static void register_event(uint16_t flags, const char *definition) {
        require(++enabled < enable_words + MAX_EVENTS, "too many events");
        Registration registration = { sizeof registration,   0, sizeof *enabled, flags, (uintptr_t) enabled,
                                      (uintptr_t) definition };

        if (data_fd < 0)
                data_fd = open("/sys/kernel/tracing/user_events_data", O_WRONLY | O_CLOEXEC);
        require(data_fd >= 0 && ioctl(data_fd, _IOWR('*', 0, Registration *), &registration) == 0,
                "register");
        write_index = registration.write_index;
        puts("registered");
}

static void hand_to_child(void) {
        pid_t child = fork();

        require(child >= 0, "fork");
        if (child > 0)
                _exit(waitpid(child, NULL, 0) < 0);
        printf("%d\n", getpid());
}

int main(void) {
        static char line[20000];

        while (fgets(line, sizeof line, stdin) && strcmp(line, "quit\n") != 0) {
                char *rest = line + strcspn(line, " \n");

                line[strcspn(line, "\n")] = 0;
                *rest++ = 0;
                count = (uint32_t) strtoul(rest, &rest, 10);
                rest += strspn(rest, " ");

                if (strcmp(line, "register") == 0)
                        register_event((uint16_t) count, rest);
                else if (strcmp(line, "numbered") == 0)
                        write_numbered();
                else if (strcmp(line, "write") == 0)
                        write_bytes(rest);
                else if (strcmp(line, "deep") == 0)
                        descend(DEEP_FRAMES, rest);
                else if (strcmp(line, "first_twin") == 0)
                        first_twin(rest);
                else if (strcmp(line, "second_twin") == 0)
                        second_twin(rest);
                else if (strcmp(line, "pulse") == 0)
                        pulse(rest);
                else if (strcmp(line, "fork") == 0)
                        hand_to_child();
                else {
                        while (strcmp(line, "enabled") == 0 && !*enabled)
                                usleep(1000);
                        printf("%u\n", *enabled);
                }
                require(fflush(stdout) == 0, "stdout");
        }
        return EXIT_SUCCESS;
}
