#include "tests/tools/replay/originals.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/base/cursor.h"
#include "common/base/id-map.h"
#include "tests/tools/replay/captured.h"

typedef ARRAY(MappingReport) Mappings;

/* A word of the first stack that points into code. */
typedef struct CodeWord {
        uint16_t index, mapping;
} CodeWord;

typedef struct Take {
        Captured captured;
        ARRAY(CodeWord) code_words;
} Take;

typedef struct Original {
        Mappings mappings; /* the program's own is the first */
        ARRAY(Take) takes;
        size_t next;
} Original;

struct Originals {
        Errands *errands;
        void *file; /* mapped, so that it does not count as the daemon's own memory */
        size_t file_bytes;
        IdMap by_pid;
};

struct StandIn {
        uint32_t pid;
        Original *original;
        uint64_t shifts[]; /* for each of the original's mappings */
};

DEFINE_CLEANUP(Originals *, originals_free)

void originals_free(Originals *originals) {
        if (!originals)
                return;

        ID_MAP_FOREACH(entry, &originals->by_pid) {
                Original *original = entry->pointer;
                ARRAY_FOREACH(take, &original->takes)
                        ARRAY_DEINIT(&take->code_words);
                ARRAY_DEINIT(&original->takes);
                ARRAY_DEINIT(&original->mappings);
                free(original);
        }
        id_map_deinit(&originals->by_pid);
        if (originals->file_bytes > 0)
                munmap(originals->file, originals->file_bytes);
        errands_free(originals->errands);
        free(originals);
}

static int add_mapping(const MappingReport *report, void *userdata) {
        return ARRAY_APPEND((Mappings *) userdata, *report);
}

/* Returns the count of mappings if none holds the address. */
static size_t find_mapping(const Mappings *mappings, uint64_t address) {
        size_t count = ARRAY_COUNT_AT_OR_BELOW(mappings, address);
        return count > 0 && address < mappings->items[count - 1].end ? count - 1 : mappings->count;
}

static int get_original(Originals *originals, uint32_t pid, Original **ret) {
        if ((*ret = id_map_get(&originals->by_pid, pid)))
                return 0;

        _cleanup_free_ Original *original = calloc(1, sizeof *original);
        if (!original || id_map_put(&originals->by_pid, pid, original) < 0)
                return -ENOMEM;
        *ret = TAKE_PTR(original);
        return procfs_read_mappings(originals->errands, pid, add_mapping, &(*ret)->mappings);
}

static int read_take(Originals *originals, Cursor *file) {
        Bytes header = cursor_bytes(file, sizeof(Captured));
        if (file->failed)
                return -EBADMSG;

        Take take = { .captured = *(const Captured *) header.data };
        CapturedSample *sample = &take.captured.sample;
        sample->kernel_frames =
                (const void *) cursor_bytes(file, sample->kernel_frame_count * sizeof(uint64_t)).data;
        sample->user.chain =
                (const void *) cursor_bytes(file, sample->user.chain_count * sizeof(uint64_t)).data;
        FOREACH_ARRAY(stack, sample->user.stacks, ELEMENTSOF(sample->user.stacks))
                stack->data = cursor_bytes(file, stack->size).data;

        Original *original;
        int r = file->failed ? -EBADMSG : get_original(originals, take.captured.pid, &original);
        if (r < 0 || (r = ARRAY_APPEND(&original->takes, take)) < 0)
                return r;

        Take *stored = &original->takes.items[original->takes.count - 1];
        const uint64_t *words = (const void *) sample->user.stacks[0].data;
        for (size_t i = 0; i < sample->user.stacks[0].size / sizeof *words && r >= 0; i++) {
                size_t mapping = find_mapping(&original->mappings, words[i]);
                if (mapping < original->mappings.count)
                        r = ARRAY_APPEND(&stored->code_words,
                                         (CodeWord){ .index = (uint16_t) i, .mapping = (uint16_t) mapping });
        }
        return r;
}

int originals_load(const char *path, Originals **ret) {
        _cleanup_(originals_freep) Originals *originals = calloc(1, sizeof *originals);
        if (!originals || errands_new(&originals->errands) < 0)
                return -ENOMEM;

        _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
        struct stat status;
        if (fd < 0 || fstat(fd, &status) < 0 ||
            (originals->file = mmap(NULL, (size_t) status.st_size, PROT_READ, MAP_SHARED, fd, 0)) ==
                    MAP_FAILED)
                return negative_errno();
        originals->file_bytes = (size_t) status.st_size;

        for (Cursor file = cursor_make(originals->file, originals->file_bytes, 0);
             cursor_remaining(&file) > 0;) {
                int r = read_take(originals, &file);
                if (r < 0)
                        return r;
        }
        *ret = TAKE_PTR(originals);
        return 0;
}

static bool shows_the_same(const MappingReport *a, const MappingReport *b) {
        return a->device == b->device && a->inode == b->inode && a->file_offset == b->file_offset &&
               a->end - a->start == b->end - b->start;
}

static StandIn *stand_in_for(Original *original, uint32_t pid, const Mappings *mappings) {
        StandIn *stand_in = calloc(1, sizeof *stand_in + original->mappings.count * sizeof(uint64_t));
        if (!stand_in)
                return NULL;

        stand_in->pid = pid;
        stand_in->original = original;
        for (size_t i = 0; i < original->mappings.count; i++)
                ARRAY_FOREACH(mapping, mappings)
                        if (shows_the_same(mapping, &original->mappings.items[i]))
                                stand_in->shifts[i] = mapping->start - original->mappings.items[i].start;
        return stand_in;
}

int stand_in_new(Originals *originals, uint32_t pid, StandIn **ret) {
        Mappings mappings = { 0 };
        int r = procfs_read_mappings(originals->errands, pid, add_mapping, &mappings);
        _cleanup_free_ MappingReport *program = mappings.items;

        *ret = NULL;
        ID_MAP_FOREACH(entry, &originals->by_pid) {
                Original *original = entry->pointer;
                if (program && original->mappings.count > 0 &&
                    shows_the_same(program, original->mappings.items))
                        return (*ret = stand_in_for(original, pid, &mappings)) ? 0 : -ENOMEM;
        }
        return r;
}

static void move_words(const StandIn *stand_in, uint64_t *words, size_t count) {
        FOREACH_ARRAY(word, words, count) {
                size_t mapping = find_mapping(&stand_in->original->mappings, *word);
                if (mapping < stand_in->original->mappings.count)
                        *word += stand_in->shifts[mapping];
        }
}

CapturedRecord *stand_in_next_sample(const StandIn *stand_in) {
        Original *original = stand_in->original;
        const Take *take = &original->takes.items[original->next++ % original->takes.count];
        CapturedRecord *record = record_new_sample(&take->captured.sample);
        if (!record)
                return NULL;

        UserContext *user = &record->sample.user;
        ARRAY_FOREACH(word, &take->code_words)
                ((uint64_t *) user->stacks[0].data)[word->index] += stand_in->shifts[word->mapping];
        move_words(stand_in, user->registers, ELEMENTSOF(user->registers));
        move_words(stand_in, (uint64_t *) user->chain, user->chain_count);
        record->pid = record->tid = stand_in->pid;
        record->comm = take->captured.comm;
        return record;
}
