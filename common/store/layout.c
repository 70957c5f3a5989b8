#include "common/store/layout.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/io.h"

#define STAMP_FORMAT "%Y%m%dT%H%M%S"
#define STAMP_SEPARATOR "--"
/* Nanoseconds since 1970 overflow soon after. */
#define LAST_YEAR 2261
#define STAMP_BYTES (sizeof "20261225T031000.120Z" - 1)

static size_t print_stamp(char *out, size_t size, int64_t realtime_ns) {
        time_t seconds = realtime_ns / NS_PER_SEC;
        struct tm civil = { 0 };

        gmtime_r(&seconds, &civil);
        size_t length = strftime(out, size, STAMP_FORMAT, &civil);
        return length + (size_t) snprintf(out + length, size - length, ".%03dZ",
                                          (int) (realtime_ns % NS_PER_SEC / NS_PER_MS));
}

ShortText store_chunk_name(const StoreChunk *chunk) {
        ShortText name;
        size_t length = print_stamp(name.text, sizeof name.text, chunk->start_ns);

        if (!chunk->open) {
                length += (size_t) snprintf(name.text + length, sizeof name.text - length, STAMP_SEPARATOR);
                length += print_stamp(name.text + length, sizeof name.text - length, chunk->end_ns);
        }
        (void) snprintf(name.text + length, sizeof name.text - length, "%s",
                        chunk->open ? STORE_OPEN_SUFFIX : STORE_CHUNK_SUFFIX);
        return name;
}

/* -1 unless all are digits. */
static int parse_digits(const char *text, size_t count) {
        int value = 0;
        FOREACH_ARRAY(digit, text, count) {
                if (*digit < '0' || *digit > '9')
                        return -1;
                value = value * 10 + (*digit - '0');
        }
        return value;
}

/* Since 1970, or -1 if there is no such date. */
static int count_days(int year, int month, int day) {
        static const int before_month[] = { 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365 };
        if (year < 1970 || year > LAST_YEAR || month < 1 || month > 12 || day < 1)
                return -1;

        bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        if (day > before_month[month] - before_month[month - 1] + (is_leap && month == 2))
                return -1;
        int leap_days =
                (year - 1969) / 4 - (year - 1901) / 100 + (year - 1601) / 400 + (is_leap && month > 2);
        return (year - 1970) * 365 + leap_days + before_month[month - 1] + day - 1;
}

/* Returns what follows the stamp, or NULL. Every export from a folder does this for all its names, which
 * would take the C library's functions longer than the export itself. */
static const char *parse_stamp(const char *text, int64_t *ret_realtime_ns) {
        if (strnlen(text, STAMP_BYTES) < STAMP_BYTES || text[8] != 'T' || text[15] != '.' || text[19] != 'Z')
                return NULL;

        int64_t days =
                count_days(parse_digits(text, 4), parse_digits(text + 4, 2), parse_digits(text + 6, 2));
        int hour = parse_digits(text + 9, 2), minute = parse_digits(text + 11, 2),
            second = parse_digits(text + 13, 2), millisecond = parse_digits(text + 16, 3);
        if (days < 0 || hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 59 ||
            millisecond < 0)
                return NULL;
        *ret_realtime_ns =
                (((days * 24 + hour) * 60 + minute) * 60 + second) * NS_PER_SEC + millisecond * NS_PER_MS;
        return text + STAMP_BYTES;
}

bool store_chunk_parse_name(const char *name, StoreChunk *ret) {
        StoreChunk chunk = { 0 };
        const char *rest = parse_stamp(name, &chunk.start_ns);
        if (!rest)
                return false;

        const char *end = startswith(rest, STAMP_SEPARATOR);
        chunk.open = !end;
        chunk.end_ns = chunk.start_ns;
        if (end && !(rest = parse_stamp(end, &chunk.end_ns)))
                return false;
        if (chunk.end_ns < chunk.start_ns ||
            !streq(rest, chunk.open ? STORE_OPEN_SUFFIX : STORE_CHUNK_SUFFIX))
                return false;
        *ret = chunk;
        return true;
}

static int compare_start(const void *a, const void *b) {
        const StoreChunk *x = a, *y = b;
        return x->start_ns != y->start_ns ? CMP(x->start_ns, y->start_ns) : CMP(x->open, y->open);
}

static int read_chunks(DIR *dir, StoreChunks *chunks) {
        for (;;) {
                errno = 0;
                const struct dirent *entry = readdir(dir);
                if (!entry)
                        return -errno;

                StoreChunk chunk;
                struct stat status;
                if (!store_chunk_parse_name(entry->d_name, &chunk))
                        continue;
                if (fstatat(dirfd(dir), entry->d_name, &status, 0) < 0) {
                        if (errno == ENOENT) /* a daemon has just closed or removed it */
                                continue;
                        return negative_errno();
                }

                chunk.size_bytes = (uint64_t) status.st_size;
                if (S_ISREG(status.st_mode) && ARRAY_APPEND(chunks, chunk) < 0)
                        return -ENOMEM;
        }
}

int store_list_chunks(int dir_fd, StoreChunks *ret) {
        _cleanup_close_ int fd = openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0)
                return negative_errno();

        _cleanup_(closedirp) DIR *dir = fdopendir(fd);
        if (!dir)
                return negative_errno();
        TAKE_FD(fd);

        StoreChunks chunks = { 0 };
        int r = read_chunks(dir, &chunks);
        if (r < 0) {
                free(chunks.items);
                return r;
        }
        ARRAY_SORT(&chunks, compare_start);
        *ret = chunks;
        return 0;
}
