#include "daemon/runtimes/binary-looks.h"

#include "common/base/paths.h"
#include "common/base/quota.h"
#include "daemon/runtimes/runtimes.h"

/* Each takes about a KiB. */
#define MAX_LOOKS 256
/* The event loop waits for it. A file that needs more is left to the workers. */
#define MAX_LOOK_BYTES (16 * MIB)

typedef struct Looking {
        Errand errand;
        int path_fd;
        BinaryLook look;
} Looking;

void binary_looks_deinit(BinaryLooks *looks) {
        ID_MAP_FOREACH(entry, &looks->by_file) {
                buffer_deinit(&((BinaryLook *) entry->pointer)->facts);
                free(entry->pointer);
        }
        id_map_deinit(&looks->by_file);
}

const BinaryLook *binary_looks_find(const BinaryLooks *looks, const MappedFile *file) {
        return looks->by_file.count > 0 ? id_map_get(&looks->by_file, mapped_file_identity(file)) : NULL;
}

static const BinaryLook *add(BinaryLooks *looks, const MappedFile *file, const BinaryLook *look) {
        if (looks->by_file.count >= MAX_LOOKS)
                binary_looks_deinit(looks);

        uint64_t key = mapped_file_identity(file);
        BinaryLook *kept = id_map_get(&looks->by_file, key) ?: calloc(1, sizeof *kept);
        if (!kept || id_map_put(&looks->by_file, key, kept) < 0) {
                free(kept);
                return NULL;
        }
        buffer_clear(&kept->facts);
        buffer_append(&kept->facts, look->facts.data, look->facts.size);
        kept->runtime = kept->facts.failed ? NULL : look->runtime;
        kept->layout = look->layout;
        return kept->facts.failed ? NULL : kept;
}

static bool grant(void *granted_bytes, size_t bytes) {
        return (*(size_t *) granted_bytes += bytes) <= MAX_LOOK_BYTES;
}

static void take_look(Errand *errand) {
        Looking *looking = (Looking *) errand;
        _cleanup_close_ int path_fd = TAKE_FD(looking->path_fd);
        _cleanup_close_ int fd = reopen_regular_file(path_fd);
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        Quota quota = { grant, &(size_t){ 0 } };

        if (fd < 0 || elf_file_open(fd, &file) < 0)
                return;
        quota_impose(&quota);
        const BinaryRuntime *runtime = runtimes_detect(file, &looking->look.facts);
        quota_impose(NULL);
        looking->look.runtime = quota.was_refused || looking->look.facts.failed ? NULL : runtime;
        looking->look.layout = file->layout;
}

static void discard_looking(Errand *errand) {
        Looking *looking = (Looking *) errand;

        closep(&looking->path_fd);
        buffer_deinit(&looking->look.facts);
        free(looking);
}

const BinaryLook *binary_looks_take(BinaryLooks *looks, Errands *errands, MappedFile *file, uint32_t tid) {
        uint64_t device;
        _cleanup_close_ int fd = mapped_file_borrow(file, tid, &device);
        Looking *looking = fd >= 0 ? malloc(sizeof *looking) : NULL;
        if (!looking)
                return NULL;

        *looking = (Looking){ { .run = take_look, .discard = discard_looking }, .path_fd = TAKE_FD(fd) };
        if (errands_run(errands, OBSTACLE_DEVICE, device, &looking->errand) < 0)
                return NULL;

        const BinaryLook *look = add(looks, file, &looking->look);
        discard_looking(&looking->errand);
        return look;
}

const BinaryLook *binary_looks_learn(BinaryLooks *looks, MappedFile *file) {
        const Binary *binary = NULL;

        (void) mapped_file_get_binary(file, &binary);
        return binary && binary->runtime
                       ? add(looks, file,
                             &(BinaryLook){ binary->runtime, binary->runtime_facts, binary->layout })
                       : NULL;
}

uint64_t binary_look_bias(const BinaryLook *look, const LiveMapping *mapping) {
        uint64_t file_start = mapping->start - mapping->file_offset;

        FOREACH_ARRAY(segment, look->layout.code, look->layout.code_count)
                if (mapping->file_offset < segment->file_offset + segment->size &&
                    segment->file_offset < mapping->end - file_start)
                        return file_start + segment->file_offset - segment->address;
        return file_start;
}
