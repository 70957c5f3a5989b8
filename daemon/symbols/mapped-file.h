/* The files that processes in scope have mapped. Each is held from the moment that it is first seen, so that
 * it can be read after it is deleted or its process is gone, but is read only once a sample needs it.
 *
 * A descriptor makes umount fail, so a file on a mount that may be unmounted is held only while it is read:
 * at once if it has just been mapped, else when a sample needs it. */
#pragma once

#include <sys/stat.h>

#include "daemon/base/errands.h"
#include "daemon/base/memory-budget.h"
#include "daemon/base/procfs.h"
#include "daemon/base/workers.h"
#include "daemon/symbols/binary.h"

typedef struct MappedFile MappedFile;
typedef struct MappedFiles MappedFiles;

/* Free it after the workers, and after every file is released; but before the other two. */
int mapped_files_new(Workers *workers, Errands *errands, MemoryBudget *budget, MappedFiles **ret);
void mapped_files_free(MappedFiles *files);

/* Before the first file is opened. */
void mapped_files_set_readers(MappedFiles *files, FileReaders readers);

/* To be called about once a second. If memory is short, it unloads the files that have long had no sample. */
void mapped_files_tend(MappedFiles *files);

/* Whether some file is being waited for in vain. */
bool mapped_files_hang(const MappedFiles *files);

/* Gives a new reference to the file that thread `tid` has just mapped, or NULL if no file is behind the
 * mapping. A file that can't be opened is no error: it has no binary. */
int mapped_files_open(MappedFiles *files, uint32_t tid, const MappingReport *report, MappedFile **ret);
MappedFile *mapped_file_ref(MappedFile *file);
void mapped_file_unref(MappedFile *file);

/* Whether the caller's reference is the last. */
bool mapped_file_is_orphan(const MappedFile *file);
/* Whether it can be read even after its processes are gone. */
bool mapped_file_is_held(const MappedFile *file);

/* Names the thread whose sample is being unwound. A file that is not held is looked for through it. */
void mapped_files_set_sampled_thread(MappedFiles *files, uint32_t tid);
/* Whether a binary that was asked for since then is worth waiting for. */
bool mapped_files_keep_sample_waiting(const MappedFiles *files);

/* Starts the loading if need be. Returns -EAGAIN while that is worth waiting for; else the binary, which is
 * NULL if the file can't be read. Its tables last until the files are tended or a job is finished. */
int mapped_file_get_binary(MappedFile *file, const Binary **ret);

/* Tells apart files, and the contents that one has had. */
uint64_t mapped_file_identity(const MappedFile *file);

/* A new O_PATH descriptor, for a quick look. A file that is not held is looked for through that thread. */
int mapped_file_borrow(MappedFile *file, uint32_t tid, uint64_t *ret_device);

/* The same with all that a worker needs to read the file and find its debug file. */
typedef struct FileLoan {
        int path_fd, root_fd; /* the latter is -1 for our own root */
        struct statx status;
        const char *path; /* the file's own */
} FileLoan;

int mapped_file_lend(MappedFile *file, uint32_t tid, FileLoan *ret);
void file_loan_deinit(FileLoan *loan);

/* Files with the same lane would hang together. */
uint64_t mapped_file_lane(const MappedFile *file);

/* Of a file that has been read: what tells apart the sources of its lines; 0 if it has none. */
uint64_t mapped_file_lines_key(const MappedFile *file);

/* A sentence on what would name the file's addresses that have no name, or NULL. */
const char *mapped_file_advice(const MappedFile *file);

/* Of a runtime's image that has been read, the members of its mappings' metadata; else NULL. */
const char *mapped_file_image_identity(const MappedFile *file);
