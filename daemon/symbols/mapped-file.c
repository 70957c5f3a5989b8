#include "daemon/symbols/mapped-file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/sysmacros.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/paths.h"
#include "daemon/symbols/file-loader.h"
#include "daemon/symbols/vdso.h"

/* Samples queue up behind a file that is being read. Past this, it is taken to hang. */
#define LOAD_PATIENCE_NS (5 * NS_PER_SEC)
/* No sample waits as long as this. So once a change of a file is this old, a sample in it is of the new
 * content. */
#define MAX_SAMPLE_AGE_SEC 10
#define DELETED_SUFFIX " (deleted)"

struct MappedFiles {
        Workers *workers;
        /* The latest file for each mapping in each root, and in any root. These hold no references. */
        IdMap by_view, by_mapping;
        Roots roots;
        BinaryCache *cache;
        MappedFile *vdso;
        size_t loading_count;
        uint32_t sampled_tid;
};

/* An O_PATH descriptor, which keeps the inode's number from being reused. */
typedef struct Handle {
        size_t references;
        int fd;
} Handle;

typedef enum FileState {
        FILE_UNREAD,
        FILE_LOADING,
        FILE_SETTLED,
} FileState;

/* One content of one file, as one root sees it: the root decides which debug file it has. */
struct MappedFile {
        MappedFiles *files;
        size_t references;
        uint64_t mapping_key, view_key;
        Handle *handle; /* NULL if the file could not be opened, or was let go */
        bool on_passing_mount;
        MappingReport report; /* where it was first seen, to find it again */
        uint32_t report_tid, tried_tid;
        struct statx status;
        Root *root;
        FileState state;
        int64_t load_deadline_ns;
        LoadResult loaded;
        char path[];
};

typedef struct LoadJob {
        Job job;
        MappedFile *file; /* held for the request's sake; the worker does not touch it */
        BinaryCache *cache;
        LoadRequest request;
        LoadResult result;
} LoadJob;

int mapped_files_new(Workers *workers, MappedFiles **ret) {
        _cleanup_free_ MappedFiles *files = calloc(1, sizeof *files);
        if (!files || binary_cache_new(&files->cache) < 0)
                return -ENOMEM;

        files->workers = workers;
        *ret = TAKE_PTR(files);
        return 0;
}

void mapped_files_free(MappedFiles *files) {
        if (!files || files->loading_count > 0) /* a worker that outlasted the shutdown still has the cache */
                return;
        mapped_file_unref(files->vdso);
        id_map_deinit(&files->by_view);
        id_map_deinit(&files->by_mapping);
        roots_deinit(&files->roots);
        binary_cache_free(files->cache);
        free(files);
}

static size_t length_without_suffix(const char *path) {
        return strlen(path) - (endswith(path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0);
}

static MappedFile *file_new(MappedFiles *files, const char *path) {
        size_t length = length_without_suffix(path);
        MappedFile *file = calloc(1, sizeof *file + length + 1);
        if (file) {
                file->files = files;
                file->references = 1;
                memcpy(file->path, path, length);
        }
        return file;
}

static void forget(IdMap *map, uint64_t key, const MappedFile *file) {
        if (id_map_get(map, key) == file)
                id_map_remove(map, key);
}

static void let_go(MappedFile *file) {
        Handle *handle = TAKE_PTR(file->handle);

        forget(&file->files->by_mapping, file->mapping_key, file);
        if (handle && --handle->references == 0) {
                closep(&handle->fd);
                free(handle);
        }
        roots_release(&file->files->roots, TAKE_PTR(file->root));
}

void mapped_file_unref(MappedFile *file) {
        if (!file || --file->references > 0)
                return;

        MappedFiles *files = file->files;
        forget(&files->by_view, file->view_key, file);
        let_go(file);
        binary_cache_release(files->cache, file->loaded.binary);
        free(file->loaded.advice);
        free(file->loaded.assembly_identity);
        free(file);
}

/* Takes `fd`, and leaves the status to be compared. */
static int regular_or_closed(int fd, struct statx *ret_status) {
        _cleanup_close_ int candidate = fd;
        if (candidate < 0 || file_cached_status(candidate, ret_status) < 0 || !S_ISREG(ret_status->stx_mode))
                return -1;
        return TAKE_FD(candidate);
}

static bool is_on_device(const struct statx *status, const MappingReport *report) {
        return makedev(status->stx_dev_major, status->stx_dev_minor) == report->device;
}

static bool leads_to(const char *link, const char *path) {
        char target[PATH_MAX];
        ssize_t length = readlink(link, target, sizeof target - 1);

        target[MAX(length, 0)] = 0;
        target[length_without_suffix(target)] = 0;
        return endswith(target, path);
}

/* By now something else may be mapped there. Under overlayfs and btrfs, a mapping and stat() give different
 * devices, and under overlayfs perhaps different inodes too; then the path has to do. */
static int open_by_address(MappedFile *file, uint32_t tid, const MappingReport *report) {
        ProcPath link = proc_path(tid, "map_files/%" PRIx64 "-%" PRIx64, report->start, report->end);
        _cleanup_close_ int fd = regular_or_closed(open(link.text, O_PATH | O_CLOEXEC), &file->status);

        if (fd >= 0 && (file->status.stx_ino == report->inode ||
                        (!is_on_device(&file->status, report) && leads_to(link.text, file->path))))
                return TAKE_FD(fd);
        return -1;
}

static int if_same_inode(int candidate, const MappingReport *report, struct statx *ret_status) {
        _cleanup_close_ int fd = regular_or_closed(candidate, ret_status);
        return fd >= 0 && ret_status->stx_ino == report->inode ? TAKE_FD(fd) : -1;
}

static int open_mapped(MappedFile *file, uint32_t tid, const MappingReport *report) {
        int fd = open_by_address(file, tid, report);

        /* That needs a capability, and a mapping that has not been split since. */
        if (fd < 0 && file->root)
                fd = if_same_inode(open_in_root(file->root->fd, file->path, O_PATH), report, &file->status);
        if (fd < 0)
                fd = if_same_inode(open(proc_path(tid, "exe").text, O_PATH | O_CLOEXEC), report,
                                   &file->status);
        if (fd >= 0)
                return fd;

        /* If the process is gone, its root is unknown, and our own path must lead to the very same file. */
        fd = if_same_inode(open(report->path, O_PATH | O_CLOEXEC), report, &file->status);
        if (fd >= 0 && !is_on_device(&file->status, report) &&
            (file->root || faccessat(AT_FDCWD, proc_path(tid, "root").text, F_OK, AT_EACCESS) < 0))
                closep(&fd);
        return fd;
}

/* Takes `fd`. */
static void hold(MappedFile *file, int fd) {
        file->handle = fd >= 0 ? malloc(sizeof *file->handle) : NULL;
        if (file->handle)
                *file->handle = (Handle){ 1, fd };
        else
                closep(&fd);
}

static void hold_like(MappedFile *file, const MappedFile *other) {
        if (other && other->handle && file_cached_status(other->handle->fd, &file->status) >= 0) {
                file->handle = other->handle;
                file->handle->references++;
        }
}

static int open_vdso(MappedFiles *files, MappedFile **ret) {
        if (!files->vdso) {
                files->vdso = file_new(files, VDSO_PATH);
                if (!files->vdso)
                        return -ENOMEM;
                hold(files->vdso, regular_or_closed(vdso_copy_to_file(), &files->vdso->status));
        }
        files->vdso->references++;
        *ret = files->vdso;
        return 0;
}

static bool is_same_content(const struct statx *a, const struct statx *b) {
        return a->stx_ino == b->stx_ino && a->stx_size == b->stx_size &&
               a->stx_mtime.tv_sec == b->stx_mtime.tv_sec && a->stx_mtime.tv_nsec == b->stx_mtime.tv_nsec &&
               a->stx_btime.tv_sec == b->stx_btime.tv_sec && a->stx_btime.tv_nsec == b->stx_btime.tv_nsec;
}

static void start_loading(MappedFile *file);

/* `known` has the same view, and is rewritten or let go. Returns the file to use, with the caller's
 * reference. */
static MappedFile *admit(MappedFile *file, MappedFile *known) {
        MappedFiles *files = file->files;
        bool is_known =
                known && !known->handle && (!file->handle || is_same_content(&file->status, &known->status));

        if (is_known && (known->state != FILE_UNREAD || !file->handle || file->report.from_proc)) {
                mapped_file_unref(file);
                known->references++;
                return known;
        }
        if (!file->handle) {
                let_go(file);
                return file;
        }
        if (id_map_put(&files->by_view, file->view_key, file) < 0 ||
            id_map_put(&files->by_mapping, file->mapping_key, file) < 0) {
                mapped_file_unref(file);
                return NULL;
        }

        file->on_passing_mount =
                !roots_mount_is_permanent(&files->roots, file->root, file->status.stx_mnt_id);
        if (file->on_passing_mount && file->report.from_proc)
                let_go(file);
        else if (file->on_passing_mount)
                start_loading(file);
        return file;
}

int mapped_files_open(MappedFiles *files, uint32_t tid, const MappingReport *report, MappedFile **ret) {
        if (vdso_is_like_ours(report))
                return open_vdso(files, ret);
        if (report->inode == 0 || report->path[0] != '/') {
                *ret = NULL;
                return 0;
        }

        /* The subvolumes of btrfs have one device and the same inode numbers, so the path counts too. */
        Root *root = roots_open(&files->roots, tid);
        const char *path = root_inner_path(root, report->path);
        const uint64_t parts[] = { report->device, report->inode,
                                   hash_bytes(path, length_without_suffix(path), hash_seed()) };
        uint64_t mapping_key = hash_bytes(parts, sizeof parts, hash_seed());
        uint64_t view_key = hash_u64(mapping_key, root ? root->key : 0);

        MappedFile *known = id_map_get(&files->by_view, view_key);
        if (known && known->handle && !file_was_rewritten(known->handle->fd, &known->status)) {
                roots_release(&files->roots, root);
                known->references++;
                *ret = known;
                return 0;
        }

        MappedFile *file = file_new(files, path);
        if (!file) {
                roots_release(&files->roots, root);
                return -ENOMEM;
        }
        file->root = root;
        file->mapping_key = mapping_key;
        file->view_key = view_key;
        file->report = *report;
        file->report.path = file->path;
        file->report_tid = tid;

        hold_like(file, known);
        if (!file->handle)
                hold(file, open_mapped(file, tid, report));
        if (!file->handle)
                hold_like(file, id_map_get(&files->by_mapping, mapping_key));
        *ret = admit(file, known);
        return *ret ? 0 : -ENOMEM;
}

static void run_load(Job *job) {
        LoadJob *load = (LoadJob *) job;
        load->result = file_load(load->cache, &load->request);
}

static void finish_load(Job *job) {
        LoadJob *load = (LoadJob *) job;
        MappedFile *file = load->file;

        file->files->loading_count--;
        file->state = FILE_SETTLED;
        file->loaded = load->result;
        if (file->on_passing_mount)
                let_go(file);
        mapped_file_unref(file);
        free(load);
}

/* A mapping shows what its file holds now; but a sample that waited may be of what it held before. */
static bool is_safe_to_read(MappedFile *file) {
        struct statx now;

        if (!file_was_rewritten(file->handle->fd, &file->status))
                return true;
        if (file_cached_status(file->handle->fd, &now) < 0 ||
            llabs(time(NULL) - now.stx_ctime.tv_sec) <= MAX_SAMPLE_AGE_SEC)
                return false;
        file->status = now;
        return true;
}

static void start_loading(MappedFile *file) {
        MappedFiles *files = file->files;
        LoadJob *load = malloc(sizeof *load);
        if (!load)
                return;

        *load = (LoadJob){ .job = { run_load, finish_load },
                           .file = file,
                           .cache = files->cache,
                           .request = { file->handle->fd, file->status, file->root, file->path } };
        file->references++;
        file->state = FILE_LOADING;
        file->load_deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + LOAD_PATIENCE_NS;
        files->loading_count++;
        workers_submit(files->workers, &load->job);
}

void mapped_files_set_sampled_thread(MappedFiles *files, uint32_t tid) {
        files->sampled_tid = tid;
}

static void hold_again(MappedFile *file, uint32_t tid) {
        const struct statx first_seen = file->status;

        file->root = roots_open(&file->files->roots, tid);
        hold(file, open_mapped(file, tid, &file->report));
        if (!file->handle || !is_same_content(&file->status, &first_seen)) {
                let_go(file);
                file->status = first_seen;
        }
}

static void find_again(MappedFile *file) {
        uint32_t tid = file->files->sampled_tid;
        if (TAKE_GENERIC(file->tried_tid, tid) == tid)
                return;

        hold_again(file, file->report_tid);
        if (!file->handle)
                hold_again(file, tid);
}

int mapped_file_get_binary(MappedFile *file, const Binary **ret) {
        if (file->state == FILE_UNREAD && !file->handle && file->on_passing_mount)
                find_again(file);
        if (file->state == FILE_UNREAD && file->handle && is_safe_to_read(file))
                start_loading(file);

        *ret = file->loaded.binary;
        return file->state == FILE_LOADING && clock_now_ns(CLOCK_MONOTONIC) < file->load_deadline_ns ? -EAGAIN
                                                                                                     : 0;
}

const char *mapped_file_advice(const MappedFile *file) {
        if (!file->handle && file->state == FILE_UNREAD)
                return "the file could not be opened";
        if (file->state == FILE_LOADING)
                return "the file is slow to read; its file system may hang";
        if (file->state == FILE_UNREAD && file_was_rewritten(file->handle->fd, &file->status))
                return "the file was overwritten in place; deploy by renaming a new file over it";
        return file->loaded.advice;
}

const char *mapped_file_assembly_identity(const MappedFile *file) {
        return file->loaded.assembly_identity;
}
