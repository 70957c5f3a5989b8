#include "convert/read/perf-data/machine.h"

#include "convert/read/text/text-scan.h"
#include "convert/stream/named-frames.h"

#define IDLE_NAME "swapper"
#define EXITED_NAME "[exited]"

int machine_init(Machine *machine, ReadContext *context, const Evidence *evidence) {
        *machine = (Machine){
                .tasks.catalog = context->catalog,
                .images = { .context = context, .evidence = evidence },
                .kernel = { .context = context, .evidence = evidence },
                .jit = { .context = context, .evidence = evidence, .speller = &machine->speller }
        };

        return tasks_rename(&machine->tasks, 0, 0, IDLE_NAME, false, 0)
                       ?: tasks_rename(&machine->tasks, PERF_NO_ID, PERF_NO_ID, EXITED_NAME, false, 0);
}

void machine_deinit(Machine *machine) {
        tasks_deinit(&machine->tasks);
        images_deinit(&machine->images);
        perf_kernel_deinit(&machine->kernel);
        jit_names_deinit(&machine->jit);
        perf_stacks_deinit(&machine->speller);
        id_map_deinit(&machine->cgroups);
}

static void read_identity(Cursor *body, uint16_t misc, FileIdentity *identity) {
        if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
                uint8_t size = (uint8_t) cursor_u32(body);
                identity->build =
                        perf_build_id_of(scan_before(cursor_bytes(body, PERF_BUILD_ID_BYTES), size));
        } else {
                /* On Btrfs and on an overlay, the device is not the one that stat() gives. */
                cursor_skip(body, 2 * sizeof(uint32_t));
                identity->inode = cursor_u64(body);
                identity->generation = cursor_u64(body);
        }
        cursor_skip(body, 2 * sizeof(uint32_t));
}

static int apply_mapping(Machine *machine, struct perf_event_header head, Cursor *body) {
        uint32_t pid = cursor_u32(body), tid = cursor_u32(body);
        uint64_t start = cursor_u64(body), size = cursor_u64(body), file_offset = cursor_u64(body);
        uint64_t end = start + MIN(size, UINT64_MAX - start);
        FileIdentity identity;

        memset(&identity, 0, sizeof identity);
        if (head.type == PERF_RECORD_MMAP2)
                read_identity(body, head.misc, &identity);
        const char *path = cursor_string(body);
        uint16_t mode = head.misc & PERF_RECORD_MISC_CPUMODE_MASK;
        if (body->failed || start == end || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
            mode == PERF_RECORD_MISC_GUEST_USER)
                return 0;
        if (mode == PERF_RECORD_MISC_KERNEL)
                return perf_kernel_add_mapping(
                        &machine->kernel, path,
                        perf_stacks_spell_module(&machine->speller, bytes_of_text(path), start),
                        &identity.build,
                        &(Mapping){ .start = start, .end = end, .file_offset = file_offset });

        CodeMapping mapping = { .start = start, .end = end, .file_offset = file_offset, .maker_pid = pid };
        bool is_code = !(head.misc & PERF_RECORD_MISC_MMAP_DATA);
        if (is_code && images_put(&machine->images, path, &identity, &mapping.image) < 0)
                return -ENOMEM;

        int r = tasks_map(&machine->tasks, pid, tid, &mapping, is_code);
        if (r < 0 || !is_code || mapping.image)
                return r;

        Task *task;
        return tasks_get(&machine->tasks, pid, tid, &task)
                       ?: jit_names_note_process(&machine->jit, task->process);
}

static int apply_name(Machine *machine, uint16_t misc, Cursor *body, int64_t time_ns) {
        uint32_t pid = cursor_u32(body), tid = cursor_u32(body);
        return tasks_rename(&machine->tasks, pid, tid, cursor_string(body), misc & PERF_RECORD_MISC_COMM_EXEC,
                            time_ns);
}

static int apply_fork_or_exit(Machine *machine, struct perf_event_header head, Cursor *body,
                              int64_t time_ns) {
        uint32_t pid = cursor_u32(body), parent_pid = cursor_u32(body), tid = cursor_u32(body),
                 parent_tid = cursor_u32(body);

        if (head.type == PERF_RECORD_FORK)
                return tasks_fork(&machine->tasks, pid, tid, parent_pid, parent_tid,
                                  !(head.misc & PERF_RECORD_MISC_FORK_EXEC), time_ns);

        const TaskProcess *ended = tasks_exit(&machine->tasks, tid);
        if (ended)
                jit_names_note_exit(&machine->jit, ended, time_ns);
        return 0;
}

static int apply_kernel_symbol(Machine *machine, Cursor *body) {
        uint64_t start = cursor_u64(body), size = cursor_u32(body);
        uint16_t type = cursor_u16(body), flags = cursor_u16(body);
        const char *name = cursor_string(body);

        return perf_kernel_add_function(&machine->kernel, start, size, type == PERF_RECORD_KSYMBOL_TYPE_BPF,
                                        flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? "" : name);
}

static int apply_cgroup(Machine *machine, Cursor *body) {
        uint64_t id = cursor_u64(body);
        uint32_t path;

        if (catalog_put_text(machine->tasks.catalog, bytes_of_text(cursor_string(body)), &path) < 0)
                return -ENOMEM;
        return path == CATALOG_NONE ? 0 : id_map_put_number(&machine->cgroups, id, path);
}

static int apply(Machine *machine, struct perf_event_header head, Cursor *body, int64_t time_ns) {
        switch (head.type) {
        case PERF_RECORD_MMAP:
        case PERF_RECORD_MMAP2:
                return apply_mapping(machine, head, body);
        case PERF_RECORD_COMM:
                return apply_name(machine, head.misc, body, time_ns);
        case PERF_RECORD_FORK:
        case PERF_RECORD_EXIT:
                return apply_fork_or_exit(machine, head, body, time_ns);
        case PERF_RECORD_KSYMBOL:
                return apply_kernel_symbol(machine, body);
        case PERF_RECORD_CGROUP:
                return apply_cgroup(machine, body);
        default:
                return 0;
        }
}

int machine_apply(Machine *machine, const PerfDataRecord *record, int64_t time_ns, Error *error) {
        Cursor body = record->body;

        int r = apply(machine, record->head, &body, time_ns);
        if (r == -E2BIG)
                return error_set(error, r,
                                 "has millions of mappings at one time, which is over the limit. Record "
                                 "fewer processes");
        return r == 0 && body.failed ? error_damage(error, record->offset, ": a record is too short") : r;
}

int machine_locate_unknown(Machine *machine, uint32_t *ret_location) {
        return catalog_put_named_location(machine->tasks.catalog, bytes_of_text(""), bytes_of_text(""),
                                          ret_location);
}

int machine_locate(Machine *machine, TaskProcess *process, uint64_t address, uint32_t *ret_location) {
        uint64_t known = id_map_get_number(&process->locations, address);
        if (known > 0) {
                *ret_location = (uint32_t) (known - 1);
                return 0;
        }

        const CodeMapping *mapping = task_process_find(process, address);
        if (!mapping)
                return machine_locate_unknown(machine, ret_location);

        int r = mapping->image ? images_locate(&machine->images, mapping, address, ret_location)
                               : jit_names_locate(&machine->jit, process, mapping, address, ret_location);
        return r < 0 ? r : id_map_put_number(&process->locations, address, (uint64_t) *ret_location + 1);
}
