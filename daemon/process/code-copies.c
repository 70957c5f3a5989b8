#include "daemon/process/code-copies.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/paths.h"
#include "common/base/text.h"
#include "common/elf/elf-file.h"
#include "daemon/runtimes/runtime-files.h"

#define HUGE_PAGE_BYTES (2 * MIB)
/* So many pieces of a copy are compared, from its first to its last. */
#define PROBES 16
#define PROBE_BYTES (4 * KIB)
/* Breakpoints, probes and relocations change a few bytes. */
#define MAX_CHANGED_PERCENT 5
#define PAGE_IS_PRESENT_OR_SWAPPED (UINT64_C(3) << 62)
/* These bound the work that a process can cause. */
#define MAX_FILES 32
#define MAX_COMPARISONS 64
#define MAX_LINES 200000

/* A mapping that may hold a copy. */
typedef struct Suspect {
        AddressRange range;
        uint64_t inode;
        bool is_explained;
} Suspect;

typedef struct Surveying {
        Errand errand;
        uint32_t tid;
        ARRAY(Suspect) suspects;
        size_t first_adjoining; /* of the suspects, that no other file's mapping has come after */
        unsigned file_count, comparison_count;
        CodeSurvey survey;
        int result;
} Surveying;

typedef enum Likeness {
        LIKENESS_SAME,
        LIKENESS_UNFINISHED, /* parts are still blank */
        LIKENESS_OTHER,
} Likeness;

typedef struct Comparison {
        int file_fd, memory_fd, page_map_fd;
} Comparison;

void code_survey_deinit(CodeSurvey *survey) {
        ARRAY_FOREACH(copy, &survey->copies)
                free((char *) copy->origin.path);
        ARRAY_DEINIT(&survey->copies);
        ARRAY_DEINIT(&survey->unproven);
        ARRAY_DEINIT(&survey->file_code);
}

static bool is_nameless(const MappingReport *report) {
        if (report->inode == 0)
                return report->path[0] != '[' || startswith(report->path, "[anon") ||
                       streq(report->path, "[heap]");
        return startswith(report->path, "/memfd:") || startswith(report->path, "/anon_hugepage") ||
               startswith(report->path, "/dev/zero") || startswith(report->path, "/SYSV");
}

/* A file on hugetlbfs may have any name. A JIT's heap has thousands of mappings, and no copy. */
bool mapping_may_hold_copy(const MappingReport *report) {
        return (is_nameless(report) || (report->start | report->end) % HUGE_PAGE_BYTES == 0) &&
               !runtime_files.is_code_heap(report->path);
}

static uint64_t page_floor(uint64_t address) {
        return address - address % (uint64_t) getpagesize();
}

/* To read a page that the process has yet to fill would keep it from getting a huge one. */
static bool is_filled(const Comparison *comparison, uint64_t address) {
        uint64_t entry = 0;
        off_t position = (off_t) (address / (uint64_t) getpagesize() * sizeof entry);

        return pread(comparison->page_map_fd, &entry, sizeof entry, position) > 0 &&
               entry & PAGE_IS_PRESENT_OR_SWAPPED;
}

static Likeness compare_bytes(const Comparison *comparison, const Suspect *suspect, AddressRange range,
                              uint64_t file_offset) {
        uint64_t first = range.start / PROBE_BYTES, count = (range.end - 1) / PROBE_BYTES - first + 1;
        uint64_t probes = MIN(count, (uint64_t) PROBES);
        Likeness likeness = LIKENESS_SAME;

        for (uint64_t i = 0; i < probes; i++) {
                uint64_t start = (first + i * (count - 1) / MAX(probes - 1, UINT64_C(1))) * PROBE_BYTES;
                AddressRange probe = address_range_common(
                        range, (AddressRange){ .start = start, .end = start + PROBE_BYTES });
                size_t size = probe.end - probe.start, changed = 0, foreign = 0, telling = 0;
                uint8_t ours[PROBE_BYTES], theirs[PROBE_BYTES];

                if (suspect->inode == 0 && !is_filled(comparison, probe.start))
                        memset(theirs, 0, size);
                else if (pread(comparison->memory_fd, theirs, size, (off_t) probe.start) != (ssize_t) size)
                        return LIKENESS_OTHER;
                if (pread(comparison->file_fd, ours, size,
                          (off_t) (file_offset + probe.start - range.start)) != (ssize_t) size)
                        return LIKENESS_OTHER;
                for (size_t j = 0; j < size; j++) {
                        changed += ours[j] != theirs[j];
                        foreign += ours[j] != theirs[j] && theirs[j] != 0;
                        telling += (ours[j] | theirs[j]) != 0;
                }
                if (foreign * 100 > telling * MAX_CHANGED_PERCENT)
                        return LIKENESS_OTHER;
                if (changed * 100 > telling * MAX_CHANGED_PERCENT)
                        likeness = LIKENESS_UNFINISHED;
        }
        return likeness;
}

static int add_copy(CodeSurvey *survey, CodeCopy copy) {
        copy.origin.path = strdup(copy.origin.path);
        if (copy.origin.path && ARRAY_APPEND(&survey->copies, copy) >= 0)
                return 0;
        free((char *) copy.origin.path);
        return -ENOMEM;
}

/* Tries the suspects from `first` on against the file's code, as it lies if it was loaded with that bias. */
static int compare(Surveying *surveying, size_t first, const ElfFile *file, uint64_t bias,
                   const MappingReport *origin) {
        _cleanup_close_ int memory_fd = open(proc_path(surveying->tid, "mem").text, O_RDONLY | O_CLOEXEC);
        _cleanup_close_ int page_map_fd =
                open(proc_path(surveying->tid, "pagemap").text, O_RDONLY | O_CLOEXEC);
        const Comparison comparison = { .file_fd = file->fd,
                                        .memory_fd = memory_fd,
                                        .page_map_fd = page_map_fd };
        CodeSurvey *survey = &surveying->survey;
        int r = 0;

        FOREACH_ARRAY(segment, file->layout.code, file->layout.code_count)
                for (size_t i = first; i < surveying->suspects.count && r >= 0; i++) {
                        Suspect *suspect = &surveying->suspects.items[i];
                        uint64_t start = segment->address + bias;
                        AddressRange range = address_range_common(
                                suspect->range,
                                (AddressRange){ .start = start, .end = start + segment->size });
                        if (range.start >= range.end || surveying->comparison_count++ >= MAX_COMPARISONS)
                                continue;

                        uint64_t file_offset = segment->file_offset + range.start - start;
                        Likeness likeness = compare_bytes(&comparison, suspect, range, file_offset);
                        suspect->is_explained |= likeness == LIKENESS_SAME;
                        r = ARRAY_APPEND(&survey->file_code, range);
                        if (r >= 0 && likeness == LIKENESS_SAME)
                                r = add_copy(survey, (CodeCopy){ .range = range,
                                                                 .file_offset = file_offset,
                                                                 .origin = *origin });
                        if (r >= 0 && likeness == LIKENESS_UNFINISHED)
                                r = ARRAY_APPEND(&survey->unproven, range);
                }
        return r;
}

/* Takes an O_PATH descriptor, and gives one for reading. */
static int if_origin(int path_fd, const MappingReport *origin) {
        _cleanup_close_ int fd = path_fd;
        struct stat status;

        return fd >= 0 && fstat(fd, &status) >= 0 && status.st_ino == origin->inode ? reopen_regular_file(fd)
                                                                                    : -ENOENT;
}

static int open_origin(uint32_t tid, const MappingReport *origin) {
        ProcPath link = proc_path(tid, "map_files/%" PRIx64 "-%" PRIx64, origin->start, origin->end);
        _cleanup_close_ int path_fd = open(link.text, O_PATH | O_CLOEXEC);
        if (path_fd >= 0)
                return reopen_regular_file(path_fd);

        /* That takes a capability. */
        _cleanup_close_ int root_fd = open(proc_path(tid, "root").text, O_PATH | O_DIRECTORY | O_CLOEXEC);
        return if_origin(open_in_root(root_fd, origin->path, O_PATH), origin);
}

/* A file's data follows its code, so something of the file is left above a copy. It is from the start of the
 * file only if that is tiny. */
static int compare_with_file_above(Surveying *surveying, const MappingReport *origin) {
        _cleanup_close_ int fd = open_origin(surveying->tid, origin);
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        int r = 0;
        if (fd < 0 || elf_file_open(fd, &file) < 0)
                return 0;

        /* Two segments can share a page of the file. */
        uint64_t tried_bias = 1;
        ARRAY_FOREACH(segment, &file->segments) {
                uint64_t bias = origin->start - origin->file_offset + segment->p_offset - segment->p_vaddr;
                if (r >= 0 && segment->p_type == PT_LOAD &&
                    page_floor(segment->p_offset) <= origin->file_offset &&
                    origin->file_offset < segment->p_offset + segment->p_filesz &&
                    TAKE_GENERIC(tried_bias, bias) != bias)
                        r = compare(surveying, surveying->first_adjoining, file, bias, origin);
        }
        return r;
}

/* libhugetlbfs moves the program's data too, and leaves nothing of its file. */
static int compare_with_program(Surveying *surveying) {
        ProcessStat stat;
        size_t kept = 0;
        if (procfs_read_stat(surveying->tid, &stat) < 0)
                return 0;

        ARRAY_FOREACH(suspect, &surveying->suspects)
                if (!suspect->is_explained && suspect->range.start < stat.code_end &&
                    stat.code_start < suspect->range.end)
                        surveying->suspects.items[kept++] = *suspect;
        surveying->suspects.count = kept;
        if (kept == 0)
                return 0;

        const ProcPath link = proc_path(surveying->tid, "exe");
        _cleanup_close_ int fd = open(link.text, O_RDONLY | O_CLOEXEC);
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        char path[PATH_MAX] = "";
        struct stat status;
        if (fd < 0 || fstat(fd, &status) < 0 || readlink(link.text, path, sizeof path - 1) < 0 ||
            elf_file_open(fd, &file) < 0 || file->layout.code_count == 0)
                return 0;

        const MappingReport origin = { .device = status.st_dev, .inode = status.st_ino, .path = path };
        return compare(surveying, 0, file, stat.code_start - file->layout.code[0].address, &origin);
}

static int take_mapping(Surveying *surveying, const MappingReport *report, bool is_executable) {
        const AddressRange range = { .start = report->start, .end = report->end };
        int r = 0;

        if (report->inode != 0 && !is_nameless(report)) {
                const Suspect *last = surveying->suspects.count > surveying->first_adjoining
                                              ? &surveying->suspects.items[surveying->suspects.count - 1]
                                              : NULL;
                if (last && last->inode != report->inode &&
                    (report->file_offset > 0 || report->start - last->range.end <= HUGE_PAGE_BYTES) &&
                    surveying->file_count++ < MAX_FILES)
                        r = compare_with_file_above(surveying, report);
                if (!mapping_may_hold_copy(report))
                        surveying->first_adjoining = surveying->suspects.count;
                if (r >= 0 && is_executable)
                        r = ARRAY_APPEND(&surveying->survey.file_code, range);
        }
        if (r >= 0 && is_executable && mapping_may_hold_copy(report))
                r = ARRAY_APPEND(&surveying->suspects, (Suspect){ .range = range, .inode = report->inode });
        return r;
}

static void run_survey(Errand *errand) {
        Surveying *surveying = (Surveying *) errand;
        _cleanup_(fclosep) FILE *maps = fopen(proc_path(surveying->tid, "maps").text, "re");
        _cleanup_free_ char *line = NULL;
        size_t capacity = 0;
        int r = maps ? 0 : negative_errno();

        for (unsigned count = 0; r >= 0 && count < MAX_LINES && getline(&line, &capacity, maps) > 0;
             count++) {
                MappingReport report = { 0 };
                bool is_executable = procfs_parse_mapping(line, &report);
                r = take_mapping(surveying, &report, is_executable);
        }
        surveying->result = r < 0 ? r : compare_with_program(surveying);
}

static void discard_survey(Errand *errand) {
        Surveying *surveying = (Surveying *) errand;

        ARRAY_DEINIT(&surveying->suspects);
        code_survey_deinit(&surveying->survey);
        free(surveying);
}

int code_survey_take(Errands *errands, uint32_t tid, CodeSurvey *ret) {
        Surveying *surveying = malloc(sizeof *surveying);
        if (!surveying)
                return -ENOMEM;

        *surveying = (Surveying){ .errand = { .run = run_survey, .discard = discard_survey }, .tid = tid };
        int r = errands_run(errands, OBSTACLE_THREAD, tid, &surveying->errand);
        if (r < 0)
                return r;

        r = surveying->result;
        if (r >= 0)
                *ret = TAKE_STRUCT(surveying->survey);
        discard_survey(&surveying->errand);
        return r;
}
