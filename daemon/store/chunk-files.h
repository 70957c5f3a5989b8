/* What is done to chunks' files. Any of these may block, so they are for a Disk's thread.
 *
 * No descriptor stays open between them: its close would hold up the daemon's exit if the disk hangs. */
#pragma once

#include "common/base/cursor.h"
#include "common/store/layout.h"
#include "daemon/settings/retention.h"

/* Appends to the open chunk, which is made if its size is 0, and brings its size up to date. On failure the
 * file is as it was. The summary, which may be empty, is left out if it does not fit. */
int chunk_file_append(int dir_fd, StoreChunk *chunk, Bytes data, Bytes summary);

/* Brings it to the disk, and gives it its closed name. */
int chunk_file_close(int dir_fd, const StoreChunk *chunk);

/* Returns a descriptor for reading. One that `is_closing` may have either name. */
int chunk_file_open(int dir_fd, const StoreChunk *chunk, bool is_closing);

DiskSpace chunk_files_measure_space(int dir_fd);
