/* Keeps a process's entry in the BPF map. */

#include <assert.h>
#include <bpf/bpf.h>

#include "common/base/hash.h"
#include "daemon/runtimes/interpreters/interpreted-private.h"

bool interpreted_process_may_be_read(const InterpretedProcess *process) {
        const RuntimeSource *source = &process->source;
        return source->target.pid != 0 && !source->detached && !process->has_ended &&
               process->advice.size == 0;
}

void interpreted_process_enter(InterpretedProcess *process, uint64_t flags) {
        SourceHost *host = process->source.host;
        uint32_t pid = process->source.target.pid;

        process->entered_ns = clock_now_ns(CLOCK_MONOTONIC);
        process->entry.salt = hash_u64((uint64_t) process->entered_ns, hash_seed() + pid);
        if (!interpreted_process_may_be_read(process) || id_map_put(&host->registered, pid, process) < 0)
                return;

        bool is_full = bpf_map_update_elem(host->interpreters_fd, &pid, &process->entry, flags) < 0 &&
                       errno == E2BIG;
        process->source.supplier.advice =
                is_full ? "there are too many processes with an interpreter: raise MaxMemory" : NULL;
}

static void leave(InterpretedProcess *process) {
        SourceHost *host = process->source.host;
        uint32_t pid = process->source.target.pid;

        if (id_map_get(&host->registered, pid) == process) {
                id_map_remove(&host->registered, pid);
                (void) bpf_map_delete_elem(host->interpreters_fd, &pid);
        }
}

static const char *advise(InterpretedProcess *process) {
        const InterpreterFacts *facts = facts_of(process);
        const char *name = process->source.kind->name;
        Buffer *advice = &process->advice;

        buffer_clear(advice);
        if (facts->problem[0])
                buffer_printf(advice, "the frames of %s%s%.*s can't be read: %.*s", name,
                              facts->version[0] ? " " : "", (int) sizeof facts->version, facts->version,
                              (int) sizeof facts->problem, facts->problem);
        else if (process->source.host->interpreters_fd < 0)
                buffer_printf(advice, "the frames of %s are captured only by the BPF back end", name);
        else
                return NULL;
        return buffer_text(advice) ?: "";
}

/* BPF has given a forked child its parent's entry, unless that came too late. */
void interpreted_process_open(RuntimeSource *source, const Clue *clue) {
        InterpretedProcess *process = (InterpretedProcess *) source;
        const InterpretedProcess *parent = (const InterpretedProcess *) clue->parent;
        assert(source->facts.size == sizeof(InterpreterFacts));

        source->supplier.noted_register = (unsigned) facts_of(process)->noted_register;
        source->supplier.advice = advise(process);
        process->entry = (struct interpreter){
                .kind = interpreter_of(process)->kind,
                .registration = parent ? parent->entry.registration : ++source->host->last_registration,
                .bias = clue->bias,
                .layout = facts_of(process)->layout,
        };
        interpreted_process_enter(process, parent ? BPF_NOEXIST : BPF_ANY);
}

void interpreted_process_detach(RuntimeSource *source) {
        leave((InterpretedProcess *) source);
}

void interpreted_process_deinit(RuntimeSource *source) {
        InterpretedProcess *process = (InterpretedProcess *) source;

        leave(process);
        function_table_deinit(&process->functions, source->host);
        buffer_deinit(&process->advice);
        buffer_deinit(&process->function);
        buffer_deinit(&process->file);
        buffer_deinit(&process->module);
}

void interpreted_process_observe(RuntimeSource *source, const CapturedRecord *record) {
        InterpretedProcess *process = (InterpretedProcess *) source;

        /* A process is read again after records were dropped, which may have had descriptions. */
        if (record->kind == RECORD_SNAPSHOT)
                interpreted_process_enter(process, BPF_EXIST);
        /* BPF removes the entry itself, but it may have been written after that. */
        if (record->kind == RECORD_EXEC ||
            (record->kind == RECORD_FORK && record->fork.parent_pid != record->pid)) {
                process->has_ended = true;
                if (record->kind == RECORD_EXEC)
                        leave(process);
        }
}

bool interpreted_process_find_rule(RuntimeSource *source, const RuleQuery *query, FrameRule *ret) {
        const InterpretedProcess *process = (const InterpretedProcess *) source;
        const Interpreter *interpreter = interpreter_of(process);

        if (!interpreter->find_rule || !interpreter->find_rule(facts_of(process), query, ret))
                return false;
        if (ret->kind == RULE_MANAGED)
                ret->kind = RULE_STAND_IN;
        return true;
}
