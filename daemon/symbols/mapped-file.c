#include "daemon/symbols/mapped-file.h"

#include <fcntl.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/elf/vdso.h"
#include "daemon/symbols/file-finder.h"
#include "daemon/symbols/file-loader.h"

/* Samples queue up behind a file that is being read, but only until it is seen to hang, or for this long. */
#define LOAD_PATIENCE_NS (5 * NS_PER_SEC)
/* No sample waits as long as this. So once a change of a file is this old, a sample in it is of the new
 * content. */
#define MAX_SAMPLE_AGE_SEC 10
/* When the budget for binaries is this full, files with no sample for a minute give way. For a file that has
 * found no room, they do so sooner. */
#define CROWDED_PERCENT 75
#define IDLE_NS (60 * NS_PER_SEC)
#define BRIEFLY_IDLE_NS (3 * NS_PER_SEC)
/* The pause before another try at a file that found no room doubles from the one to the other. */
#define MIN_RETRY_PAUSE_NS (4 * NS_PER_SEC)
#define MAX_RETRY_PAUSE_NS (3600 * NS_PER_SEC)
#define DELETED_SUFFIX " (deleted)"

struct MappedFiles {
        Workers *workers;
        Errands *errands;
        MemoryBudget *budget;
        /* The latest file for each mapping in each root, and in any root. These hold no references. */
        IdMap by_view, by_mapping;
        Roots roots;
        BinaryCache *cache;
        FileReaders readers;
        MappedFile *vdso;
        size_t loading_count, overdue_count;
        int64_t tended_ns; /* a clock that costs nothing to read */
        uint32_t sampled_tid;
        bool is_sample_kept_waiting;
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
        bool search_hung;     /* it is not found yet, and may still be */
        MappingReport report; /* where it was first seen, to find it again */
        uint32_t report_tid, tried_tid;
        struct statx status;
        Root *root;
        FileState state;
        const Job *job; /* while it is loading */
        bool is_overdue;
        int64_t load_deadline_ns, used_ns, retry_ns, retry_pause_ns;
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

int mapped_files_new(Workers *workers, Errands *errands, MemoryBudget *budget, MappedFiles **ret) {
        _cleanup_free_ MappedFiles *files = calloc(1, sizeof *files);
        if (!files || binary_cache_new(budget, &files->cache) < 0)
                return -ENOMEM;

        files->workers = workers;
        files->errands = files->roots.errands = errands;
        files->budget = budget;
        *ret = TAKE_PTR(files);
        return 0;
}

void mapped_files_set_readers(MappedFiles *files, FileReaders readers) {
        files->readers = readers;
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
                if (file->on_passing_mount)
                        errands_close(file->files->errands, handle->fd);
                else
                        closep(&handle->fd);
                free(handle);
        }
        roots_release(&file->files->roots, TAKE_PTR(file->root));
}

static void unload(MappedFile *file) {
        LoadResult loaded = TAKE_STRUCT(file->loaded);

        binary_cache_release(file->files->cache, loaded.binary);
        free(loaded.advice);
        free(loaded.image_identity);
        file->state = FILE_UNREAD;
        file->tried_tid = 0;
}

MappedFile *mapped_file_ref(MappedFile *file) {
        file->references++;
        return file;
}

bool mapped_file_is_orphan(const MappedFile *file) {
        return file->references == 1;
}

bool mapped_file_is_held(const MappedFile *file) {
        return file->handle;
}

void mapped_file_unref(MappedFile *file) {
        if (!file || --file->references > 0)
                return;

        forget(&file->files->by_view, file->view_key, file);
        let_go(file);
        unload(file);
        free(file);
}

static void unload_idle(MappedFiles *files, int64_t idle_ns) {
        ID_MAP_FOREACH(entry, &files->by_view) {
                MappedFile *file = entry->pointer;
                if (file->loaded.binary && !file->loaded.lacked_room &&
                    files->tended_ns - file->used_ns >= idle_ns)
                        unload(file);
        }
}

void mapped_files_tend(MappedFiles *files) {
        size_t used_bytes = memory_budget_used(files->budget, MEMORY_BINARIES);
        size_t limit_bytes = memory_budget_limit(files->budget, MEMORY_BINARIES);

        files->tended_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (used_bytes > limit_bytes / 100 * CROWDED_PERCENT)
                unload_idle(files, used_bytes > limit_bytes ? BRIEFLY_IDLE_NS : IDLE_NS);
}

bool mapped_files_hang(const MappedFiles *files) {
        return files->overdue_count > 0;
}

/* Takes `fd`. */
static void hold(MappedFile *file, int fd) {
        file->handle = fd >= 0 ? malloc(sizeof *file->handle) : NULL;
        if (file->handle)
                *file->handle = (Handle){ 1, fd };
        else
                closep(&fd);
}

/* Returns false if the search hung. */
static bool find_and_hold(MappedFile *file, uint32_t tid, const MappingReport *report) {
        int fd = file_find(file->files->errands, file->root, file->path, tid, report, &file->status);

        hold(file, fd);
        return fd != -EWOULDBLOCK;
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

                _cleanup_close_ int fd = vdso_copy_to_file();
                if (fd >= 0 && file_cached_status(fd, &files->vdso->status) >= 0)
                        hold(files->vdso, TAKE_FD(fd));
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
        if (file->on_passing_mount && (file->report.from_proc || workers_are_rationed(files->workers)))
                let_go(file);
        else if (file->on_passing_mount)
                start_loading(file);
        return file;
}

int mapped_files_open(MappedFiles *files, uint32_t tid, const MappingReport *report, MappedFile **ret) {
        if (vdso_is_like_ours(report->path, report->inode, report->start))
                return open_vdso(files, ret);

        /* A code heap's mappings are split too often to be found. */
        const RuntimeFiles *runtimes = files->readers.files;
        if (report->inode == 0 || report->path[0] != '/' ||
            (runtimes && runtimes->is_code_heap(report->path))) {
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
                file->search_hung = !find_and_hold(file, tid, report);
        if (!file->handle)
                hold_like(file, id_map_get(&files->by_mapping, mapping_key));
        file->search_hung &= !file->handle;
        *ret = admit(file, known);
        return *ret ? 0 : -ENOMEM;
}

static void run_load(Job *job) {
        LoadJob *load = (LoadJob *) job;
        load->result = file_load(load->cache, &load->request);
}

/* The first retry comes at once, since idle files and other loads may have been all that was in the way. */
static void plan_retry(MappedFile *file) {
        MappedFiles *files = file->files;

        unload_idle(files, BRIEFLY_IDLE_NS);
        file->retry_ns = files->tended_ns + file->retry_pause_ns;
        file->retry_pause_ns = MIN(MAX(2 * file->retry_pause_ns, MIN_RETRY_PAUSE_NS), MAX_RETRY_PAUSE_NS);
}

static void finish_load(Job *job) {
        LoadJob *load = (LoadJob *) job;
        MappedFile *file = load->file;

        file->files->loading_count--;
        file->state = FILE_SETTLED;
        file->files->overdue_count -= TAKE_GENERIC(file->is_overdue, false);
        file->loaded = load->result;
        file->job = NULL;
        file->used_ns = file->files->tended_ns;
        if (file->loaded.lacked_room)
                plan_retry(file);
        else
                file->retry_pause_ns = 0;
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

/* A file can lead to a hung one by its debug link, and must not hold up other owners' files then. */
uint64_t mapped_file_lane(const MappedFile *file) {
        const uint64_t origin[] = { file->status.stx_dev_major, file->status.stx_dev_minor,
                                    file->status.stx_uid };
        return hash_bytes(origin, sizeof origin, hash_seed());
}

static void start_loading(MappedFile *file) {
        MappedFiles *files = file->files;
        LoadJob *load = malloc(sizeof *load);
        if (!load)
                return;

        *load = (LoadJob){ .job = { run_load, finish_load, mapped_file_lane(file) },
                           .file = file,
                           .cache = files->cache,
                           .request = { .path_fd = file->handle->fd,
                                        .status = file->status,
                                        .root = file->root,
                                        .path = file->path,
                                        .readers = files->readers } };
        file->references++;
        file->state = FILE_LOADING;
        file->job = &load->job;
        file->load_deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + LOAD_PATIENCE_NS;
        files->loading_count++;
        workers_submit(files->workers, &load->job);
}

void mapped_files_set_sampled_thread(MappedFiles *files, uint32_t tid) {
        files->sampled_tid = tid;
        files->is_sample_kept_waiting = false;
}

bool mapped_files_keep_sample_waiting(const MappedFiles *files) {
        return files->is_sample_kept_waiting;
}

static void hold_again(MappedFile *file, uint32_t tid) {
        const struct statx first_seen = file->status;

        file->root = roots_open(&file->files->roots, tid);
        if (!find_and_hold(file, tid, &file->report))
                file->tried_tid = 0;
        if (file->handle && TAKE_GENERIC(file->search_hung, false))
                file->on_passing_mount = true;
        else if (!file->handle || !is_same_content(&file->status, &first_seen)) {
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

static bool is_worth_waiting_for(MappedFile *file) {
        if (!file->is_overdue && (clock_now_ns(CLOCK_MONOTONIC) >= file->load_deadline_ns ||
                                  workers_job_hangs(file->files->workers, file->job))) {
                file->is_overdue = true;
                file->files->overdue_count++;
        }
        return !file->is_overdue;
}

int mapped_file_get_binary(MappedFile *file, const Binary **ret) {
        MappedFiles *files = file->files;

        file->used_ns = files->tended_ns;
        if (file->loaded.lacked_room && files->tended_ns >= file->retry_ns)
                unload(file);
        else if (file->loaded.lacked_room)
                memory_budget_report_shortage(files->budget, MEMORY_BINARIES);
        if (file->state == FILE_UNREAD && workers_are_rationed(files->workers)) {
                *ret = NULL;
                return 0;
        }
        if (file->state == FILE_UNREAD && !file->handle && (file->on_passing_mount || file->search_hung))
                find_again(file);
        if (file->state == FILE_UNREAD && file->handle && is_safe_to_read(file))
                start_loading(file);

        *ret = file->loaded.binary;
        if (file->state != FILE_LOADING || !is_worth_waiting_for(file))
                return 0;
        files->is_sample_kept_waiting = true;
        return -EAGAIN;
}

uint64_t mapped_file_identity(const MappedFile *file) {
        const struct statx *status = &file->status;
        const uint64_t parts[] = { file->mapping_key, status->stx_size, (uint64_t) status->stx_ctime.tv_sec,
                                   status->stx_ctime.tv_nsec };

        return hash_bytes(parts, sizeof parts, hash_seed());
}

/* `ret_root_fd` may be NULL. */
static int copy_descriptors(MappedFile *file, uint32_t tid, int *ret_root_fd) {
        bool was_let_go = !file->handle && file->on_passing_mount;
        int fd = -ENOENT;

        if (was_let_go)
                hold_again(file, tid);
        if (file->handle && !file_was_rewritten(file->handle->fd, &file->status))
                fd = fcntl(file->handle->fd, F_DUPFD_CLOEXEC, 0);
        if (fd >= 0 && ret_root_fd && file->root &&
            (*ret_root_fd = fcntl(file->root->fd, F_DUPFD_CLOEXEC, 0)) < 0)
                closep(&fd);
        if (was_let_go)
                let_go(file);
        return fd;
}

int mapped_file_borrow(MappedFile *file, uint32_t tid, uint64_t *ret_device) {
        *ret_device = file->report.device;
        return copy_descriptors(file, tid, NULL);
}

int mapped_file_lend(MappedFile *file, uint32_t tid, FileLoan *ret) {
        int root_fd = -1, fd = copy_descriptors(file, tid, &root_fd);
        if (fd < 0)
                return fd;

        *ret = (FileLoan){ .path_fd = fd, .root_fd = root_fd, .status = file->status, .path = file->path };
        return 0;
}

void file_loan_deinit(FileLoan *loan) {
        closep(&loan->path_fd);
        closep(&loan->root_fd);
}

uint64_t mapped_file_lines_key(const MappedFile *file) {
        return file->loaded.lines_key;
}

const char *mapped_file_advice(const MappedFile *file) {
        if (file->state == FILE_LOADING || file->search_hung)
                return "the file is slow to read; its file system may hang";
        if (file->state == FILE_UNREAD && workers_are_rationed(file->files->workers))
                return "the file was not read, to keep within the daemon's MaxCPU";
        if (!file->handle && file->state == FILE_UNREAD)
                return "the file could not be opened";
        if (file->state == FILE_UNREAD && file_was_rewritten(file->handle->fd, &file->status))
                return "the file was overwritten in place; deploy by renaming a new file over it";
        return file->loaded.advice;
}

const char *mapped_file_image_identity(const MappedFile *file) {
        return file->loaded.image_identity;
}
