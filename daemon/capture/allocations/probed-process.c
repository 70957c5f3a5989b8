#include "daemon/capture/allocations/probed-process.h"

#include <bpf/bpf.h>

#include "bpf/allocator-calls.h"

/* For a mapping whose record was lost, and to try again after a failure. */
#define EXAMINATION_INTERVAL_NS (10 * NS_PER_SEC)

static void give_up(uint64_t *group, const ProbeKit *kit) {
        if (*group != 0)
                probe_guard_give_up(kit->guard, TAKE_GENERIC(*group, 0));
}

static void give_up_allocator(ProbedAllocator *allocator, const ProbeKit *kit) {
        give_up(&allocator->entries, kit);
        give_up(&allocator->returns, kit);
}

static void detach(ProbedProcess *process, ProbeKit *kit) {
        if (TAKE_GENERIC(process->is_admitted, false)) {
                (void) bpf_map_delete_elem(kit->processes_fd, &process->member.pid);
                kit->admitted_count--;
        }
        ARRAY_FOREACH(allocator, &process->allocators)
                give_up_allocator(allocator, kit);
        process->has_returns = false;
}

void probed_process_deinit(ProbedProcess *process, ProbeKit *kit) {
        detach(process, kit);
        ARRAY_DEINIT(&process->allocators);
}

static void leave_unprobed(ProbedProcess *process, Shortfall shortfall, ProbeKit *kit) {
        probed_process_deinit(process, kit);
        process->shortfall = shortfall;
}

static void fail(ProbedProcess *process, int error, ProbeKit *kit) {
        leave_unprobed(process, error == -ESRCH || error == -ECANCELED ? SHORTFALL_NONE : SHORTFALL_FAILED,
                       kit);
        process->error = error;
}

/* Probes outlast an exec. So a file that is not mapped keeps them for a while: it may be about to be again,
 * and the new program's first allocations are then seen. */
static int follow_files(ProbedProcess *process, const ProcessFiles *files, int64_t now_ns, ProbeKit *kit) {
        size_t kept = 0;

        ARRAY_FOREACH(allocator, &process->allocators)
                allocator->missed_ns = allocator->missed_ns ?: now_ns;
        ARRAY_FOREACH(mapped, &files->allocators) {
                bool is_known = false;
                ARRAY_FOREACH(allocator, &process->allocators)
                        if (file_identity_equals(allocator->mapped.identity, mapped->identity)) {
                                allocator->mapped = *mapped;
                                allocator->missed_ns = 0;
                                is_known = true;
                        }
                if (!is_known &&
                    ARRAY_APPEND(&process->allocators, (ProbedAllocator){ .mapped = *mapped }) < 0)
                        return -ENOMEM;
        }
        ARRAY_FOREACH(allocator, &process->allocators) {
                if (allocator->missed_ns != 0 &&
                    (allocator->entries == 0 || now_ns - allocator->missed_ns >= SETTLE_NS)) {
                        give_up_allocator(allocator, kit);
                        continue;
                }
                if (allocator->missed_ns != 0)
                        process->examination_due_ns = now_ns + SETTLE_NS;
                process->allocators.items[kept++] = *allocator;
        }
        process->allocators.count = kept;
        return 0;
}

static int read_name(ProbedProcess *process, bool *ret_has_main_thread) {
        ProcessStatus status;
        ProcessStat stat;

        if (procfs_read_stat(process->member.pid, &stat) < 0 ||
            stat.start_ticks != process->member.start_ticks ||
            procfs_read_status(process->member.pid, &status) < 0 || status.has_exited)
                return -ESRCH;
        process->name = stat.name;
        *ret_has_main_thread = !stat.is_exiting && !status.zombie;
        return 0;
}

void probed_process_examine(ProbedProcess *process, const Member *member, ProbeKit *kit) {
        _cleanup_(process_files_deinit) ProcessFiles files = { 0 };
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        bool has_main_thread = false;

        /* The kernel finds the process by the thread that was its main one. An exec by another replaces that.
         */
        if (member->main_exits != process->member.main_exits)
                probed_process_deinit(process, kit);
        else if (member->mappings == process->member.mappings && now_ns < process->examination_due_ns)
                return;
        process->member = *member;
        process->examination_due_ns = now_ns + EXAMINATION_INTERVAL_NS;

        int r = read_name(process, &has_main_thread);
        if (r >= 0 && !has_main_thread) {
                process->examination_due_ns = now_ns + SETTLE_NS / 2; /* most likely it is exiting */
                leave_unprobed(process, SHORTFALL_NO_MAIN_THREAD, kit);
                return;
        }
        if (r >= 0 && !process->is_admitted && kit->admitted_count >= MAX_PROBED_PROCESSES) {
                process->examination_due_ns = now_ns + 5 * SETTLE_NS;
                leave_unprobed(process, SHORTFALL_TOO_MANY, kit);
                return;
        }
        if (r >= 0)
                r = process_files_read(member->pid, &kit->cache, &files)
                            ?: follow_files(process, &files, now_ns, kit);
        if (r < 0) {
                fail(process, r, kit);
                return;
        }

        process->traits = files.traits;
        process->is_unsafe = (files.traits & TRAIT_WALKS_STACKS) ||
                             process_has_unsafe_shadow_stack(member->pid, kit->kernel);
        if (files.traits & TRAIT_DOTNET) /* its own events tell of its allocations */
                leave_unprobed(process, SHORTFALL_NONE, kit);
        else if (process->allocators.count == 0)
                leave_unprobed(process, SHORTFALL_NO_ALLOCATOR, kit);
}

bool probed_processes_share_a_file(const ProbedProcess *a, const ProbedProcess *b) {
        ARRAY_FOREACH(of_a, &a->allocators)
                ARRAY_FOREACH(of_b, &b->allocators)
                        if (file_identity_may_equal(of_a->mapped.identity, of_b->mapped.identity))
                                return true;
        return false;
}

bool probed_process_has_files_of(const ProbedProcess *process, const ProbedProcess *other) {
        size_t count = 0;

        ARRAY_FOREACH(own, &process->allocators)
                ARRAY_FOREACH(theirs, &other->allocators)
                        count += file_identity_equals(own->mapped.identity, theirs->mapped.identity);
        return count == other->allocators.count;
}

static int admit(ProbedProcess *process, bool has_returns, ProbeKit *kit) {
        struct probed_process probed = { 0 };

        if (process->is_admitted && process->has_returns == has_returns)
                return 0;
        (void) bpf_map_lookup_elem(kit->processes_fd, &process->member.pid, &probed);
        probed.has_return_probes = has_returns;
        int r = bpf_map_update_elem(kit->processes_fd, &process->member.pid, &probed, BPF_ANY);
        if (r < 0)
                return r;
        kit->admitted_count += !TAKE_GENERIC(process->is_admitted, true);
        process->has_returns = has_returns;
        return 0;
}

void probed_process_give_up_returns(ProbedProcess *process, ProbeKit *kit) {
        int r = process->is_admitted ? admit(process, false, kit) : 0;

        ARRAY_FOREACH(allocator, &process->allocators)
                give_up(&allocator->returns, kit);
        if (r < 0)
                fail(process, r, kit);
}

static ProbeRequest make_request(const ProbedProcess *process, const ProbedAllocator *allocator,
                                 bool on_return, const ProbeKit *kit) {
        return (ProbeRequest){ .attach_type = kit->attach_type,
                               .program_fd = on_return ? kit->return_fd : kit->entry_fd,
                               .file_fd = -1,
                               .pid = process->member.pid,
                               .file = &allocator->mapped.file,
                               .on_return = on_return };
}

static int open_group(const ProbedProcess *process, ProbedAllocator *allocator, bool on_return,
                      ProbeKit *kit) {
        uint64_t *group = on_return ? &allocator->returns : &allocator->entries;
        if (*group != 0)
                return 0;

        _cleanup_close_ int fd = mapped_allocator_open(process->member.pid, &allocator->mapped);
        ProbeRequest request = make_request(process, allocator, on_return, kit);
        int r = MIN(fd, 0);

        request.file_fd = fd;
        *group = ++kit->last_group;
        for (size_t index = 0, count = probe_links_count(&request); index < count && r >= 0; index++) {
                ProbeLink link = { .fd = -1 };
                r = probe_guard_has_stopped(kit->guard) ? -ECANCELED
                                                        : probe_link_open(&request, index, &link);
                link.group = *group;
                if (r >= 0)
                        r = probe_guard_hold(kit->guard, link);
        }
        if (r < 0)
                give_up(group, kit);
        return r;
}

static size_t count_lacking_links(const ProbedProcess *process, bool with_returns, const ProbeKit *kit) {
        size_t count = 0;

        ARRAY_FOREACH(allocator, &process->allocators) {
                ProbeRequest entries = make_request(process, allocator, false, kit),
                             returns = make_request(process, allocator, true, kit);
                count += allocator->entries == 0 ? probe_links_count(&entries) : 0;
                count += allocator->returns == 0 && with_returns ? probe_links_count(&returns) : 0;
        }
        return count;
}

/* All or none: with a free unseen, every block would look like a leak. */
static int open_lacking_links(ProbedProcess *process, bool with_returns, ProbeKit *kit) {
        bool has_main_thread;
        int r = read_name(process, &has_main_thread); /* it may have gone since, and its pid to another */

        ARRAY_FOREACH(allocator, &process->allocators)
                if (r >= 0)
                        r = (with_returns ? open_group(process, allocator, true, kit) : 0)
                                    ?: open_group(process, allocator, false, kit);
        return r;
}

void probed_process_attach(ProbedProcess *process, Shortfall no_returns, ProbeKit *kit) {
        if (process->allocators.count == 0)
                return;

        bool with_returns = no_returns == SHORTFALL_NONE;
        size_t lacking = count_lacking_links(process, with_returns, kit);
        if (lacking > probe_guard_count_room(kit->guard) ||
            (!process->is_admitted && kit->admitted_count >= MAX_PROBED_PROCESSES)) {
                process->examination_due_ns = clock_now_ns(CLOCK_MONOTONIC) + 5 * SETTLE_NS;
                leave_unprobed(process, SHORTFALL_TOO_MANY, kit);
                return;
        }

        int r = lacking > 0 ? open_lacking_links(process, with_returns, kit) : 0;
        if (r == -ENOENT) { /* it has mapped something else meanwhile */
                process->examination_due_ns = 0;
                if (!process->is_admitted) /* the guard would not see its hits */
                        detach(process, kit);
                return;
        }
        if (r >= 0)
                r = admit(process, with_returns, kit);
        if (r < 0)
                fail(process, r, kit);
        else
                process->shortfall =
                        process->traits & TRAIT_OTHER_MALLOC ? SHORTFALL_OTHER_MALLOC : no_returns;
}

void probed_process_sweep(const ProbedProcess *process, const ProbeKit *kit) {
        ARRAY_FOREACH(allocator, &process->allocators) {
                _cleanup_close_ int fd = mapped_allocator_open(process->member.pid, &allocator->mapped);
                ProbeRequest request = make_request(process, allocator, false, kit);

                request.file_fd = fd;
                if (fd >= 0 && allocator->entries != 0)
                        probe_links_sweep(request);
        }
}
