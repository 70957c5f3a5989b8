#include "daemon/symbols/mapped-file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/paths.h"
#include "daemon/symbols/binary-cache.h"
#include "daemon/symbols/vdso.h"

/* Samples queue up behind a file that is being read. Past this, it is taken to hang. */
#define LOAD_PATIENCE_NS (5 * NS_PER_SEC)

struct MappedFiles {
        Workers *workers;
        IdMap by_inode; /* holds no reference */
        BinaryCache cache;
        MappedFile *vdso;
};

typedef enum FileState {
        FILE_UNREAD,
        FILE_LOADING,
        FILE_SETTLED,
} FileState;

struct MappedFile {
        MappedFiles *files;
        size_t references;
        uint64_t inode_key;
        int fd; /* O_PATH, or -1 */
        struct statx status;
        FileState state;
        int64_t load_deadline_ns;
        Binary *binary;
};

typedef struct LoadJob {
        Job job;
        MappedFile *file; /* the worker reads only its descriptor and status, which never change */
        Binary *binary;
} LoadJob;

int mapped_files_new(Workers *workers, MappedFiles **ret) {
        MappedFiles *files = calloc(1, sizeof *files);
        if (!files)
                return -ENOMEM;

        files->workers = workers;
        *ret = files;
        return 0;
}

void mapped_files_free(MappedFiles *files) {
        if (!files)
                return;
        mapped_file_unref(files->vdso);
        id_map_deinit(&files->by_inode);
        binary_cache_deinit(&files->cache);
        free(files);
}

/* From the kernel's cache, so that a hung server can't block the caller. */
static int cached_status(int fd, struct statx *ret) {
        return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, ret) < 0
                       ? negative_errno()
                       : 0;
}

static bool was_rewritten(const MappedFile *file) {
        struct statx now;
        return cached_status(file->fd, &now) < 0 || now.stx_size != file->status.stx_size ||
               now.stx_mtime.tv_sec != file->status.stx_mtime.tv_sec ||
               now.stx_mtime.tv_nsec != file->status.stx_mtime.tv_nsec;
}

/* With the change time, which no user can set, a reused inode number is another file. */
static uint64_t content_key(const struct statx *status) {
        const uint64_t identity[] = {
                status->stx_dev_major,
                status->stx_dev_minor,
                status->stx_ino,
                status->stx_size,
                (uint64_t) status->stx_mtime.tv_sec,
                status->stx_mtime.tv_nsec,
                (uint64_t) status->stx_ctime.tv_sec,
                status->stx_ctime.tv_nsec,
        };
        return hash_bytes(identity, sizeof identity, hash_seed());
}

/* Takes `fd`. Devices are compared only on request: overlayfs and btrfs give a mapping and stat() different
 * ones. */
static bool adopt_if_mapped(MappedFile *file, int fd, const MappingReport *report, bool compare_device) {
        _cleanup_close_ int candidate = fd;
        struct statx status;

        if (candidate < 0 || cached_status(candidate, &status) < 0 || !S_ISREG(status.stx_mode) ||
            status.stx_ino != report->inode)
                return false;
        if (compare_device && makedev(status.stx_dev_major, status.stx_dev_minor) != report->device)
                return false;

        file->fd = TAKE_FD(candidate);
        file->status = status;
        return true;
}

static void find_file(MappedFile *file, uint32_t tid, const MappingReport *report) {
        ProcPath link = proc_path(tid, "map_files/%" PRIx64 "-%" PRIx64, report->start, report->end);
        if (adopt_if_mapped(file, open(link.text, O_PATH | O_CLOEXEC), report, false))
                return;

        /* That link needs a capability, and a mapping that has not been split since. */
        _cleanup_close_ int root_fd = open(proc_path(tid, "root").text, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (root_fd >= 0 && adopt_if_mapped(file, open_in_root(root_fd, report->path, O_PATH), report, false))
                return;
        if (adopt_if_mapped(file, open(proc_path(tid, "exe").text, O_PATH | O_CLOEXEC), report, false))
                return;

        /* The process is gone. Our own path is of use only if it leads to the very same file. */
        (void) adopt_if_mapped(file, open(report->path, O_PATH | O_CLOEXEC), report, true);
}

static int open_vdso(MappedFiles *files, MappedFile **ret) {
        if (!files->vdso) {
                MappedFile *file = malloc(sizeof *file);
                if (!file)
                        return -ENOMEM;
                *file = (MappedFile){ .files = files, .references = 1, .fd = vdso_copy_to_file() };
                if (file->fd < 0 || cached_status(file->fd, &file->status) < 0)
                        file->state = FILE_SETTLED;
                files->vdso = file;
        }
        files->vdso->references++;
        *ret = files->vdso;
        return 0;
}

int mapped_files_open(MappedFiles *files, uint32_t tid, const MappingReport *report, MappedFile **ret) {
        if (vdso_is_like_ours(report))
                return open_vdso(files, ret);
        if (report->inode == 0 || report->path[0] != '/') {
                *ret = NULL;
                return 0;
        }

        const uint64_t inode[] = { report->device, report->inode };
        uint64_t inode_key = hash_bytes(inode, sizeof inode, hash_seed());
        MappedFile *file = id_map_get(&files->by_inode, inode_key);
        if (file && !was_rewritten(file)) {
                file->references++;
                *ret = file;
                return 0;
        }

        file = malloc(sizeof *file);
        if (!file)
                return -ENOMEM;
        *file = (MappedFile){ .files = files, .references = 1, .inode_key = inode_key, .fd = -1 };

        /* The descriptor keeps the inode's number from being reused, so only then is it a name for the file.
         */
        find_file(file, tid, report);
        if (file->fd < 0)
                file->state = FILE_SETTLED;
        else if (id_map_put(&files->by_inode, inode_key, file) < 0) {
                mapped_file_unref(file);
                return -ENOMEM;
        }
        *ret = file;
        return 0;
}

void mapped_file_unref(MappedFile *file) {
        if (!file || --file->references > 0)
                return;

        if (id_map_get(&file->files->by_inode, file->inode_key) == file)
                id_map_remove(&file->files->by_inode, file->inode_key);
        closep(&file->fd);
        binary_unref(file->binary);
        free(file);
}

static void run_load(Job *job) {
        LoadJob *load = (LoadJob *) job;
        _cleanup_close_ int fd = reopen_regular_file(load->file->fd);

        if (fd >= 0 && binary_load(fd, &load->binary) >= 0 && was_rewritten(load->file))
                binary_unref(TAKE_PTR(load->binary));
}

static void finish_load(Job *job) {
        LoadJob *load = (LoadJob *) job;
        MappedFile *file = load->file;

        file->state = FILE_SETTLED;
        file->binary = load->binary;
        if (file->binary)
                binary_cache_put(&file->files->cache, content_key(&file->status), file->binary);
        mapped_file_unref(file);
        free(load);
}

static void start_loading(MappedFile *file) {
        file->binary = binary_cache_get(&file->files->cache, content_key(&file->status));
        if (file->binary) {
                file->state = FILE_SETTLED;
                return;
        }

        LoadJob *load = malloc(sizeof *load);
        if (!load)
                return;

        *load = (LoadJob){ .job = { run_load, finish_load }, .file = file };
        file->references++;
        file->state = FILE_LOADING;
        file->load_deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + LOAD_PATIENCE_NS;
        workers_submit(file->files->workers, &load->job);
}

int mapped_file_get_binary(MappedFile *file, const Binary **ret) {
        if (file->state == FILE_UNREAD)
                start_loading(file);

        *ret = file->binary;
        return file->state == FILE_LOADING && clock_now_ns(CLOCK_MONOTONIC) < file->load_deadline_ns ? -EAGAIN
                                                                                                     : 0;
}

const char *mapped_file_advice(const MappedFile *file) {
        return file->fd < 0 ? "the file could not be opened" : NULL;
}
