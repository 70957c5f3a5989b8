#include "convert/lttng/damage.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/cursor.h"
#include "common/base/io.h"
#include "common/base/paths.h"
#include "convert/lttng/child.h"

/* The job has failed already, and the user waits to hear of it. */
#define MAX_SEARCH_SECONDS 30
/* A trace of our own, with a number that no other has. */
#define PROBE_TRACE LTTNG_MAX_TRACES
#define PACKET_MAGIC 0xc1fc1fc1
/* LTTng's header and context take at most 84 bytes. */
#define PACKET_HEAD_BYTES 128

typedef struct Search {
        int64_t deadline_ns;
        TracePath metadata_path, stream_path; /* the probe's */
        bool given_up;
} Search;

TracePath trace_file_path(const TraceFile *file, size_t number) {
        TracePath path;
        if (file->is_metadata)
                (void) snprintf(path.text, sizeof path.text, "%" PRIu32 "/metadata", file->trace);
        else
                (void) snprintf(path.text, sizeof path.text, "%" PRIu32 "/%zu", file->trace, number);
        return path;
}

/* False also if the search is given up. */
static bool probe_is_sound(Search *search) {
        const Reading reading = { .traces = &(uint32_t){ PROBE_TRACE }, .count = 1, .only_checks = true };
        int64_t seconds_left = (search->deadline_ns - clock_now_ns(CLOCK_MONOTONIC)) / NS_PER_SEC;

        int r = seconds_left > 0 && !search->given_up
                        ? child_read(&reading, (unsigned) seconds_left, &(Error){ 0 })
                        : -ETIME;
        search->given_up = r < 0 && r != -EBADMSG;
        return r == 0;
}

static bool part_is_sound(Search *search, Bytes stream, size_t start, size_t end) {
        Cursor part = cursor_make(stream.data, end, 0);
        cursor_seek(&part, start);
        Bytes bytes = cursor_bytes(&part, end - start);

        (void) unlink(search->stream_path.text);
        _cleanup_close_ int fd =
                open(search->stream_path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        search->given_up |= fd < 0 || write_all(fd, bytes.data, bytes.size) < 0;
        return probe_is_sound(search);
}

/* The first in [start, end), or else `end`. */
static size_t find_magic(Bytes stream, size_t start, size_t end) {
        Cursor cursor = cursor_make(stream.data, stream.size, 0);

        for (size_t offset = start; offset < end && !cursor.failed; offset++) {
                cursor_seek(&cursor, offset);
                if (cursor_u32(&cursor) == PACKET_MAGIC)
                        return offset;
        }
        return end;
}

/* Bisects between the packets' magic numbers. Each part that is tried starts with packets that are known to
 * be sound, so that a step back in time between two packets shows too. */
static size_t find_sound_bytes(Search *search, Bytes stream) {
        size_t start = 0, sound = 0, damaged = stream.size;

        for (size_t top = stream.size; top > sound + 1 && !search->given_up;) {
                size_t middle = sound + (top - sound) / 2, end = find_magic(stream, middle, top);
                if (end < top && part_is_sound(search, stream, start, end)) {
                        start = sound;
                        sound = end;
                        continue;
                }
                damaged = end < top ? end : damaged;
                top = middle;
        }

        /* This packet is sound if the damage is in the next one's magic. Only the metadata says where its
         * size in bits is, so each number in its head is tried. */
        Cursor head = cursor_make(stream.data, MIN(damaged, sound + PACKET_HEAD_BYTES), 0);
        for (cursor_seek(&head, sound); !head.failed && !search->given_up;) {
                uint32_t bits = cursor_u32(&head);
                if (bits > 0 && bits % 8 == 0 && bits / 8 < damaged - sound &&
                    part_is_sound(search, stream, start, sound + bits / 8))
                        return sound + bits / 8;
        }
        return sound;
}

static uint64_t find_offset(Search *search, const char *path) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
        struct stat status;
        if (fd < 0 || fstat(fd, &status) < 0)
                return 0;

        size_t size = (size_t) status.st_size;
        void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (data == MAP_FAILED)
                return 0;
        size_t offset = find_sound_bytes(search, (Bytes){ data, size });
        (void) munmap(data, size);
        return offset;
}

/* Metadata is read alone, and a stream with its metadata. */
static bool is_damaged(Search *search, const TraceFile *file, size_t number) {
        TracePath metadata = trace_file_path(&(TraceFile){ .trace = file->trace, .is_metadata = true }, 0);
        if (access(metadata.text, F_OK) < 0)
                return false;

        (void) unlink(search->metadata_path.text);
        (void) unlink(search->stream_path.text);
        search->given_up |= link(metadata.text, search->metadata_path.text) < 0 ||
                            (!file->is_metadata &&
                             link(trace_file_path(file, number).text, search->stream_path.text) < 0);
        return !probe_is_sound(search) && !search->given_up;
}

Damage damage_find(const TraceFile *files, size_t count) {
        Search search = {
                .deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + MAX_SEARCH_SECONDS * NS_PER_SEC,
                .metadata_path =
                        trace_file_path(&(TraceFile){ .trace = PROBE_TRACE, .is_metadata = true }, 0),
                .stream_path = trace_file_path(&(TraceFile){ .trace = PROBE_TRACE }, 0),
        };
        search.given_up = make_parent_folders(search.metadata_path.text) < 0;

        for (uint32_t i = 0; i < count && !search.given_up; i++)
                if (files[i].is_metadata && is_damaged(&search, &files[i], i))
                        return (Damage){ .file = i };
        for (uint32_t i = 0; i < count && !search.given_up; i++)
                if (!files[i].is_metadata && is_damaged(&search, &files[i], i))
                        return (Damage){ .file = i,
                                         .offset = find_offset(&search, trace_file_path(&files[i], i).text) };
        return (Damage){ .file = LTTNG_NO_FILE };
}
