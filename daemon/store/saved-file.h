/* A small file in the store that is replaced whole, off the event loop. Only the newest content waits. */
#pragma once

#include "common/base/error.h"
#include "daemon/store/disk.h"

typedef struct SavedFile {
        DiskJob job;
        Disk *disk;
        char *path;
        char *current, *next; /* the text that is being written, and the one after it */
        int job_result, result;
} SavedFile;

int saved_file_init(SavedFile *file, Disk *disk, const char *folder, const char *name);
void saved_file_deinit(SavedFile *file);

/* Takes the text. NULL means that memory ran out. */
void saved_file_replace(SavedFile *file, char *text);

/* Fails, with a message, unless the last text is on the disk. */
int saved_file_check(const SavedFile *file, Error *error);
