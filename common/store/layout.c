#include "common/store/layout.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define STAMP_FORMAT "%Y%m%dT%H%M%S"
#define STAMP_SEPARATOR "--"
/* Nanoseconds since 1970 overflow soon after. */
#define LAST_YEAR 2261

DEFINE_CLEANUP(DIR *, closedir)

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

/* Returns what follows the stamp, or NULL. */
static const char *parse_stamp(const char *text, int64_t *ret_realtime_ns) {
        struct tm civil = { 0 };
        const char *rest = strptime(text, STAMP_FORMAT ".", &civil);
        if (!rest || strspn(rest, "0123456789") != 3 || rest[3] != 'Z' || civil.tm_year < 70 ||
            civil.tm_year + 1900 > LAST_YEAR)
                return NULL;

        *ret_realtime_ns = timegm(&civil) * NS_PER_SEC + strtol(rest, NULL, 10) * NS_PER_MS;
        return rest + 4;
}

bool store_chunk_parse_name(const char *name, StoreChunk *ret) {
        StoreChunk chunk = { 0 };
        const char *rest = parse_stamp(name, &chunk.start_ns);
        if (!rest)
                return false;

        const char *end = startswith(rest, STAMP_SEPARATOR);
        chunk.open = !end;
        chunk.end_ns = chunk.start_ns;
        if (end && !parse_stamp(end, &chunk.end_ns))
                return false;
        if (chunk.end_ns < chunk.start_ns || !streq(name, store_chunk_name(&chunk).text))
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
