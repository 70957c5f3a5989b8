#include "daemon/runtimes/runtimes.h"

#include <assert.h>
#include <poll.h>
#include <sys/epoll.h>

#include "common/base/clock.h"
#include "common/base/id-map.h"
#include "common/base/text.h"
#include "daemon/runtimes/binary-looks.h"
#include "daemon/runtimes/fork-origin.h"
#include "daemon/runtimes/table.h"

/* Detaching is a connection and a message, which only a hung file system holds up. */
#define DETACH_PATIENCE_NS NS_PER_SEC
#define DETACH_POLL_MS 10
#define EVENTS_AT_ONCE 32
#define SERIAL_KIND_SHIFT 60
#define SERIAL_GENERATION_SHIFT 56
/* A process that goes on forking and exiting must not keep all that came before it. */
#define MAX_GENERATIONS 8

struct JitCode {
        size_t references;
        int64_t since_ns, until_ns;
        JitCode *older;  /* had the pid before */
        JitCode *parent; /* with a reference; or NULL */
        int64_t forked_ns;
        size_t heir_count; /* its sources stay attached for these */
        bool is_forgotten, knows_origin;
        Target target;
        RuntimeSource
                *sources[]; /* one for each row of the table; NULL for a runtime that it does not have */
};

struct Runtimes {
        SourceHost *host;
        IdMap by_pid; /* the newest of each, which holds a reference like the older ones */
        BinaryLooks looks;
};

#define FOREACH_SOURCE(source, code)                          \
        FOREACH_ARRAY(source, (code)->sources, runtime_count) \
                if (*(source))

/* The code itself, then its ancestors. */
#define FOREACH_GENERATION(each, first)                        \
        for (                                                  \
                struct {                                       \
                        const JitCode *code;                   \
                        uint64_t depth;                        \
                } each = { (first) };                          \
                (each).code && (each).depth < MAX_GENERATIONS; \
                (each).code = (each).code->parent, (each).depth++)

const BinaryRuntime *runtimes_detect(ElfFile *file, Buffer *facts) {
        FOREACH_ARRAY(kind, runtime_table, runtime_count)
                if ((*kind)->binary && (*kind)->binary->detect(file, facts))
                        return (*kind)->binary;
        return NULL;
}

int runtimes_open_events(const RuntimesOptions *options, Error *error, RuntimeEvents **list) {
        FOREACH_ARRAY(kind, runtime_table, runtime_count) {
                int r = (*kind)->open_events ? (*kind)->open_events(options, error, list) : 0;
                if (r < 0)
                        return r;
                if (*list)
                        list = &(*list)->next;
        }
        return 0;
}

int runtimes_new(Workers *workers, const RuntimesOptions *options, RuntimeEvents *events, Runtimes **ret) {
        assert(runtime_count <= 1 << (64 - SERIAL_KIND_SHIFT));

        _cleanup_free_ Runtimes *runtimes = calloc(1, sizeof *runtimes);
        int r = runtimes ? source_host_new(workers, options, &runtimes->host) : -ENOMEM;
        if (r < 0)
                return r;

        runtimes->host->events = events;
        *ret = TAKE_PTR(runtimes);
        return 0;
}

JitCode *jit_code_ref(JitCode *code) {
        if (code)
                code->references++;
        return code;
}

void jit_code_unref(JitCode *code) {
        while (code && --code->references == 0) {
                FOREACH_SOURCE(source, code)
                        source_unref(*source);
                free(TAKE_GENERIC(code, code->parent));
        }
}

static void detach_unless_needed(JitCode *code) {
        for (; code && code->is_forgotten; code = code->parent) {
                FOREACH_SOURCE(source, code)
                        if (code->heir_count == 0 || !(*source)->kind->is_inherited)
                                source_detach(*source);
                if (code->heir_count > 0 || !code->parent)
                        return;
                code->parent->heir_count--;
        }
}

static void release_with_older(JitCode *newest) {
        for (JitCode *code; (code = newest);) {
                newest = TAKE_PTR(code->older);
                code->is_forgotten = true;
                detach_unless_needed(code);
                jit_code_unref(code);
        }
}

void runtimes_free(Runtimes *runtimes) {
        if (!runtimes)
                return;

        ID_MAP_FOREACH(entry, &runtimes->by_pid)
                release_with_older(entry->pointer);
        id_map_deinit(&runtimes->by_pid);
        binary_looks_deinit(&runtimes->looks);

        int64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + DETACH_PATIENCE_NS;
        while (runtimes->host->urgent_job_count > 0 && clock_now_ns(CLOCK_MONOTONIC) < deadline_ns) {
                (void) poll(&(struct pollfd){ workers_fd(runtimes->host->workers), POLLIN }, 1,
                            DETACH_POLL_MS);
                workers_finish_jobs(runtimes->host->workers);
        }
        source_host_unref(runtimes->host);
        free(runtimes);
}

bool runtimes_are_present(const Runtimes *runtimes) {
        return runtimes->by_pid.count > 0;
}

bool runtimes_want_haste(const Runtimes *runtimes) {
        return clock_now_ns(CLOCK_MONOTONIC) < runtimes->host->haste_until_ns;
}

int runtimes_fd(const Runtimes *runtimes) {
        return runtimes->host->epoll_fd;
}

static void wake_if_due(RuntimeSource *source, int64_t now_ns) {
        int64_t wake_ns = TAKE_GENERIC(source->wake_ns, 0);
        if (wake_ns > now_ns)
                source_wake_at(source, wake_ns);
        else if (wake_ns != 0)
                source->kind->dispatch(source);
}

static void on_timer(Runtimes *runtimes) {
        uint64_t expirations;
        if (read(runtimes->host->timer_fd, &expirations, sizeof expirations) < 0)
                return; /* it was set anew meanwhile */

        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        runtimes->host->timer_ns = 0;
        ID_MAP_FOREACH(entry, &runtimes->by_pid)
                for (JitCode *code = entry->pointer; code; code = code->older)
                        FOREACH_SOURCE(source, code)
                                wake_if_due(*source, now_ns);
}

void runtimes_dispatch(Runtimes *runtimes) {
        struct epoll_event events[EVENTS_AT_ONCE];
        int count = epoll_wait(runtimes->host->epoll_fd, events, EVENTS_AT_ONCE, 0);

        for (int i = 0; i < count; i++) {
                RuntimeSource *source = events[i].data.ptr;
                if (source)
                        source->kind->dispatch(source);
                else
                        on_timer(runtimes);
        }
}

static JitCode *find_running(const Runtimes *runtimes, uint32_t pid) {
        JitCode *code = id_map_get(&runtimes->by_pid, pid);
        return code && code->until_ns == INT64_MAX ? code : NULL;
}

static void end_running(Runtimes *runtimes, const CapturedRecord *record) {
        JitCode *code = find_running(runtimes, record->pid);
        if (code)
                code->until_ns = record->time_ns;
}

static JitCode *begin(Runtimes *runtimes, const CapturedRecord *record, const Target *target) {
        _cleanup_free_ JitCode *code = calloc(1, sizeof *code + runtime_count * sizeof(RuntimeSource *));
        if (!code)
                return NULL;

        *code = (JitCode){ .references = 1,
                           .since_ns = record->time_ns,
                           .until_ns = INT64_MAX,
                           .older = id_map_get(&runtimes->by_pid, record->pid),
                           .target = *target };
        return id_map_put(&runtimes->by_pid, record->pid, code) < 0 ? NULL : TAKE_PTR(code);
}

/* A process that began after the record only has the same pid. */
static bool read_target(const CapturedRecord *record, Target *ret) {
        return target_read(record->pid, ret) >= 0 && ret->start_ns <= record->time_ns + NS_PER_MS;
}

static RuntimeSource *add_source(Runtimes *runtimes, JitCode *code, size_t row, const Clue *clue) {
        RuntimeSource **source = &code->sources[row];

        if (!*source)
                *source = source_new(runtime_table[row], runtimes->host, &code->target, clue);
        if (*source)
                (*source)->frame_kind = FRAME_OF_RUNTIME + (uint32_t) row;
        return *source;
}

static void attach(Runtimes *runtimes, const CapturedRecord *record, size_t row, const Clue *clue) {
        Target target;
        JitCode *code = find_running(runtimes, record->pid);
        if (!code && read_target(record, &target))
                code = begin(runtimes, record, &target);
        if (code && code->target.pid != 0)
                (void) add_source(runtimes, code, row, clue);
}

static void follow_clue(Runtimes *runtimes, const CapturedRecord *record, const Clue *clue) {
        for (size_t row = 0; row < runtime_count; row++)
                if (runtime_table[row]->recognizes && runtime_table[row]->recognizes(clue))
                        attach(runtimes, record, row, clue);
}

static size_t row_of(const BinaryRuntime *runtime) {
        size_t row = 0;

        while (row < runtime_count && runtime_table[row]->binary != runtime)
                row++;
        assert(row < runtime_count);
        return row;
}

bool runtimes_supplies_frames(const BinaryRuntime *runtime) {
        return runtime_table[row_of(runtime)]->supply_frames;
}

static RuntimeSource *find_supplier(const JitCode *code) {
        FOREACH_ARRAY(source, code ? code->sources : NULL, code ? runtime_count : 0)
                if (*source && (*source)->kind->supply_frames)
                        return *source;
        return NULL;
}

static Clue clue_of(const BinaryLook *look, const LiveMapping *mapping) {
        return (Clue){ .mapping_path = mapping->source->path,
                       .thread_name = "",
                       .facts = { look->facts.data, look->facts.size },
                       .bias = binary_look_bias(look, mapping),
                       .file_identity = mapped_file_identity(mapping->source->file) };
}

/* The samples of a process that is gone still have their frames, so it needs a source too. */
static bool attach_supplier(Runtimes *runtimes, const CapturedRecord *record, const BinaryRuntime *runtime,
                            const Clue *clue, const Scope *cgroups) {
        JitCode *code = find_running(runtimes, record->pid);
        Target target;

        if (!code &&
            (!read_target(record, &target) || (cgroups && target_has_left_cgroups(&target, cgroups))))
                target = (Target){ 0 };
        code = code ?: begin(runtimes, record, &target);
        return code && !find_supplier(code) && add_source(runtimes, code, row_of(runtime), clue);
}

bool runtimes_attach(Runtimes *runtimes, const CapturedRecord *sample, const LiveMapping *mapping,
                     const Scope *cgroups) {
        if (cgroups)
                (void) runtimes_let_go_if_moved(runtimes, sample->pid, cgroups);

        const JitCode *newest = id_map_get(&runtimes->by_pid, sample->pid);
        if (newest && newest->until_ns != INT64_MAX && newest->until_ns > sample->time_ns)
                return false; /* it has left the scope since */

        const BinaryLook *look = binary_looks_learn(&runtimes->looks, mapping->source->file);
        if (!look)
                return false;

        const Clue clue = clue_of(look, mapping);
        return attach_supplier(runtimes, sample, look->runtime, &clue, cgroups);
}

static bool is_suggestive(const char *path) {
        const char *name = path_basename(path);

        FOREACH_ARRAY(kind, runtime_table, runtime_count)
                if ((*kind)->suggests && (*kind)->suggests(name))
                        return true;
        return false;
}

/* Frames that are captured at the tick need their runtime attached before the first one. */
static void attach_early(Runtimes *runtimes, const CapturedRecord *record, const LiveMapping *mapping) {
        MappedFile *file = mapping->source->file;
        const BinaryLook *look = file ? binary_looks_find(&runtimes->looks, file) : NULL;
        if (file && !look && is_suggestive(mapping->source->path))
                look = binary_looks_take(&runtimes->looks, runtimes->host->options.errands, file,
                                         procfs_living_thread(record->pid, record->tid));
        if (!look || !look->runtime || !runtimes_supplies_frames(look->runtime))
                return;

        const Clue clue = clue_of(look, mapping);
        RuntimeSource *source = find_supplier(find_running(runtimes, record->pid));
        if (!source)
                (void) attach_supplier(runtimes, record, look->runtime, &clue, NULL);
        else if (source->file_identity == clue.file_identity && source->supplier.bias != clue.bias &&
                 !look->runtime->maps_code_again) {
                source->supplier.bias = clue.bias;
                if (source->kind->open)
                        source->kind->open(source, &clue);
        }
}

static void show_to_ancestors(const JitCode *code, const CapturedRecord *record) {
        FOREACH_GENERATION(ancestor, code->parent)
        FOREACH_SOURCE(source, ancestor.code)
                if ((*source)->kind->is_inherited)
                        (*source)->kind->sampled(*source, record);
}

static void inherit(JitCode *code, JitCode *parent, int64_t forked_ns) {
        FOREACH_GENERATION(ancestor, parent)
        if (ancestor.code == code || ancestor.depth + 1 == MAX_GENERATIONS)
                return;
        code->parent = jit_code_ref(parent);
        code->forked_ns = forked_ns;
        parent->heir_count++;
}

static bool has_generated_code(const JitCode *code) {
        FOREACH_GENERATION(each, code)
        FOREACH_SOURCE(source, each.code)
                if (!(*source)->kind->supply_frames)
                        return true;
        return false;
}

/* The kernel reports none of the child's mappings, so it is given the clue that its parent had. */
static void observe_fork(Runtimes *runtimes, const CapturedRecord *record) {
        JitCode *parent = find_running(runtimes, record->fork.parent_pid);
        Target target;

        end_running(runtimes, record);
        if (!parent)
                return;
        if (!read_target(record, &target))
                target = (Target){ 0 }; /* it is gone, but its samples are still to come */
        JitCode *code = begin(runtimes, record, &target);
        if (!code)
                return;

        code->knows_origin = true;
        const RuntimeSource *supplier = find_supplier(parent);
        if (supplier)
                (void) add_source(runtimes, code, row_of(supplier->supplier.runtime),
                                  &(Clue){ .mapping_path = "",
                                           .thread_name = "",
                                           .facts = { supplier->facts.data, supplier->facts.size },
                                           .bias = supplier->supplier.bias,
                                           .file_identity = supplier->file_identity,
                                           .parent = supplier });
        if (!has_generated_code(parent))
                return;
        inherit(code, parent, record->time_ns);
        show_to_ancestors(code, record);
        follow_clue(runtimes, record, &(Clue){ .mapping_path = "[anon]", .thread_name = "" });
}

/* For a process that was forked before the recording began. */
static void look_for_origin(Runtimes *runtimes, JitCode *code) {
        ForkOrigin origin;

        while (code && !TAKE_GENERIC(code->knows_origin, true) &&
               fork_origin_read(code->target.pid, &origin)) {
                JitCode *parent = find_running(runtimes, origin.parent_pid);
                if (!parent || !fork_origin_is_parent(&origin))
                        return;
                inherit(code, parent, code->target.start_ns + FORK_ORIGIN_SLACK_NS);
                code = parent;
        }
}

static void observe_mappings(Runtimes *runtimes, const CapturedRecord *record, const LiveMapping *mappings,
                             size_t count) {
        FOREACH_ARRAY(mapping, mappings, count) {
                follow_clue(runtimes, record,
                            &(Clue){ .mapping_path = mapping->source->path, .thread_name = "" });
                attach_early(runtimes, record, mapping);
        }

        JitCode *code = find_running(runtimes, record->pid);
        if (!code)
                return;
        FOREACH_SOURCE(source, code)
                FOREACH_ARRAY(mapping, mappings, (*source)->kind->mapped ? count : 0)
                        (*source)->kind->mapped(*source, mapping);
}

static bool has_lost_supplier(const JitCode *code, const LiveAddressSpace *space) {
        const RuntimeSource *supplier = find_supplier(code);

        FOREACH_ARRAY(mapping, space->mappings.items, supplier ? space->mappings.count : 0)
                if (mapping->source->file &&
                    mapped_file_identity(mapping->source->file) == supplier->file_identity)
                        return false;
        return supplier;
}

static void observe_snapshot(Runtimes *runtimes, const CapturedRecord *record) {
        const LiveAddressSpace *space = &record->snapshot.address_space;

        /* A process is read again after records were lost, among which may be its end or an exec. */
        JitCode *code = find_running(runtimes, record->pid);
        if (code && (target_refresh(&code->target) < 0 || has_lost_supplier(code, space)) &&
            space->mappings.count > 0)
                end_running(runtimes, record);

        ARRAY_FOREACH(thread, &record->snapshot.facts.threads)
                follow_clue(runtimes, record,
                            &(Clue){ .mapping_path = "", .thread_name = thread->name.text });
        observe_mappings(runtimes, record, space->mappings.items, space->mappings.count);
}

static void show_to_sources(Runtimes *runtimes, const CapturedRecord *record) {
        JitCode *code = find_running(runtimes, record->pid);
        if (!code)
                return;

        if (record->kind == RECORD_SAMPLE) {
                look_for_origin(runtimes, code);
                show_to_ancestors(code, record);
        }
        FOREACH_SOURCE(source, code) {
                const Runtime *kind = (*source)->kind;
                void (*see)(RuntimeSource *, const CapturedRecord *) =
                        record->kind == RECORD_SAMPLE ? kind->sampled : kind->observe;
                source_seek_label(*source);
                if (see)
                        see(*source, record);
        }
}

void runtimes_observe(Runtimes *runtimes, const CapturedRecord *record) {
        show_to_sources(runtimes, record);
        switch (record->kind) {
        case RECORD_MAPPING: {
                const MappingReport *report = &record->mapping.report;
                const LiveMapping mapping = { .start = report->start,
                                              .end = report->end,
                                              .file_offset = report->file_offset,
                                              .source = record->mapping.source };
                observe_mappings(runtimes, record, &mapping, 1);
                break;
        }
        case RECORD_SNAPSHOT:
                observe_snapshot(runtimes, record);
                break;
        case RECORD_RENAME:
                follow_clue(runtimes, record,
                            &(Clue){ .mapping_path = "", .thread_name = record->comm.text });
                break;
        case RECORD_FORK:
                if (record->pid != record->fork.parent_pid)
                        observe_fork(runtimes, record);
                break;
        case RECORD_EXEC:
                end_running(runtimes, record);
                break;
        default:
                break;
        }
}

void runtimes_forget(Runtimes *runtimes, uint32_t pid, int64_t last_seen_ns) {
        JitCode *code = id_map_get(&runtimes->by_pid, pid), *newer = NULL;

        for (; code && code->since_ns > last_seen_ns; code = code->older)
                newer = code;
        release_with_older(newer ? TAKE_PTR(newer->older) : id_map_remove(&runtimes->by_pid, pid));
}

/* One that supplies frames reads the process only for a sample, so it need not be watched. */
bool runtimes_let_go_if_moved(Runtimes *runtimes, uint32_t pid, const Scope *scope) {
        JitCode *code = find_running(runtimes, pid);
        if (!code || (find_supplier(code) && !has_generated_code(code)) ||
            !target_has_left_cgroups(&code->target, scope))
                return false;

        code->until_ns = clock_now_ns(CLOCK_MONOTONIC);
        FOREACH_SOURCE(source, code)
                source_detach(*source);
        return true;
}

JitCode *runtimes_find(Runtimes *runtimes, uint32_t pid, int64_t time_ns) {
        JitCode *code = id_map_get(&runtimes->by_pid, pid);

        while (code && code->since_ns > time_ns)
                code = code->older;
        return code && time_ns < code->until_ns ? code : NULL;
}

static bool waits(RuntimeSource *source, int64_t (*ask)(RuntimeSource *source, int64_t time_ns),
                  int64_t time_ns) {
        int64_t until_ns = ask && !source->detached ? ask(source, time_ns) : 0;
        if (until_ns == 0 || until_ns <= clock_now_ns(CLOCK_MONOTONIC))
                return false;
        source_wake_at(source, until_ns);
        return true;
}

void jit_code_observe_stack(JitCode *code, const CapturedFrame *frames, size_t count, int64_t time_ns) {
        FOREACH_SOURCE(source, code)
                if ((*source)->kind->unwound && !(*source)->detached)
                        (*source)->kind->unwound(*source, frames, count, time_ns);
}

int jit_code_prepare(JitCode *code, int64_t time_ns) {
        bool waiting = false;

        FOREACH_SOURCE(source, code)
                waiting |= waits(*source, (*source)->kind->prepare, time_ns);
        time_ns = code->forked_ns;
        FOREACH_GENERATION(ancestor, code->parent)
        FOREACH_SOURCE(source, ancestor.code)
                if ((*source)->kind->is_inherited)
                        waiting |= waits(*source, (*source)->kind->prepare, time_ns);
        return waiting ? -EAGAIN : 0;
}

int runtimes_refresh(Runtimes *runtimes, int64_t time_ns) {
        bool waiting = false;

        ID_MAP_FOREACH(entry, &runtimes->by_pid)
                FOREACH_SOURCE(source, (JitCode *) entry->pointer)
                        waiting |= waits(*source, (*source)->kind->refresh, time_ns);
        return waiting ? -EAGAIN : 0;
}

static bool may_name(const RuntimeSource *source, const RuntimeSource *supplier) {
        return !supplier || source == supplier ||
               (!supplier->names_all_code && source->kind != supplier->distrusted);
}

/* What a parent has made since the fork is not the child's, though it may have the same address. */
bool jit_code_find(const JitCode *code, uint64_t address, int64_t time_ns, JitSymbol *ret) {
        FOREACH_GENERATION(each, code) {
                const RuntimeSource *supplier = find_supplier(each.code);
                for (size_t i = 0; i < runtime_count; i++)
                        if (each.code->sources[i] && may_name(each.code->sources[i], supplier) &&
                            code_map_find(&each.code->sources[i]->names, address, time_ns, ret) &&
                            (each.depth == 0 || ret->since_ns <= time_ns)) {
                                ret->serial |= (uint64_t) i << SERIAL_KIND_SHIFT |
                                               each.depth << SERIAL_GENERATION_SHIFT;
                                return true;
                        }
                time_ns = each.code->forked_ns;
        }
        return false;
}

bool jit_code_find_line(const JitCode *code, const JitSymbol *symbol, uint64_t address, int64_t time_ns,
                        SourceLine *ret) {
        RuntimeSource *source = code->sources[symbol->serial >> SERIAL_KIND_SHIFT];
        if (!source || !source->kind->find_line)
                return false;

        *ret = (SourceLine){ .module = symbol->module, .function = bytes_of_text(symbol->name) };
        return source->kind->find_line(source, symbol, address, time_ns, ret);
}

SourceLocation jit_code_locate(const JitCode *code, const CapturedFrame *frame) {
        size_t row = frame->kind - FRAME_OF_RUNTIME;
        assert(row < runtime_count && code->sources[row]);

        return runtime_table[row]->locate(code->sources[row], frame);
}

bool jit_code_find_rule(const JitCode *code, const RuleQuery *query, FrameRule *ret) {
        RuleQuery then = *query;

        FOREACH_GENERATION(each, code) {
                FOREACH_SOURCE(source, each.code)
                        if ((*source)->kind->find_rule && (*source)->kind->find_rule(*source, &then, ret))
                                return true;
                then.time_ns = each.code->forked_ns;
        }
        return false;
}

Supplier jit_code_supplier(const JitCode *code) {
        const RuntimeSource *source = find_supplier(code);
        return source ? source->supplier : (Supplier){ 0 };
}

void jit_code_supply_frames(const JitCode *code, FrameSupply *supply) {
        RuntimeSource *source = find_supplier(code);

        source->kind->supply_frames(source, supply);
        FOREACH_ARRAY(frame, supply->frames, supply->count)
                frame->kind = source->frame_kind;
}

bool jit_code_keeps_frame_pointers(const JitCode *code) {
        FOREACH_SOURCE(source, code)
                if ((*source)->keeps_frame_pointers)
                        return true;
        return false;
}

bool jit_code_has_interpreter(const JitCode *code) {
        return find_supplier(code);
}

const char *jit_code_own_functions(const JitCode *code, const char *path, const Binary *binary) {
        const RuntimeSource *source = find_supplier(code);
        if (!source || !source->kind->appearance)
                return NULL;

        bool is_claimed = binary && binary->runtime == source->kind->binary;
        return appearance_own_functions(source->kind->appearance, path,
                                        is_generated_code(path) ? CODE_GENERATED
                                        : is_claimed            ? CODE_OF_RUNTIME_BINARY
                                                                : CODE_OF_FILE);
}

uint64_t jit_code_version(const JitCode *code) {
        uint64_t version = 0;

        FOREACH_GENERATION(each, code)
        FOREACH_SOURCE(source, each.code)
                version += (*source)->names.version;
        return version;
}

bool jit_code_changes_after(const JitCode *code, int64_t time_ns) {
        FOREACH_SOURCE(source, code)
                if ((*source)->names.changed_ns > time_ns)
                        return true;
        return false;
}

const char *jit_code_process_name(const JitCode *code) {
        FOREACH_SOURCE(source, code)
                if ((*source)->process_name)
                        return (*source)->process_name;
        return NULL;
}

const char *jit_code_advice(const JitCode *code) {
        FOREACH_SOURCE(source, code) {
                if ((*source)->names.overflowed)
                        return "the process has more generated code than the memory for names holds, so the "
                               "oldest names were dropped";
                if ((*source)->advice)
                        return (*source)->advice;
        }
        return "the runtime has not named this code";
}

const char *jit_code_stacks_advice(const JitCode *code) {
        FOREACH_SOURCE(source, code)
                if ((*source)->stacks_advice)
                        return (*source)->stacks_advice;
        return "its runtime tells nothing of its frames, so a caller may be missing where a function had not "
               "set up "
               "its frame pointer";
}
