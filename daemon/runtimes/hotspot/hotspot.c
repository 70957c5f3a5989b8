/* HotSpot. Its frames are all on the native stack, and what they mean is read from its memory, by errands. */
#include <assert.h>

#include "daemon/runtimes/hotspot/jvm-process.h"
#include "daemon/runtimes/hotspot/methods.h"

#define LAYOUT_RETRY_NS (50 * NS_PER_MS)

static void open_jvm(RuntimeSource *source, const Clue *clue) {
        JvmProcess *process = (JvmProcess *) source;
        assert(source->facts.size == sizeof(JvmFacts));

        jvm_process_drop(process);
        source->names_all_code = true; /* its perf map is a snapshot, and may name code that is gone */
        /* A JVM forks only to run another program. */
        if (clue->parent)
                return;
        jvm_process_make_haste(process);
        /* Each sample after this can be held against its count of unloaded classes. */
        (void) jvm_process_get(process, clock_now_ns(CLOCK_MONOTONIC));
}

static void deinit(RuntimeSource *source) {
        JvmProcess *process = (JvmProcess *) source;

        jvm_process_drop(process);
        buffer_deinit(&process->advice);
        free(process->lines.items);
}

static void sampled(RuntimeSource *source, const CapturedRecord *sample) {
        JvmProcess *process = (JvmProcess *) source;

        if (sample->time_ns > process->layout_tried_ns + LAYOUT_RETRY_NS || process->layout_tried_ns == 0)
                (void) jvm_process_get(process, sample->time_ns);
}

static void observe(RuntimeSource *source, const CapturedRecord *record) {
        if (record->kind == RECORD_EXEC ||
            (record->kind == RECORD_FORK && record->fork.parent_pid != record->pid))
                ((JvmProcess *) source)->has_ended = true;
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
                jvm_process_make_room(process);
        }

        const JvmStep *next = &steps->items[process->next_step];
        if (process->next_step == steps->count || next->address != query->address || next->sp != query->sp) {
                steps->count = process->next_step;
                if (!jvm_process_walk(process, query) || process->next_step == steps->count)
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
        const Jvm *jvm = jvm_process_get(process, query->time_ns);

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
        const Reading *reading = ((JvmProcess *) source)->reading;

        place_steps(source, supply);
        FOREACH_ARRAY(native, supply->natives, supply->native_count) {
                const Code code = { .start = native->address, .size = 1, .since_ns = supply->time_ns };
                if (!native->is_generated && reading && layout_find_heap(&reading->jvm->layout, code.start))
                        code_map_remove(&source->names, code.start, code.since_ns);
                else if (native->is_generated && supply->count == 0 &&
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
        .dispatch = jvm_process_dispatch,
        .find_rule = find_rule,
        .supply_frames = supply_frames,
        .locate = locate,
};
