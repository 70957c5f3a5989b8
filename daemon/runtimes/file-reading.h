/* Finds a file that a traced process writes, and reads it a step at a time. One thread uses it at a time. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "daemon/runtimes/target.h"

/* A reading that falls further behind skips ahead, if its format allows. More names would not be kept. */
#define MAX_BACKLOG_BYTES (32 * MIB)

/* A piece of the file, for a worker to parse. */
typedef struct FilePiece {
        Cursor content;   /* its origin is the offset in the file */
        int64_t since_ns; /* it was written after this */
        int64_t now_ns;
        int64_t clock_offset_ns; /* of the writer's time namespace */
        bool after_gap;          /* it starts anywhere */
        uint64_t *memo;          /* the parser's own, from one piece to the next; 0 at the file's start */
        Buffer *batch;           /* for code_pack() */
} FilePiece;

typedef struct FileFormat {
        /* Returns how many bytes it is done with, which may be more than there are; or -EBADMSG, after which
         * the file is not read until it is rewritten. It makes progress on any 64 KiB. */
        int64_t (*parse)(FilePiece *piece);
        bool can_start_anywhere, has_times;
} FileFormat;

extern const FileFormat jitdump_format, perf_map_format;

/* To tell whether a file has changed. */
typedef struct FileStamp {
        uint64_t device, inode, size_bytes;
        int64_t modified_ns, changed_ns;
        uint32_t links, owner;
} FileStamp;

typedef struct FileReading {
        const FileFormat *format;
        Target target;
        char *folder, *name;
        char *root_path; /* as /proc gives it; or NULL */
        int root_fd, folder_fd, fd;
        bool is_found;
        bool on_passing_mount; /* a descriptor would make umount fail, so none is kept between steps */
        FileStamp root_stamp, folder_stamp, stamp;
        uint64_t offset, memo;
        /* The last bytes read. If they are no longer there, the file has been rewritten. */
        uint8_t mark[128];
        uint64_t mark_offset;
        size_t mark_bytes;
        bool left_over, damaged, behind, skipped, after_gap;
        const char *problem;

        /* What the last step gave. */
        size_t read_bytes;
        bool has_gap; /* the names from before may have been replaced unseen */
        Buffer batch;
} FileReading;

/* The path is in the process's own root. These three never block. */
void file_reading_init(FileReading *reading, const FileFormat *format, const Target *target,
                       const char *path);
void file_reading_deinit(FileReading *reading);
bool file_reading_has_news(const FileReading *reading);

/* Takes hold of the file, or of its folder, so that both can outlive the process. May block. */
void file_reading_locate(FileReading *reading);

/* Locates, and packs the next piece's code into `batch`. All of it was written after `since_ns`. */
void file_reading_step(FileReading *reading, int64_t since_ns);
