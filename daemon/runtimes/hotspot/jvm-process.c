#include "daemon/runtimes/hotspot/jvm-process.h"

/* A JVM's names are read anew when they reach this, or this part of the memory for names. */
#define MAX_HELD_BYTES (12 * MIB)
#define NAMES_SHARE 2
/* Less is kept even when memory is short, or each sample would read the interpreter again. */
#define MIN_HELD_BYTES (512 * KIB)
/* Each read counts for a KiB more than its size. */
#define ALLOWANCE_BYTES_PER_SEC (48 * MIB)
/* In the long run, the event loop waits for one JVM's memory for at most one part in so many of its time. */
#define WAITING_SHARE 20
/* While a JVM makes and frees code, its samples are unwound this soon. */
#define HASTE_INTERVAL_NS (110 * NS_PER_MS)
/* And this soon while it frees code twice a second, as each time costs the new code its unread samples. */
#define RUSH_INTERVAL_NS (HASTE_INTERVAL_NS / 6)
#define HASTE_NS (2 * NS_PER_SEC)
/* For so long a process is taken to be the one that had its pid. */
#define MAX_ROUND_NS (100 * NS_PER_MS)

static ssize_t read_process(uint32_t tid, void *to, size_t size, const struct iovec *pieces, size_t count) {
        ssize_t r = process_vm_readv((pid_t) tid, &(struct iovec){ to, size }, 1, pieces, count, 0);
        return r < 0 ? negative_errno() : r;
}

static void run_reading(Errand *errand) {
        Reading *reading = (Reading *) errand;
        Jvm *jvm = reading->jvm;

        jvm->memory.may_read = true;
        jvm->memory.missed = false;
        if (reading->walks) {
                if (jvm->turnover.round != jvm->memory.round)
                        (void) turnover_look(&jvm->turnover, &jvm->memory, &jvm->layout);
                frames_walk(jvm, &reading->stack, reading->frame, reading->interrupted, reading->steps);
        } else if ((jvm->layout_status = layout_read(&jvm->memory, &jvm->facts, jvm->bias, &jvm->layout)) !=
                   -EAGAIN) {
                if (jvm->layout_status == 0)
                        turnover_start(&jvm->turnover, &jvm->memory, &jvm->layout);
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

void jvm_process_drop(JvmProcess *process) {
        if (process->reading)
                discard_reading(&TAKE_PTR(process->reading)->errand);
        charge(process);
}

void jvm_process_make_haste(JvmProcess *process) {
        process->source.host->haste_until_ns = clock_now_ns(CLOCK_MONOTONIC) + HASTE_NS;
        jvm_process_dispatch(&process->source);
}

void jvm_process_dispatch(RuntimeSource *source) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC),
                interval_ns = now_ns < ((JvmProcess *) source)->rush_until_ns ? RUSH_INTERVAL_NS
                                                                              : HASTE_INTERVAL_NS;

        if (now_ns < source->host->haste_until_ns)
                source_wake_at(source, now_ns - now_ns % interval_ns + interval_ns);
}

/* Finds whether it is still the same process, and a thread to read it by. False if that can't be told now. */
static bool find_process(const Target *target, JvmMemory *memory) {
        ProcessStat stat;
        int r = target->pid != 0 ? procfs_read_stat(target->pid, &stat) : -ESRCH;
        if (r < 0 && r != -ESRCH)
                return false;

        if (r < 0 || stat.start_ticks != target->start_ticks)
                memory->is_gone = true;
        else if (stat.is_exiting)
                memory->tid = procfs_living_thread(target->pid, target->pid);
        return true;
}

/* After an errand, from what was known before it. Without counters, any collection passes for a freeing. */
static void set_pace(JvmProcess *process, uint32_t newest_compile_id, int64_t freed_ns) {
        const Jvm *jvm = process->reading->jvm;
        int64_t start_ns = jvm->memory.now_ns;
        bool has_freed = jvm->layout.compile_counter.size > 0 && jvm->turnover.freed_ns >= start_ns;

        /* One freeing may take several looks. */
        if (has_freed && freed_ns > start_ns - NS_PER_SEC && freed_ns < start_ns - HASTE_INTERVAL_NS)
                process->rush_until_ns = start_ns + HASTE_NS;
        if (has_freed || jvm->turnover.newest_compile_id > newest_compile_id ||
            MAX(jvm->memory.reused_ns, jvm->turnover.doubted_ns) >= start_ns)
                jvm_process_make_haste(process);
}

/* Returns false if it has not run, and the reading may be lost. */
static bool read_by_errand(JvmProcess *process) {
        Errands *errands = process->source.host->options.errands;
        Reading *reading = process->reading;
        Jvm *jvm = reading->jvm;
        JvmMemory *memory = &jvm->memory;
        uint32_t newest_compile_id = jvm->turnover.newest_compile_id;
        int64_t freed_ns = jvm->turnover.freed_ns;

        memory->now_ns = clock_now_ns(CLOCK_MONOTONIC);
        memory->is_gone |= process->source.detached || process->has_ended;
        if (memory->sample_ns > process->round_ns || memory->now_ns > process->round_ns + MAX_ROUND_NS) {
                if (!memory->is_gone && !find_process(&process->source.target, memory))
                        return false;
                memory->round++;
                process->round_ns = memory->now_ns;
        }
        if (memory->now_ns - process->allowance_ns >= NS_PER_SEC) {
                process->waited_ns -=
                        MIN(process->waited_ns, (memory->now_ns - process->allowance_ns) / WAITING_SHARE);
                process->allowance_ns = memory->now_ns;
                memory->allowance_bytes = ALLOWANCE_BYTES_PER_SEC;
        }

        int64_t start_ns = memory->now_ns;
        memory->waited_ns = process->waited_ns;
        if (memory->is_gone)
                run_reading(&reading->errand);
        else if (errands_run(errands, OBSTACLE_THREAD, process->source.target.pid, &reading->errand) < 0)
                process->reading = NULL;
        else
                set_pace(process, newest_compile_id, freed_ns);
        process->waited_ns = process->reading ? memory->waited_ns
                                              : process->waited_ns + clock_now_ns(CLOCK_MONOTONIC) - start_ns;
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
                        "the frames of this JVM can't be read: only those of HotSpot %d to %d are known",
                        OLDEST_JAVA, NEWEST_JAVA);
        else
                buffer_printf(&process->advice,
                              "the JVM had ended or freed this code, or its memory could not be read");
        source->advice = source->stacks_advice = buffer_text(&process->advice);
        source->supplier.advice = jvm->layout_status == -ENOTSUP ? source->advice : NULL;
}

Jvm *jvm_process_get(JvmProcess *process, int64_t time_ns) {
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

void jvm_process_make_room(JvmProcess *process) {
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
bool jvm_process_walk(JvmProcess *process, const RuleQuery *query) {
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
