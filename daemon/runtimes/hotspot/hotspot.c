/* HotSpot. Its frames are all on the native stack, and what they mean is read from its memory, by errands. */
#include <assert.h>
#include <limits.h>

#include "daemon/runtimes/hotspot/frames.h"
#include "daemon/runtimes/hotspot/methods.h"
#include "daemon/runtimes/source.h"

/* A JVM's names are read anew when they reach this, or this part of the memory for names. */
#define MAX_HELD_BYTES (12 * MIB)
#define NAMES_SHARE 2
/* Less is kept even when memory is short, or each sample would read the interpreter again. */
#define MIN_HELD_BYTES (512 * KIB)
/* Each read counts for a KiB more than its size. A large program's first second takes about a third of it. */
#define ALLOWANCE_BYTES_PER_SEC (48 * MIB)
/* While a JVM makes and frees code, its samples are unwound this soon. */
#define HASTE_INTERVAL_NS (110 * NS_PER_MS)
#define HASTE_NS (2 * NS_PER_SEC)
/* For so long a process is taken to be the one that had its pid. */
#define MAX_ROUND_NS (100 * NS_PER_MS)
#define LAYOUT_RETRY_NS (50 * NS_PER_MS)

/* Owns all that an errand touches. It is lost if one hangs. */
typedef struct Reading {
        Errand errand;
        Jvm *jvm;
        bool walks, interrupted;
        Frame frame;
        StackCopy stack;
        Buffer stack_bytes;
        char label[NAME_MAX + 1];
        JvmSteps *steps; /* of the sample that is being unwound; or NULL */
} Reading;

typedef struct JvmProcess {
        RuntimeSource source;
        Reading *reading;    /* or NULL */
        uint32_t generation; /* of its locations */
        size_t charged_bytes;
        int64_t round_ns, allowance_ns, layout_tried_ns;
        bool has_ended;

        /* The walk under way. */
        int64_t walk_ns;
        size_t next_step;
        bool met_unknown_code;

        Buffer advice;
        ARRAY(SourceLine) lines;
} JvmProcess;

static ssize_t read_process(uint32_t tid, void *to, size_t size, const struct iovec *pieces, size_t count) {
        ssize_t r = process_vm_readv((pid_t) tid, &(struct iovec){ to, size }, 1, pieces, count, 0);
        return r < 0 ? negative_errno() : r;
}

static void run_reading(Errand *errand) {
        Reading *reading = (Reading *) errand;
        Jvm *jvm = reading->jvm;

        jvm->memory.may_read = true;
        jvm->memory.missed = false;
        if (reading->walks)
                frames_walk(jvm, &reading->stack, reading->frame, reading->interrupted, reading->steps);
        else if ((jvm->layout_status = layout_read(&jvm->memory, &jvm->facts, jvm->bias, &jvm->layout)) !=
                 -EAGAIN) {
                jvm_count_unloaded_classes(jvm);
                (void) jvm_read_label(jvm, reading->label, sizeof reading->label);
        }
        jvm->memory.may_read = false;
}

static void discard_reading(Errand *errand) {
        Reading *reading = (Reading *) errand;

        jvm_free(reading->jvm);
        buffer_deinit(&reading->stack_bytes);
        free(reading->steps);
        free(reading);
}

static void charge(JvmProcess *process) {
        const Reading *reading = process->reading;
        size_t bytes = !reading ? 0
                                : jvm_held_bytes(reading->jvm) + reading->stack_bytes.capacity +
                                          (reading->steps ? sizeof *reading->steps : 0);

        memory_budget_charge(process->source.host->options.budget, MEMORY_CODE_NAMES,
                             (ssize_t) bytes - (ssize_t) process->charged_bytes);
        process->charged_bytes = bytes;
}

static void drop_reading(JvmProcess *process) {
        if (process->reading)
                discard_reading(&TAKE_PTR(process->reading)->errand);
        charge(process);
}

static void make_haste(JvmProcess *process) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        process->source.host->haste_until_ns = now_ns + HASTE_NS;
        source_wake_at(&process->source, now_ns + HASTE_INTERVAL_NS);
}

static void dispatch(RuntimeSource *source) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        if (now_ns < source->host->haste_until_ns)
                source_wake_at(source, now_ns - now_ns % HASTE_INTERVAL_NS + HASTE_INTERVAL_NS);
}

static bool is_same_process(const JvmProcess *process) {
        const Target *target = &process->source.target;
        ProcessStat stat;

        return target->pid != 0 && !process->source.detached && !process->has_ended &&
               procfs_read_stat(target->pid, &stat) >= 0 && stat.start_ticks == target->start_ticks;
}

/* Returns false if the reading is lost. */
static bool read_by_errand(JvmProcess *process) {
        Errands *errands = process->source.host->options.errands;
        Reading *reading = process->reading;
        Jvm *jvm = reading->jvm;
        JvmMemory *memory = &jvm->memory;
        uint32_t newest_compile_id = jvm->newest_compile_id;

        memory->now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (memory->sample_ns > process->round_ns || memory->now_ns > process->round_ns + MAX_ROUND_NS) {
                memory->round++;
                process->round_ns = memory->now_ns;
                memory->is_gone |= !is_same_process(process);
        }
        memory->is_gone |= process->source.detached || process->has_ended;
        if (memory->now_ns - process->allowance_ns >= NS_PER_SEC) {
                process->allowance_ns = memory->now_ns;
                memory->allowance_bytes = ALLOWANCE_BYTES_PER_SEC;
        }

        if (memory->is_gone)
                run_reading(&reading->errand);
        else if (errands_run(errands, OBSTACLE_THREAD, process->source.target.pid, &reading->errand) < 0)
                process->reading = NULL;
        else if (jvm->newest_compile_id > newest_compile_id ||
                 MAX(memory->reused_ns, jvm->unloaded_ns) == memory->now_ns)
                make_haste(process);
        charge(process);
        return process->reading;
}

static void advise(JvmProcess *process, const Jvm *jvm) {
        RuntimeSource *source = &process->source;

        buffer_clear(&process->advice);
        if (!jvm->facts.is_x86_64)
                buffer_printf(&process->advice, "the frames of Java are read only on x86-64");
        else if (jvm->layout_status == -ENOTSUP)
                buffer_printf(
                        &process->advice,
                        "the frames of this JVM can't be read: it is not HotSpot %d to %d as we know it",
                        OLDEST_JAVA, NEWEST_JAVA);
        else
                buffer_printf(&process->advice,
                              "the JVM had ended or freed this code, or its memory could not be read");
        source->advice = source->stacks_advice = buffer_text(&process->advice);
        source->names_all_code = jvm->layout_status != -ENOTSUP;
        source->supplier.advice = source->names_all_code ? NULL : source->advice;
}

/* Gives it once its layout is known. */
static Jvm *get_jvm(JvmProcess *process, int64_t time_ns) {
        RuntimeSource *source = &process->source;

        if (!process->reading) {
                if (errands_are_held_up(source->host->options.errands, OBSTACLE_THREAD, source->target.pid))
                        return NULL;

                _cleanup_free_ Reading *reading = calloc(1, sizeof *reading);
                if (!reading ||
                    !(reading->jvm = jvm_new(read_process, source->target.tid,
                                             (const void *) source->facts.data, source->supplier.bias)))
                        return NULL;
                reading->errand = (Errand){ .run = run_reading, .discard = discard_reading };
                process->reading = TAKE_PTR(reading);
                process->generation = ++source->host->last_registration;
                advise(process, process->reading->jvm);
        }

        Jvm *jvm = process->reading->jvm;
        jvm->memory.sample_ns = time_ns;
        if (jvm->layout_status == -EAGAIN && !jvm->memory.is_gone && time_ns > process->layout_tried_ns) {
                process->layout_tried_ns = clock_now_ns(CLOCK_MONOTONIC);
                process->reading->walks = false;
                if (!read_by_errand(process))
                        return NULL;
                advise(process, jvm);
                /* The JDK's tools, and programs that embed a JVM, have better names. */
                if (process->reading->label[0] && !source->process_name &&
                    streq(source->target.name.text, "java"))
                        source->process_name = strdup(process->reading->label);
        }
        return jvm->layout_status == 0 ? jvm : NULL;
}

static void open_jvm(RuntimeSource *source, const Clue *clue) {
        JvmProcess *process = (JvmProcess *) source;
        assert(source->facts.size == sizeof(JvmFacts));

        drop_reading(process);
        source->names_all_code = true;
        /* A JVM forks only to run another program. */
        if (clue->parent)
                return;
        make_haste(process);
        /* Each sample after this can be held against its count of unloaded classes. */
        (void) get_jvm(process, clock_now_ns(CLOCK_MONOTONIC));
}

static void deinit(RuntimeSource *source) {
        JvmProcess *process = (JvmProcess *) source;

        drop_reading(process);
        buffer_deinit(&process->advice);
        free(process->lines.items);
}

static void sampled(RuntimeSource *source, const CapturedRecord *sample) {
        JvmProcess *process = (JvmProcess *) source;

        if (sample->time_ns > process->layout_tried_ns + LAYOUT_RETRY_NS || process->layout_tried_ns == 0)
                (void) get_jvm(process, sample->time_ns);
}

static void observe(RuntimeSource *source, const CapturedRecord *record) {
        if (record->kind == RECORD_EXEC ||
            (record->kind == RECORD_FORK && record->fork.parent_pid != record->pid))
                ((JvmProcess *) source)->has_ended = true;
}

static void make_room(JvmProcess *process) {
        MemoryBudget *budget = process->source.host->options.budget;
        size_t limit_bytes = memory_budget_limit(budget, MEMORY_CODE_NAMES);
        bool is_short = memory_budget_used(budget, MEMORY_CODE_NAMES) > limit_bytes &&
                        process->charged_bytes > MIN_HELD_BYTES;

        if (!is_short && process->charged_bytes < MIN(MAX_HELD_BYTES, limit_bytes / NAMES_SHARE))
                return;
        if (is_short)
                memory_budget_report_shortage(budget, MEMORY_CODE_NAMES);
        jvm_forget(process->reading->jvm);
        process->generation = ++process->source.host->last_registration;
        charge(process);
}

/* From what is known if that will do, as it does for most samples. */
static bool walk(JvmProcess *process, const RuleQuery *query) {
        Reading *reading = process->reading;
        JvmMemory *memory = &reading->jvm->memory;
        size_t count = reading->steps->count;

        reading->interrupted = query->frame->registers[X86_64_RIP] == query->address;
        reading->stack = query->context->stacks[0];
        memory->missed = false;
        frames_walk(reading->jvm, &reading->stack, *query->frame, reading->interrupted, reading->steps);
        if (!memory->missed)
                return true;

        reading->steps->count = count;
        buffer_clear(&reading->stack_bytes);
        buffer_append(&reading->stack_bytes, reading->stack.data, reading->stack.size);
        reading->stack.data = reading->stack_bytes.data;
        reading->frame = *query->frame;
        reading->walks = true;
        return !reading->stack_bytes.failed && read_by_errand(process);
}

static const JvmStep *find_step(JvmProcess *process, const RuleQuery *query) {
        Reading *reading = process->reading;
        if (!reading->steps && !(reading->steps = calloc(1, sizeof *reading->steps)))
                return NULL;

        /* A walk that had to wait for a file begins again. */
        JvmSteps *steps = reading->steps;
        const JvmStep *last =
                process->next_step > 0 && steps->count > 0 ? &steps->items[process->next_step - 1] : NULL;
        if (!last || query->time_ns != process->walk_ns || query->sp < last->sp ||
            (query->sp == last->sp && query->address == last->address)) {
                process->walk_ns = query->time_ns;
                steps->count = process->next_step = 0;
                make_room(process);
        }

        const JvmStep *next = &steps->items[process->next_step];
        if (process->next_step == steps->count || next->address != query->address || next->sp != query->sp) {
                steps->count = process->next_step;
                if (!walk(process, query) || process->next_step == steps->count)
                        return NULL;
        }
        process->next_step++;
        return next;
}

static void make_rule(const JvmStep *step, FrameRule *rule) {
        const Abi abi = abi_of(ARCHITECTURE_X86_64);
        const Caller *caller = step ? &step->caller : NULL;
        bool is_shown = !step || step->kind == STEP_UNKNOWN_CODE;

        frame_rule_init(rule, is_shown ? RULE_MANAGED : RULE_STAND_IN, &abi, 0);
        if (!step || !step->has_caller) {
                rule->cfa_register = MAX_REGISTERS; /* which ends the walk */
                return;
        }
        rule->cfa_offset = (int32_t) (caller->sp - step->sp);
        if (caller->return_slot)
                frame_rule_save(rule, X86_64_RIP, (int32_t) (caller->return_slot - caller->sp));
        else
                rule->saved[rule->saved_count++] =
                        (SavedRegister){ X86_64_RIP, LOCATION_IN_REGISTER, caller->return_register };
        if (caller->fp_slot)
                frame_rule_save(rule, X86_64_RBP, (int32_t) (caller->fp_slot - caller->sp));
}

static bool find_rule(RuntimeSource *source, const RuleQuery *query, FrameRule *ret) {
        JvmProcess *process = (JvmProcess *) source;
        const Jvm *jvm = get_jvm(process, query->time_ns);

        process->met_unknown_code = !jvm;
        if (!jvm || !layout_find_heap(&jvm->layout, query->address))
                return false;

        make_rule(find_step(process, query), ret);
        return true;
}

static void cut(FrameSupply *supply, size_t native_count, TruncationCause cause) {
        supply->native_count = native_count;
        supply->is_whole = false;
        supply->cause = cause;
}

static void place_steps(RuntimeSource *source, FrameSupply *supply) {
        JvmProcess *process = (JvmProcess *) source;
        const Reading *reading = process->reading;
        size_t count = TAKE_GENERIC(process->next_step, 0), next = 0;

        if (TAKE_GENERIC(process->met_unknown_code, false))
                cut(supply, supply->native_count, TRUNCATED_NO_INTERPRETER_FRAMES);
        if (!reading || !reading->steps || process->walk_ns != supply->time_ns)
                count = 0;

        for (size_t place = 0; place < supply->native_count; place++) {
                const NativeFrame *native = &supply->natives[place];
                if (!native->is_generated &&
                    !(reading && layout_find_heap(&reading->jvm->layout, native->address)))
                        continue;

                /* With no step it is too deep, or is from the kernel's chain of frame pointers. */
                const JvmStep *step = next < count ? &reading->steps->items[next++] : NULL;
                if (!step || step->address != native->address)
                        return cut(supply, MAX(place, 1U),
                                   count > 0 ? TRUNCATED_TOO_DEEP : TRUNCATED_NO_INTERPRETER_FRAMES);
                if (step->kind == STEP_JAVA || step->kind == STEP_STUB) {
                        supply->frames[supply->count] =
                                (CapturedFrame){ .id = step->location, .offset = process->generation };
                        supply->places[supply->count++] = (uint16_t) place;
                }
                if (!step->has_caller)
                        return cut(supply, place + (step->kind != STEP_UNKNOWN_CODE || place == 0),
                                   TRUNCATED_NO_INTERPRETER_FRAMES);
        }
}

/* A stack with no Java frames keeps all its native ones, such as that of a stub which the compiler calls. */
static void supply_frames(RuntimeSource *source, FrameSupply *supply) {
        place_steps(source, supply);
        FOREACH_ARRAY(native, supply->natives, supply->native_count) {
                const Code code = { .start = native->address, .size = 1, .since_ns = supply->time_ns };
                if (!native->is_generated)
                        code_map_remove(&source->names, code.start, code.since_ns);
                else if (supply->count == 0 &&
                         !code_map_find(&source->names, code.start, code.since_ns, &(JitSymbol){ 0 }))
                        code_map_add(&source->names, &code, bytes_of_text("JVM stub"));
        }
}

static SourceLocation locate(RuntimeSource *source, const CapturedFrame *frame) {
        static const SourceLine unknown = { .function = { (const uint8_t *) "?", 1 } };
        JvmProcess *process = (JvmProcess *) source;

        assert(frame->offset == process->generation);
        if (ARRAY_RESERVE(&process->lines, MAX_LOCATION_LINES) < 0)
                return (SourceLocation){ .lines = &unknown, .line_count = 1 };
        return (SourceLocation){ .lines = process->lines.items,
                                 .line_count = location_get(process->reading->jvm, (uint32_t) frame->id,
                                                            process->lines.items) };
}

static bool suggests(const char *file_name) {
        return startswith(file_name, "libjvm.so");
}

static const BinaryRuntime binary = { .detect = layout_detect };

/* Its label is not from the command line, as that may only name a file of arguments. */
static const Appearance appearance = {
        .files = (const char *const[]){ "libjvm", "libjli", "java", NULL },
        .linked_functions = "[\"JVM_\"]",
        .command = { .program = "" },
};

const Runtime hotspot_runtime = {
        .name = "HotSpot",
        .appearance = &appearance,
        .binary = &binary,
        .suggests = suggests,
        .size_bytes = sizeof(JvmProcess),
        .open = open_jvm,
        .deinit = deinit,
        .sampled = sampled,
        .observe = observe,
        .dispatch = dispatch,
        .find_rule = find_rule,
        .supply_frames = supply_frames,
        .locate = locate,
};
