#include "convert/read/perf-data/sample-stacks.h"

#include "common/unwind/frame-rule.h"

#define CONTEXT_USER_DEFERRED ((uint64_t) -640)

void sample_stacks_deinit(SampleStacks *stacks) {
        ARRAY_DEINIT(&stacks->locations);
        ARRAY_DEINIT(&stacks->user_chain);
}

/* A hypervisor's and a guest's code have no names. */
static int add_frame(SampleStacks *stacks, uint64_t context, uint64_t address) {
        Machine *machine = stacks->machine;
        uint32_t location;

        int r = context == PERF_CONTEXT_USER ? machine_locate(machine, stacks->process, address, &location)
                : context == PERF_CONTEXT_KERNEL ? perf_kernel_locate(&machine->kernel, address, &location)
                                                 : machine_locate_unknown(machine, &location);
        return r < 0 ? r : ARRAY_APPEND(&stacks->locations, location);
}

static uint64_t context_of_mode(uint16_t mode) {
        return mode == PERF_RECORD_MISC_USER     ? PERF_CONTEXT_USER
               : mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL
                                                 : PERF_CONTEXT_GUEST;
}

/* Adds all frames but the user's, which it puts by. Each part starts with a marker, then an interrupted
 * address; the others are return addresses. */
static int read_chain(SampleStacks *stacks, const PerfDataSample *sample) {
        uint64_t context = context_of_mode(sample->mode);
        bool is_first = true;

        for (Cursor chain = sample->chain; cursor_remaining(&chain) > 0;) {
                uint64_t entry = cursor_u64(&chain);
                /* The user's part is the last, and has any numbers where a frame pointer was missing. */
                bool is_marker = entry >= PERF_CONTEXT_MAX && stacks->user_chain.count == 0;
                if (is_marker && entry == CONTEXT_USER_DEFERRED)
                        return -EOPNOTSUPP;
                if (is_marker) {
                        context = entry;
                        is_first = true;
                } else if (context == PERF_CONTEXT_USER
                                   ? ARRAY_APPEND(&stacks->user_chain, entry) < 0
                                   : add_frame(stacks, context, entry - !TAKE_GENERIC(is_first, false)) < 0)
                        return -ENOMEM;
        }
        if (stacks->locations.count + stacks->user_chain.count > 0 ||
            !(sample->origin.attribute->kernel.sample_type & PERF_SAMPLE_IP))
                return 0;
        return sample->mode == PERF_RECORD_MISC_USER
                       ? ARRAY_APPEND(&stacks->user_chain, sample->address)
                       : add_frame(stacks, context_of_mode(sample->mode), sample->address);
}

static int add_user_chain(SampleStacks *stacks, size_t max_count) {
        for (size_t i = 0; i < MIN(stacks->user_chain.count, max_count); i++)
                if (add_frame(stacks, PERF_CONTEXT_USER, stacks->user_chain.items[i] - (i > 0)) < 0)
                        return -ENOMEM;
        return 0;
}

/* Of `--call-graph lbr`: each is a call that has not returned, with its source, its target and flags. */
static int add_open_calls(SampleStacks *stacks, Cursor branches) {
        int r = add_user_chain(stacks, 1);

        while (r == 0 && cursor_remaining(&branches) > 0) {
                r = add_frame(stacks, PERF_CONTEXT_USER, cursor_u64(&branches));
                cursor_skip(&branches, 2 * sizeof(uint64_t));
        }
        return r;
}

static int find_code(const void *userdata, uint64_t address, CodeRegion *ret) {
        const SampleStacks *stacks = userdata;
        const CodeMapping *mapping = task_process_find(stacks->process, address);

        if (!mapping)
                return -ENOENT;
        if (mapping->image)
                return images_find_region(&stacks->machine->images, mapping, address, ret);
        *ret = (CodeRegion){ .start = mapping->start, .end = mapping->end };
        return 0;
}

static bool is_code(const void *userdata, uint64_t address) {
        return task_process_find(((const SampleStacks *) userdata)->process, address);
}

static int unwind(SampleStacks *stacks, const PerfDataSample *sample, Architecture architecture,
                  Stack *stack) {
        const CodeFinder finder = { .find = find_code, .is_code = is_code, .userdata = stacks };
        UserStack user = { .frames = stacks->unwound, .capacity = MAX_UNWOUND_FRAMES };
        UserContext context;

        perf_fields_read_context(sample, architecture, &context);
        uint64_t pc = context.registers[abi_of(architecture).pc];
        if (stacks->user_chain.count == 0 && pc != 0 && ARRAY_APPEND(&stacks->user_chain, pc) < 0)
                return -ENOMEM;
        context.chain = stacks->user_chain.items;
        context.chain_count = stacks->user_chain.count;

        int r = walk_user_stack(&context, sample->mode == PERF_RECORD_MISC_KERNEL, &finder, &user);
        FOREACH_ARRAY(frame, user.frames, user.count)
                r = r < 0 ? r : add_frame(stacks, PERF_CONTEXT_USER, frame->id);

        stacks->unwound_count++;
        stack->end = user.whole ? STACK_WHOLE : STACK_CUT;
        if (user.whole)
                return r;
        stack->cause = user.cause == TRUNCATED_STACK_NOT_COPIED && sample->fills_stack_copy
                               ? TRUNCATED_TOO_DEEP
                               : user.cause;
        stacks->outgrown_count += stack->cause == TRUNCATED_TOO_DEEP;
        return r;
}

static bool has_stack_copy(const PerfDataSample *sample) {
        uint64_t type = sample->origin.attribute->kernel.sample_type;
        return (type & PERF_SAMPLE_STACK_USER) && (type & PERF_SAMPLE_REGS_USER) &&
               context_of_mode(sample->mode) != PERF_CONTEXT_GUEST;
}

int sample_stacks_put(SampleStacks *stacks, const PerfDataSample *sample, TaskProcess *process,
                      Architecture architecture, uint32_t *ret_stack) {
        const struct perf_event_attr *event = &sample->origin.attribute->kernel;
        Stack stack = { .end = STACK_END_UNKNOWN };

        stacks->process = process;
        stacks->locations.count = stacks->user_chain.count = 0;
        int r = ARRAY_RESERVE(&stacks->locations, 1) ?: read_chain(stacks, sample);
        if (r < 0)
                return r;

        /* If it is 0, the recorded host's sysctl held, which is rarely changed. */
        size_t max_frames = event->sample_max_stack ?: PERF_MAX_STACK_DEPTH;
        if (has_stack_copy(sample))
                r = unwind(stacks, sample, architecture, &stack);
        else if ((event->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) && sample->branches.size > 0)
                r = add_open_calls(stacks, sample->branches);
        else {
                r = add_user_chain(stacks, SIZE_MAX);
                if (sample->chain.size > 0 && stacks->locations.count == max_frames)
                        stack = (Stack){ .end = STACK_CUT, .cause = TRUNCATED_TOO_DEEP };
        }
        if (r < 0)
                return r;

        stack.locations = stacks->locations.items;
        stack.depth = stacks->locations.count;
        return catalog_put_stack(stacks->machine->tasks.catalog, stack, ret_stack) < 0 ? -ENOMEM : 0;
}
