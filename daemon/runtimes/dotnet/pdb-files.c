#include "daemon/runtimes/dotnet/pdb-files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/base/paths.h"
#include "common/base/text.h"
#include "daemon/runtimes/dotnet/pe-image.h"

/* Most have under 1 MiB, but one may hold its sources. */
#define MAX_PDB_BYTES (64 * MIB)
#define EMBEDDED_SIGNATURE 0x4244504d

/* The whole PDB, which is in memory only while it is parsed. */
typedef struct Scratch {
        MemoryBudget *budget;
        uint8_t *data;
        size_t size;
} Scratch;

void pdb_clue_deinit(PdbClue *clue) {
        free(TAKE_PTR(clue->path));
        free(TAKE_PTR(clue->assembly_path));
}

int pdb_clue_init(PdbClue *clue, const PdbId *id, const char *assembly_path, const char *built_path) {
        const char *name = path_basename(built_path), *backslash = strrchr(name, '\\'); /* of Windows */
        int folder_bytes = (int) (path_basename(assembly_path) - assembly_path);

        *clue = (PdbClue){ .id = *id, .assembly_path = strdup(assembly_path) };
        if (asprintf(&clue->path, "%.*s%s", folder_bytes, assembly_path, backslash ? backslash + 1 : name) <
            0)
                clue->path = NULL;
        return clue->path && clue->assembly_path ? 0 : -ENOMEM;
}

int pdb_clue_read(PdbClue *clue, int fd, const char *assembly_path) {
        _cleanup_(pe_image_deinit) PeImage image = { 0 };
        Bytes signature;
        const char *built_path;
        PdbId id;

        pe_image_open(&image, fd, 0);
        if (!pe_image_find_pdb(&image, &signature, &built_path))
                return -ENOENT;
        memcpy(&id, signature.data, sizeof id);
        return pdb_clue_init(clue, &id, assembly_path, built_path);
}

bool pdb_take_memory(MemoryBudget *budget, size_t bytes) {
        return !budget || (memory_budget_used(budget, MEMORY_CODE_NAMES) + bytes <=
                                   memory_budget_limit(budget, MEMORY_CODE_NAMES) / 4 * 3 &&
                           memory_budget_take(budget, MEMORY_CODE_NAMES, bytes));
}

static int scratch_reserve(Scratch *scratch, uint64_t size) {
        if (size == 0)
                return -EBADMSG;
        if (size > MAX_PDB_BYTES || !pdb_take_memory(scratch->budget, size))
                return -ENOBUFS;
        scratch->size = size;
        scratch->data = malloc(size);
        return scratch->data ? 0 : -ENOMEM;
}

static void scratch_deinit(Scratch *scratch) {
        if (scratch->budget)
                memory_budget_charge(scratch->budget, MEMORY_CODE_NAMES, -(ssize_t) scratch->size);
        free(scratch->data);
}

static int parse(const Scratch *scratch, const PdbId *id, size_t room_bytes, PortablePdb *ret) {
        _cleanup_(portable_pdb_deinit) PortablePdb pdb = { 0 };
        int r = portable_pdb_parse((Bytes){ scratch->data, scratch->size }, id, &pdb);
        if (r < 0)
                return r;

        size_t size = portable_pdb_size_bytes(&pdb);
        if (size > room_bytes || !pdb_take_memory(scratch->budget, size))
                return -ENOBUFS;
        *ret = TAKE_STRUCT(pdb);
        return 0;
}

static int open_file(int root_fd, const char *path) {
        _cleanup_close_ int path_fd = open_in_root(root_fd, path, O_PATH);
        return path_fd < 0 ? path_fd : reopen_plain_file(path_fd);
}

bool pdb_exists(int root_fd, const PdbClue *clue) {
        _cleanup_close_ int beside_fd = open_in_root(root_fd, clue->path, O_PATH);
        if (beside_fd >= 0)
                return true;

        _cleanup_close_ int fd = open_file(root_fd, clue->assembly_path);
        _cleanup_(pe_image_deinit) PeImage image = { 0 };
        if (fd < 0)
                return false;
        pe_image_open(&image, fd, 0);
        return pe_image_find_embedded_pdb(&image).size > 0;
}

static int inflate_all(Cursor packed, Scratch *scratch) {
        z_stream stream = { .next_in = packed.data,
                            .avail_in = (unsigned) packed.size,
                            .next_out = scratch->data,
                            .avail_out = (unsigned) scratch->size };
        if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
                return -ENOMEM;

        bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
        (void) inflateEnd(&stream);
        return is_whole ? 0 : -EBADMSG;
}

int pdb_load_embedded(int fd, const PdbId *id, MemoryBudget *budget, size_t room_bytes, PortablePdb *ret) {
        _cleanup_(scratch_deinit) Scratch scratch = { .budget = budget };
        _cleanup_(pe_image_deinit) PeImage image = { 0 };

        pe_image_open(&image, fd, 0);
        PeDebugData place = pe_image_find_embedded_pdb(&image);
        Cursor data = pe_image_read(&image, place.address, place.size);
        if (cursor_u32(&data) != EMBEDDED_SIGNATURE)
                return -ENOENT;

        int r = scratch_reserve(&scratch, cursor_u32(&data));
        if (r >= 0)
                r = inflate_all(cursor_split(&data, cursor_remaining(&data)), &scratch);
        return r < 0 ? r : parse(&scratch, id, room_bytes, ret);
}

static int load_beside(int root_fd, const PdbClue *clue, MemoryBudget *budget, size_t room_bytes,
                       PortablePdb *ret) {
        _cleanup_(scratch_deinit) Scratch scratch = { .budget = budget };
        _cleanup_close_ int fd = open_file(root_fd, clue->path);
        struct stat status;
        if (fd < 0 || fstat(fd, &status) < 0)
                return -ENOENT;

        int r = scratch_reserve(&scratch, (uint64_t) status.st_size);
        if (r < 0)
                return r;
        if (pread(fd, scratch.data, scratch.size, 0) != (ssize_t) scratch.size)
                return -EBADMSG;
        return parse(&scratch, &clue->id, room_bytes, ret);
}

int pdb_load(int root_fd, const PdbClue *clue, MemoryBudget *budget, size_t room_bytes, PortablePdb *ret) {
        int beside = load_beside(root_fd, clue, budget, room_bytes, ret);
        if (beside >= 0)
                return beside;

        _cleanup_close_ int fd = open_file(root_fd, clue->assembly_path);
        int embedded = fd < 0 ? -ENOENT : pdb_load_embedded(fd, &clue->id, budget, room_bytes, ret);
        return embedded == -ENOENT ? beside : embedded;
}
