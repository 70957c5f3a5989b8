#include "daemon/runtimes/dotnet/lines.h"

#include <fcntl.h>

#include "common/base/text.h"
#include "common/nettrace/utf16.h"
#include "daemon/base/debug-log.h"
#include "daemon/runtimes/dotnet/methods.h"
#include "daemon/runtimes/dotnet/ready-to-run.h"
#include "daemon/runtimes/dotnet/stubs.h"

#define PATIENCE_NS (500 * NS_PER_MS)
/* Another thread's event may tell of a module after its methods, but not this much later. */
#define MODULE_PATIENCE_NS (5 * NS_PER_SEC)
/* A big app has a thousand assemblies. */
#define MAX_ASSEMBLIES 4096
#define MAX_MODULES 32768
#define MAX_UNOPTIMIZED_METHODS 65536
#define MAX_PATH_BYTES 1024

enum {
        MODULE_UNKNOWN,
        MODULE_WITHOUT_PDB,
        FIRST_ASSEMBLY,
};

typedef enum PdbState {
        PDB_UNSOUGHT,
        PDB_SOUGHT,
        PDB_FOUND,
        PDB_READ,
        PDB_NONE,
} PdbState;

struct Assembly {
        PdbClue clue; /* never changes, so workers may read it */
        PdbState state;
        PortablePdb pdb;
};

struct MappedImage {
        LiveMapping mapping; /* without its source; it and the path never change */
        char *path;
        Assembly *assembly; /* once its PDB is found */
        bool is_read;
        PrecompiledMaps maps;
};

/* For an assembly of which the runtime has told, or else for an image, which tells its own clue. */
typedef struct Search {
        Assembly *assembly;
        MappedImage *image;
        PdbClue clue;
        bool is_found;
} Search;

/* It either looks for some PDBs, or reads one, or reads an image's maps. */
typedef struct LinesJob {
        Job job;
        RuntimeSource *source;
        DotnetLines *lines;
        const Root *root;
        uint32_t pid, tid;
        MemoryBudget *budget;
        ARRAY(Search) searches;
        Assembly *to_read;
        MappedImage *image_to_read;
        size_t room_bytes;
        int result;
        PortablePdb pdb;
        PrecompiledMaps maps;
} LinesJob;

static void assembly_free(Assembly *assembly) {
        pdb_clue_deinit(&assembly->clue);
        portable_pdb_deinit(&assembly->pdb);
        free(assembly);
}

static void image_free(MappedImage *image) {
        free(image->path);
        precompiled_maps_deinit(&image->maps);
        free(image);
}

void dotnet_lines_deinit(DotnetLines *lines) {
        if (lines->maps.budget)
                memory_budget_charge(lines->maps.budget, MEMORY_CODE_NAMES, -(ssize_t) lines->pdb_bytes);
        ARRAY_FOREACH(assembly, &lines->assemblies)
                assembly_free(*assembly);
        ARRAY_DEINIT(&lines->assemblies);
        ARRAY_FOREACH(image, &lines->images)
                image_free(*image);
        ARRAY_DEINIT(&lines->images);
        code_map_clear(&lines->images_with_pdb);
        il_maps_deinit(&lines->incoming);
        code_map_clear(&lines->maps);
        id_map_deinit(&lines->unoptimized_code);
        interner_deinit(&lines->pdb_ids);
        id_map_deinit(&lines->assembly_of_module);
}

/* Takes the clue if it is new. */
static uint64_t number_assembly(DotnetLines *lines, PdbClue *clue) {
        uint32_t number;
        if (interner_find(&lines->pdb_ids, &clue->id, sizeof clue->id, &number))
                return FIRST_ASSEMBLY + number;

        _cleanup_free_ Assembly *assembly =
                lines->assemblies.count < MAX_ASSEMBLIES ? calloc(1, sizeof *assembly) : NULL;
        if (!assembly || ARRAY_RESERVE(&lines->assemblies, lines->assemblies.count + 1) < 0 ||
            interner_put(&lines->pdb_ids, &clue->id, sizeof clue->id, &number) < 0)
                return MODULE_WITHOUT_PDB;
        assembly->clue = TAKE_STRUCT(*clue);
        lines->assemblies.items[lines->assemblies.count++] = TAKE_PTR(assembly);
        return FIRST_ASSEMBLY + number;
}

void dotnet_lines_add_module(DotnetLines *lines, uint64_t module_id, const char *path, Cursor rest) {
        _cleanup_(buffer_deinit) Buffer pdb_path = { 0 };
        _cleanup_(pdb_clue_deinit) PdbClue clue = { 0 };
        PdbId id;

        utf16_read(&rest, &pdb_path); /* the path of its native image */
        buffer_clear(&pdb_path);
        (void) cursor_u16(&rest); /* the runtime's instance */
        cursor_copy(&rest, &id, sizeof id);
        (void) cursor_u32(&rest); /* the PDB's age */
        utf16_read(&rest, &pdb_path);

        /* One that was loaded from memory has a name for a path. */
        bool names_pdb = !rest.failed && path[0] == '/' && pdb_path.size > 0 &&
                         MAX(strlen(path), pdb_path.size) < MAX_PATH_BYTES && buffer_text(&pdb_path) &&
                         pdb_clue_init(&clue, &id, path, buffer_text(&pdb_path)) >= 0;
        dotnet_lines_remove_module(lines, module_id);
        if (lines->assembly_of_module.count < MAX_MODULES)
                (void) id_map_put_number(&lines->assembly_of_module, module_id,
                                         names_pdb ? number_assembly(lines, &clue) : MODULE_WITHOUT_PDB);
}

void dotnet_lines_remove_module(DotnetLines *lines, uint64_t module_id) {
        (void) id_map_remove(&lines->assembly_of_module, module_id);
}

void dotnet_lines_add_image(DotnetLines *lines, const LiveMapping *mapping, const char *path) {
        ARRAY_FOREACH(known, &lines->images) /* a process may be read anew */
                if ((*known)->mapping.start == mapping->start && streq((*known)->path, path))
                        return;

        MappedImage *image = lines->images.count < MAX_ASSEMBLIES && strlen(path) < MAX_PATH_BYTES
                                     ? malloc(sizeof *image)
                                     : NULL;
        if (!image)
                return;
        *image = (MappedImage){ .mapping = { .start = mapping->start,
                                             .end = mapping->end,
                                             .file_offset = mapping->file_offset },
                                .path = strdup(path) };
        if (!image->path || ARRAY_APPEND(&lines->images, image) < 0)
                image_free(image);
}

static bool run_search(const LinesJob *work, int root_fd, Search *search) {
        if (search->assembly)
                return pdb_exists(root_fd, &search->assembly->clue);

        _cleanup_close_ int fd = dotnet_open_image(work->pid, work->tid, &search->image->mapping);
        return fd >= 0 && pdb_clue_read(&search->clue, fd, search->image->path) >= 0 &&
               pdb_exists(root_fd, &search->clue);
}

static int read_image(LinesJob *work) {
        _cleanup_close_ int fd = dotnet_open_image(work->pid, work->tid, &work->image_to_read->mapping);
        int r = fd < 0 ? fd : ready_to_run_read_maps(fd, &work->maps);
        if (r < 0)
                return r;

        size_t size = precompiled_maps_size_bytes(&work->maps);
        if (size <= work->room_bytes && pdb_take_memory(work->budget, size))
                return 0;
        precompiled_maps_deinit(&work->maps);
        return -ENOBUFS;
}

static void run(Job *job) {
        LinesJob *work = (LinesJob *) job;
        _cleanup_close_ int own_root_fd = work->root ? -1 : open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
        int root_fd = work->root ? work->root->fd : own_root_fd;

        ARRAY_FOREACH(search, &work->searches)
                search->is_found = run_search(work, root_fd, search);
        if (work->to_read)
                work->result =
                        pdb_load(root_fd, &work->to_read->clue, work->budget, work->room_bytes, &work->pdb);
        if (work->image_to_read)
                work->result = read_image(work);
}

static const char *explain(int error) {
        switch (error) {
        case -ESTALE:
                return "its PDB is another build's";
        case -EBADMSG:
                return "its PDB is damaged, or is not a portable one";
        case -ENOEXEC:
                return "its ReadyToRun code is of a newer .NET";
        case -ENOBUFS:
                return "they find no room in the memory for names";
        default:
                return strerror(-error);
        }
}

static void take_reading(LinesJob *work) {
        Assembly *assembly = work->to_read;
        MappedImage *image = work->image_to_read;

        if (image) {
                image->is_read = true;
                image->maps = work->maps;
        } else {
                assembly->state = work->result < 0 ? PDB_NONE : PDB_READ;
                assembly->pdb = work->pdb;
        }
        work->lines->pdb_bytes +=
                portable_pdb_size_bytes(&work->pdb) + precompiled_maps_size_bytes(&work->maps);
        work->lines->unread_count--;
        work->source->names.version++; /* for frames that have gone without */
        if (work->result == -ENOBUFS && work->budget)
                memory_budget_report_shortage(work->budget, MEMORY_CODE_NAMES);
        if (work->result < 0)
                log_process(work->source->target.pid, "no lines for %s: %s",
                            image ? image->path : assembly->clue.assembly_path, explain(work->result));
}

static void take_search(DotnetLines *lines, Search *search) {
        MappedImage *image = search->image;
        uint64_t number = image && search->is_found ? number_assembly(lines, &search->clue) : MODULE_UNKNOWN;
        Assembly *assembly = number >= FIRST_ASSEMBLY ? lines->assemblies.items[number - FIRST_ASSEMBLY]
                                                      : search->assembly;

        pdb_clue_deinit(&search->clue);
        if (!assembly)
                return;
        if (assembly->state == PDB_UNSOUGHT || assembly->state == PDB_SOUGHT) {
                assembly->state = search->is_found ? PDB_FOUND : PDB_NONE;
                lines->unread_count += search->is_found;
        }
        if (!image)
                return;

        const Code code = { .start = image->mapping.start,
                            .size = image->mapping.end - image->mapping.start,
                            .has_data = true };
        image->assembly = assembly;
        lines->unread_count++;
        code_map_add(&lines->images_with_pdb, &code, (Bytes){ (const void *) &image, sizeof(MappedImage *) });
}

static void finish(Job *job) {
        LinesJob *work = (LinesJob *) job;

        ARRAY_FOREACH(search, &work->searches)
                take_search(work->lines, search);
        if (work->to_read || work->image_to_read)
                take_reading(work);
        work->lines->deadline_ns = 0;
        if (!work->source->detached)
                work->source->kind->dispatch(work->source);

        source_unref(work->source);
        ARRAY_DEINIT(&work->searches);
        free(work);
}

static LinesJob *job_new(DotnetLines *lines, RuntimeSource *source) {
        LinesJob *work = malloc(sizeof *work);

        if (work)
                *work = (LinesJob){ .job = { .run = run, .finish = finish, .lane = source_lane(source) },
                                    .source = source,
                                    .lines = lines,
                                    .root = source->root,
                                    .pid = source->target.pid,
                                    .tid = source->target.tid,
                                    .budget = lines->maps.budget,
                                    .room_bytes = MAX_CODE_MAP_BYTES - lines->pdb_bytes,
                                    .result = -ECANCELED };
        return work;
}

static void submit(LinesJob *work) {
        source_ref(work->source);
        work->lines->deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
        workers_submit(work->source->host->workers, &work->job);
}

static void seek_pdbs(DotnetLines *lines, RuntimeSource *source) {
        LinesJob *work = job_new(lines, source);
        if (!work)
                return;

        ARRAY_FOREACH(assembly, &lines->assemblies)
                if ((*assembly)->state == PDB_SOUGHT)
                        (void) ARRAY_APPEND(&work->searches, (Search){ .assembly = *assembly });
        while (lines->sought_image_count < lines->images.count) {
                const Search search = { .image = lines->images.items[lines->sought_image_count++] };
                (void) ARRAY_APPEND(&work->searches, search);
        }
        if (work->searches.count > 0)
                submit(work);
        else
                free(work);
}

static uint64_t key_of_method(const IlMapHead *head) {
        return (uint64_t) head->assembly << 32 | head->row;
}

/* Returns false if it has to wait. */
static bool settle_map(DotnetLines *lines, const Code *code, Bytes map, int64_t now_ns) {
        IlMapHead head;
        memcpy(&head, map.data, sizeof head);

        uint64_t number = id_map_get_number(&lines->assembly_of_module, head.module_id);
        if (number < FIRST_ASSEMBLY)
                return number == MODULE_WITHOUT_PDB || code->since_ns < now_ns - MODULE_PATIENCE_NS;

        head.assembly = (uint32_t) (number - FIRST_ASSEMBLY);
        Assembly *assembly = lines->assemblies.items[head.assembly];
        if (assembly->state == PDB_UNSOUGHT || assembly->state == PDB_SOUGHT) {
                assembly->state = PDB_SOUGHT;
                return false;
        }
        if (assembly->state == PDB_NONE)
                return true;

        _cleanup_(buffer_deinit) Buffer kept = { 0 };
        buffer_append(&kept, &head, sizeof head);
        buffer_append(&kept, map.data + sizeof head, map.size - sizeof head);
        if (!kept.failed)
                code_map_add(&lines->maps, code, (Bytes){ kept.data, kept.size });
        if (head.is_unoptimized && lines->unoptimized_code.count < MAX_UNOPTIMIZED_METHODS &&
            code->start != 0)
                (void) id_map_put_number(&lines->unoptimized_code, key_of_method(&head), code->start);
        return true;
}

void dotnet_lines_settle(DotnetLines *lines, RuntimeSource *source) {
        if (lines->deadline_ns != 0)
                return;

        _cleanup_(buffer_deinit) Buffer batch = TAKE_STRUCT(lines->incoming.batch);
        Cursor rest = cursor_make(batch.data, batch.failed ? 0 : batch.size, 0);
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        uint64_t version = lines->maps.version;
        Code code;

        for (Bytes map; code_unpack(&rest, &code, &map);)
                if (!settle_map(lines, &code, map, now_ns))
                        code_pack(&lines->incoming.batch, &code, map);
        source->names.version += lines->maps.version != version;
        if (lines->incoming.batch.size > 0 || lines->sought_image_count < lines->images.count)
                seek_pdbs(lines, source);
}

/* Leaves the cursor after the head. */
static bool find_map(const DotnetLines *lines, uint64_t address, int64_t time_ns, JitSymbol *ret_code,
                     IlMapHead *ret_head, Cursor *ret_map) {
        if (!code_map_find(&lines->maps, address, time_ns, ret_code))
                return false;
        *ret_map = cursor_make(ret_code->name, ret_code->name_size, 0);
        cursor_copy(ret_map, ret_head, sizeof *ret_head);
        return true;
}

static MappedImage *find_image(const DotnetLines *lines, uint64_t address) {
        MappedImage *image = NULL;
        JitSymbol code;

        if (code_map_find(&lines->images_with_pdb, address, INT64_MAX, &code))
                memcpy(&image, code.name, sizeof(MappedImage *));
        return image;
}

/* Returns true if it has started a job. */
static bool read_for_frame(DotnetLines *lines, RuntimeSource *source, uint64_t address, int64_t time_ns) {
        JitSymbol code;
        IlMapHead head;
        Cursor map;
        MappedImage *image = find_image(lines, address);
        if (!image && !find_map(lines, address, time_ns, &code, &head, &map))
                return false;

        Assembly *assembly = image ? image->assembly : lines->assemblies.items[head.assembly];
        bool lacks_maps = image && !image->is_read && assembly->state == PDB_READ;
        LinesJob *work = assembly->state == PDB_FOUND || lacks_maps ? job_new(lines, source) : NULL;
        if (!work)
                return false;

        if (lacks_maps)
                work->image_to_read = image;
        else
                work->to_read = assembly;
        submit(work);
        return true;
}

void dotnet_lines_read_for(DotnetLines *lines, RuntimeSource *source, const CapturedFrame *frames,
                           size_t count, int64_t time_ns) {
        if (lines->unread_count == 0 || lines->deadline_ns != 0 ||
            workers_are_rationed(source->host->workers))
                return;

        FOREACH_ARRAY(frame, frames, count)
                if (frame->kind == FRAME_NATIVE && read_for_frame(lines, source, frame->id, time_ns))
                        return;
}

/* The JIT starts an entry only where the IL's stack is empty, and the C# compiler keeps variables there from
 * one statement to the next. So an entry may hold several. In optimised code a statement may also have none
 * since it needs no code, which the method's first tier tells apart. */
static int64_t end_of_entry(const DotnetLines *lines, const IlMapHead *head, Cursor map, int64_t il_offset) {
        uint64_t key = key_of_method(head), address = id_map_get_number(&lines->unoptimized_code, key);
        int64_t end = il_map_next(map, il_offset);
        JitSymbol code;
        IlMapHead other;

        if (head->is_unoptimized || !find_map(lines, address, INT64_MAX, &code, &other, &map) ||
            key_of_method(&other) != key)
                return end;
        int64_t unoptimized_end = il_map_next(map, il_offset);
        return MIN(end, unoptimized_end);
}

static bool find_precompiled(const MappedImage *image, const JitSymbol *method, uint64_t address,
                             PdbLine *ret) {
        uint64_t file_offset = method->start - image->mapping.start + image->mapping.file_offset;
        uint32_t row;
        Cursor map;
        if (!bytes_equal_text(method->tier, DOTNET_PRECOMPILED_TIER) ||
            !precompiled_maps_find(&image->maps, file_offset, &row, &map))
                return false;

        int64_t start = il_map_find(map, address - method->start);
        return portable_pdb_find(&image->assembly->pdb, row, start, il_map_next(map, start), ret);
}

bool dotnet_lines_find(const DotnetLines *lines, const JitSymbol *method, uint64_t address, int64_t time_ns,
                       PdbLine *ret) {
        const MappedImage *image = find_image(lines, address);
        if (image)
                return find_precompiled(image, method, address, ret);

        JitSymbol code;
        IlMapHead head;
        Cursor map;
        if (!find_map(lines, address, time_ns, &code, &head, &map) || code.start != method->start ||
            code.end != method->end || head.name_digest != il_map_digest_name(bytes_of_text(method->name)))
                return false;

        int64_t start = il_map_find(map, address - code.start);
        return portable_pdb_find(&lines->assemblies.items[head.assembly]->pdb, head.row, start,
                                 end_of_entry(lines, &head, map, start), ret);
}
