#include "convert/read/perf-data/image-files.h"

#include <linux/fs.h>
#include <sys/ioctl.h>

#include "common/base/clock.h"
#include "common/base/paths.h"
#include "common/elf/vdso.h"

/* The largest that there is. */
#define PAGE_BYTES (64 * KIB)

#define GIVE_THE_BUILD \
        "add the recorded build with `perf buildid-cache --add FILE`, or give its folder to --symbols"
#define KEEP_THE_BUILDS \
        "record with `perf record --buildid-all`, without -z or a pipe, which keeps a copy of each file"

void image_file_deinit(ImageFile *file) {
        elf_file_free(file->elf);
        debug_file_deinit(&file->debug);
}

/* A linker's new file often gets the number of the one that it has just removed. */
static bool is_same_inode(const ImageFile *file, const FileIdentity *identity) {
        long generation = 0;

        return file->status.st_ino == identity->inode &&
               (identity->generation == 0 || ioctl(file->elf->fd, FS_IOC_GETVERSION, &generation) < 0 ||
                (uint32_t) generation == (uint32_t) identity->generation);
}

static bool has_code_at(const ElfLayout *layout, uint64_t file_offset, uint64_t size) {
        FOREACH_ARRAY(segment, layout->code, layout->code_count)
                if (segment->file_offset < file_offset + size &&
                    file_offset < segment->file_offset + segment->size &&
                    segment->file_offset < file_offset + PAGE_BYTES)
                        return true;
        return false;
}

static bool is_unchanged(const Evidence *evidence, const WantedFile *wanted, const ImageFile *file) {
        /* perf's cache holds hard links, and making one counts as a change. */
        int64_t changed_ns =
                timespec_to_ns(file->status.st_nlink > 1 ? file->status.st_mtim : file->status.st_ctim);

        return evidence_allows_this_host(evidence) && is_same_inode(file, &wanted->identity) &&
               changed_ns <= evidence_latest_ns(evidence, wanted->time_ns) &&
               has_code_at(&file->elf->layout, wanted->file_offset, wanted->size);
}

/* perf reads the ids in its header at the very end, from whatever is at each path by then. */
static bool was_replaced_meanwhile(const Evidence *evidence, const WantedFile *wanted,
                                   const ImageFile *file) {
        if (wanted->identity.build.text[0] || wanted->identity.inode == 0 || image_is_jitted(wanted->path) ||
            !evidence_allows_this_host(evidence))
                return false;
        return evidence_is_in_rest(evidence, wanted->time_ns,
                                   timespec_to_ns(is_same_inode(file, &wanted->identity)
                                                          ? file->status.st_mtim
                                                          : file->status.st_ctim));
}

/* Takes the descriptor, which may be an error. */
static int open_elf(int taken_fd, ImageFile *file) {
        _cleanup_close_ int fd = taken_fd;

        elf_file_free(TAKE_PTR(file->elf));
        if (fd < 0)
                return fd;
        return fstat(fd, &file->status) < 0 ? negative_errno() : elf_file_open(fd, &file->elf);
}

static bool is_of_build(const ImageFile *file) {
        return file->elf && perf_build_id_matches(&file->build, file->elf->layout.build_id);
}

static int find_by_build(const Evidence *evidence, const WantedFile *wanted, int opened, ImageFile *file) {
        bool is_vdso = streq(wanted->path, VDSO_PATH);

        if (is_of_build(file) && !is_vdso && was_replaced_meanwhile(evidence, wanted, file)) {
                file->build = (PerfBuildId){ 0 };
                file->advice =
                        "the file was replaced while perf ran; record with `perf record --buildid-mmap`";
                return 0;
        }
        if (!is_of_build(file) &&
            open_elf(open_plain_file(evidence_cache_path(&file->build, is_vdso ? "vdso" : "elf").text, 0),
                     file) == -ENOMEM)
                return -ENOMEM;

        const BuildFinder *finder = wanted->finder;
        if (!is_of_build(file) && finder->open &&
            open_elf(finder->open(finder, file->build.text, wanted->path), file) == -ENOMEM)
                return -ENOMEM;
        if (!is_of_build(file))
                file->advice = opened == 0 ? "this host's file is of another build; " GIVE_THE_BUILD
                                           : "the file cannot be read on this host; " GIVE_THE_BUILD;
        return 0;
}

static const char *judge_without_build(const Evidence *evidence, const WantedFile *wanted, int opened,
                                       const ImageFile *file) {
        if (opened == -ENOEXEC)
                return NULL;
        if (opened < 0)
                return "the file cannot be read on this host, and the recording has no build id for "
                       "it; " KEEP_THE_BUILDS;
        if (streq(wanted->path, VDSO_PATH) ? wanted->has_our_vdso : is_unchanged(evidence, wanted, file))
                return NULL;
        if (wanted->files_of_path > 1)
                return "several files had that path, as in containers; record with `perf record "
                       "--buildid-mmap`";
        return "this host's file is another one or has changed, and the recording has no build id for "
               "it; " KEEP_THE_BUILDS;
}

static int find_debug_file(const char *path, ImageFile *file) {
        _cleanup_(image_file_deinit) ImageFile cached = { .build = file->build };

        int r = debug_file_find(file->elf, -1, path, &file->debug);
        if (r < 0 || file->debug.file)
                return r;
        r = open_elf(open_plain_file(evidence_cache_path(&file->build, "debug").text, 0), &cached);
        if (is_of_build(&cached))
                file->debug.file = TAKE_PTR(cached.elf);
        return r == -ENOMEM ? r : 0;
}

int image_file_find(const Evidence *evidence, const WantedFile *wanted, ImageFile *file) {
        file->build = wanted->identity.build;
        /* The header goes by path, and may list only one of a host's and its containers' files. */
        if (!file->build.text[0] &&
            wanted->files_of_path <= perf_header_count_files(evidence->header, wanted->path))
                file->build = perf_header_find_build(evidence->header, wanted->path);

        int opened = open_elf(streq(wanted->path, VDSO_PATH) ? vdso_copy_to_file()
                                                             : open_plain_file(wanted->path, 0),
                              file);
        if (opened == -ENOMEM)
                return opened;
        if (!file->build.text[0])
                file->advice = judge_without_build(evidence, wanted, opened, file);
        else if (find_by_build(evidence, wanted, opened, file) < 0)
                return -ENOMEM;

        if (file->advice)
                elf_file_free(TAKE_PTR(file->elf));
        return file->elf ? find_debug_file(wanted->path, file) : 0;
}
