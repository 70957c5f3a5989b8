#include "daemon/runtimes/dotnet/lines.h"

#include <fcntl.h>

#include "common/base/text.h"
#include "common/nettrace/utf16.h"
#include "daemon/base/debug-log.h"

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

typedef struct Search {
        Assembly *assembly;
        bool is_found;
} Search;

/* It either looks for some PDBs, or reads one. */
typedef struct LinesJob {
        Job job;
        RuntimeSource *source;
        DotnetLines *lines;
        const Root *root;
        MemoryBudget *budget;
        ARRAY(Search) searches;
        Assembly *to_read;
        size_t room_bytes;
        int result;
        PortablePdb pdb;
} LinesJob;

static void assembly_free(Assembly *assembly) {
        free(assembly->clue.path);
        free(assembly->clue.assembly_path);
        portable_pdb_deinit(&assembly->pdb);
        free(assembly);
}

DEFINE_CLEANUP(Assembly *, assembly_free)

void dotnet_lines_deinit(DotnetLines *lines) {
        if (lines->maps.budget)
                memory_budget_charge(lines->maps.budget, MEMORY_CODE_NAMES, -(ssize_t) lines->pdb_bytes);
        ARRAY_FOREACH(assembly, &lines->assemblies)
                assembly_free(*assembly);
        ARRAY_DEINIT(&lines->assemblies);
        il_maps_deinit(&lines->incoming);
        code_map_clear(&lines->maps);
        id_map_deinit(&lines->unoptimized_code);
        interner_deinit(&lines->pdb_ids);
        id_map_deinit(&lines->assembly_of_module);
}

/* The PDB's path is that on the machine that built it, which may have run Windows. */
static char *path_beside(const char *assembly_path, const char *pdb_path) {
        const char *name = path_basename(pdb_path), *backslash = strrchr(name, '\\');
        char *path;

        return asprintf(&path, "%.*s%s", (int) (path_basename(assembly_path) - assembly_path), assembly_path,
                        backslash ? backslash + 1 : name) < 0
                       ? NULL
                       : path;
}

static uint64_t number_assembly(DotnetLines *lines, const PdbId *id, const char *path, const char *pdb_path) {
        uint32_t number;
        if (interner_find(&lines->pdb_ids, id, sizeof *id, &number))
                return FIRST_ASSEMBLY + number;

        _cleanup_(assembly_freep) Assembly *assembly =
                lines->assemblies.count < MAX_ASSEMBLIES ? calloc(1, sizeof *assembly) : NULL;
        if (!assembly)
                return MODULE_WITHOUT_PDB;
        assembly->clue =
                (PdbClue){ .id = *id, .path = path_beside(path, pdb_path), .assembly_path = strdup(path) };
        if (!assembly->clue.path || !assembly->clue.assembly_path ||
            ARRAY_RESERVE(&lines->assemblies, lines->assemblies.count + 1) < 0 ||
            interner_put(&lines->pdb_ids, id, sizeof *id, &number) < 0)
                return MODULE_WITHOUT_PDB;
        lines->assemblies.items[lines->assemblies.count++] = TAKE_PTR(assembly);
        return FIRST_ASSEMBLY + number;
}

void dotnet_lines_add_module(DotnetLines *lines, uint64_t module_id, const char *path, Cursor rest) {
        _cleanup_(buffer_deinit) Buffer pdb_path = { 0 };
        PdbId id;

        utf16_read(&rest, &pdb_path); /* the path of its native image */
        buffer_clear(&pdb_path);
        (void) cursor_u16(&rest); /* the runtime's instance */
        cursor_copy(&rest, &id, sizeof id);
        (void) cursor_u32(&rest); /* the PDB's age */
        utf16_read(&rest, &pdb_path);

        /* One that was loaded from memory has a name for a path. */
        bool names_pdb = !rest.failed && path[0] == '/' && pdb_path.size > 0 &&
                         MAX(strlen(path), pdb_path.size) < MAX_PATH_BYTES && buffer_text(&pdb_path);
        dotnet_lines_remove_module(lines, module_id);
        if (lines->assembly_of_module.count < MAX_MODULES)
                (void) id_map_put_number(&lines->assembly_of_module, module_id,
                                         names_pdb ? number_assembly(lines, &id, path, buffer_text(&pdb_path))
                                                   : MODULE_WITHOUT_PDB);
}

void dotnet_lines_remove_module(DotnetLines *lines, uint64_t module_id) {
        (void) id_map_remove(&lines->assembly_of_module, module_id);
}

static void run(Job *job) {
        LinesJob *work = (LinesJob *) job;
        _cleanup_close_ int own_root_fd = work->root ? -1 : open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
        int root_fd = work->root ? work->root->fd : own_root_fd;

        ARRAY_FOREACH(search, &work->searches)
                search->is_found = pdb_exists(root_fd, &search->assembly->clue);
        if (work->to_read)
                work->result =
                        pdb_load(root_fd, &work->to_read->clue, work->budget, work->room_bytes, &work->pdb);
}

static const char *explain(int error) {
        return error == -ESTALE    ? "is another build's"
               : error == -EBADMSG ? "is damaged, or is not a portable one"
               : error == -ENOBUFS ? "finds no room in the memory for names"
                                   : "can't be read";
}

static void take_pdb(LinesJob *work) {
        Assembly *assembly = work->to_read;

        assembly->state = work->result < 0 ? PDB_NONE : PDB_READ;
        assembly->pdb = work->pdb;
        work->lines->pdb_bytes += portable_pdb_size_bytes(&assembly->pdb);
        work->lines->unread_count--;
        work->source->names.version++; /* for frames that have gone without */
        if (work->result == -ENOBUFS && work->budget)
                memory_budget_report_shortage(work->budget, MEMORY_CODE_NAMES);
        if (work->result < 0)
                log_process(work->source->target.pid, "no lines for %s: its PDB %s",
                            assembly->clue.assembly_path, explain(work->result));
}

static void finish(Job *job) {
        LinesJob *work = (LinesJob *) job;

        ARRAY_FOREACH(search, &work->searches) {
                search->assembly->state = search->is_found ? PDB_FOUND : PDB_NONE;
                work->lines->unread_count += search->is_found;
        }
        if (work->to_read)
                take_pdb(work);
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
        LinesJob *work = lines->deadline_ns == 0 ? job_new(lines, source) : NULL;
        if (!work)
                return;

        ARRAY_FOREACH(assembly, &lines->assemblies)
                if ((*assembly)->state == PDB_SOUGHT)
                        (void) ARRAY_APPEND(&work->searches, (Search){ .assembly = *assembly });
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
        if (lines->incoming.batch.size == 0)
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
        if (lines->incoming.batch.size > 0)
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

void dotnet_lines_read_for(DotnetLines *lines, RuntimeSource *source, const CapturedFrame *frames,
                           size_t count, int64_t time_ns) {
        if (lines->unread_count == 0 || lines->deadline_ns != 0 ||
            workers_are_rationed(source->host->workers))
                return;

        FOREACH_ARRAY(frame, frames, count) {
                JitSymbol code;
                IlMapHead head;
                Cursor map;
                if (frame->kind != FRAME_NATIVE || !find_map(lines, frame->id, time_ns, &code, &head, &map))
                        continue;

                Assembly *assembly = lines->assemblies.items[head.assembly];
                LinesJob *work = assembly->state == PDB_FOUND ? job_new(lines, source) : NULL;
                if (work) {
                        work->to_read = assembly;
                        submit(work);
                        return;
                }
        }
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

bool dotnet_lines_find(const DotnetLines *lines, const JitSymbol *method, uint64_t address, int64_t time_ns,
                       PdbLine *ret) {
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
