#include "daemon/chunks/stack.h"

#include "daemon/runtimes/runtime-files.h"

/* Files that are no ELF files, and whose code keeps frame pointers: a JIT's shared memory, and a runtime's
 * images. */
static bool holds_generated_code(const char *path) {
        return startswith(path, "/memfd:") || startswith(path, "/dev/") || startswith(path, "/SYSV") ||
               runtime_files.may_be_image(path);
}

static int find_code(const void *userdata, uint64_t address, CodeRegion *ret) {
        const ProcessCode *code = userdata;
        const LiveMapping *mapping = address_space_find(code->space, address);
        if (!mapping)
                return -ENOENT;

        const MappingSource *source = mapping->source;
        const Binary *binary = NULL;
        if (source->file && mapped_file_get_binary(source->file, &binary) == -EAGAIN && !code->hurry)
                return -EAGAIN;
        if (!binary) {
                *ret = (CodeRegion){ .start = mapping->start,
                                     .end = mapping->end,
                                     .unread = source->file && !holds_generated_code(source->path) };
                return 0;
        }

        /* Outside the segments lies what a runtime has precompiled. */
        uint64_t file_offset = address - mapping->start + mapping->file_offset;
        const ElfSegment *segment = elf_layout_segment(&binary->layout, file_offset);
        if (!segment) {
                bool is_beside_segment = elf_layout_segment(&binary->layout, mapping->file_offset);
                *ret = (CodeRegion){ .start = is_beside_segment ? address : mapping->start,
                                     .end = is_beside_segment ? address + 1 : mapping->end,
                                     .table = binary->precompiled.unwind,
                                     .bias = address - file_offset,
                                     .is_precompiled = true };
                return 0;
        }

        uint64_t into_segment = file_offset - segment->file_offset;
        *ret = (CodeRegion){ .start = address - MIN(into_segment, address - mapping->start),
                             .end = address + MIN(segment->size - into_segment, mapping->end - address),
                             .table = binary->unwind,
                             .bias = address - into_segment - segment->address,
                             .unread = !binary->unwind };
        ret->is_suppliers = binary->runtime && binary->runtime == code->supplier.runtime &&
                            (ret->bias == code->supplier.bias || binary->runtime->maps_code_again);
        if (binary->runtime && !ret->is_suppliers && runtimes_supplies_frames(binary->runtime))
                *code->unattached = mapping;
        return 0;
}

static bool find_generated_rule(const void *userdata, uint64_t address, const Frame *frame, FrameRule *ret) {
        const ProcessCode *code = userdata;
        const RuleQuery query = { .address = address,
                                  .sp = frame->registers[X86_64_RSP],
                                  .fp = frame->registers[X86_64_RBP],
                                  .frame = frame,
                                  .time_ns = code->time_ns,
                                  .context = code->context,
                                  .space = code->space };

        return code->jit && jit_code_find_rule(code->jit, &query, ret);
}

static bool is_code(const void *userdata, uint64_t address) {
        return address_space_find(((const ProcessCode *) userdata)->space, address);
}

static void take_unwound(const UserContext *context, UserStack *user) {
        user->count = MIN(context->chain_count, user->capacity);
        for (size_t i = 0; i < user->count; i++)
                user->frames[i] = (CapturedFrame){ .kind = FRAME_NATIVE, .id = context->chain[i] - 1 };
        user->whole = user->count == context->chain_count && !context->chain_cut;
        user->cause = TRUNCATED_TOO_DEEP;
}

static void push(UserStack *user, CapturedFrame frame) {
        if (user->count < user->capacity)
                user->frames[user->count++] = frame;
        else {
                user->whole = false;
                user->cause = TRUNCATED_TOO_DEEP;
        }
}

/* Code that only stands for a supplied frame would show its function twice. */
static void add_supplied_frames(const CapturedSample *sample, const ProcessCode *code, FrameSupply *supply,
                                UserStack *user) {
        supply->sample = sample;
        supply->time_ns = code->time_ns;
        supply->natives = user->natives;
        supply->native_count = user->count;
        supply->is_whole = user->whole;
        supply->cause = user->cause;
        supply->count = 0;
        jit_code_supply_frames(code->jit, supply);

        user->whole = supply->is_whole;
        user->cause = supply->cause;
        user->count = supply->count > 0 ? 0 : supply->native_count;
        for (size_t place = 0, next = 0; supply->count > 0 && place <= supply->native_count; place++) {
                for (; next < supply->count && supply->places[next] <= place; next++)
                        push(user, supply->frames[next]);
                if (place < supply->native_count && !supply->natives[place].is_generated)
                        push(user,
                             (CapturedFrame){ .kind = FRAME_NATIVE, .id = supply->natives[place].address });
        }
}

int stack_build(const CapturedSample *sample, const ProcessCode *code, CapturedStack *stack) {
        size_t count = 0;
        if (sample->subject.is_runnable)
                stack->frames[count++] = (CapturedFrame){ .kind = FRAME_RUNNABLE };
        for (size_t i = 0; i < sample->kernel_frame_count && count < STACK_MAX_FRAMES; i++)
                stack->frames[count++] =
                        (CapturedFrame){ .kind = FRAME_KERNEL, .id = sample->kernel_frames[i] - (i > 0) };

        UserStack user = { .frames = stack->frames + count,
                           .capacity = STACK_MAX_FRAMES - count,
                           .natives = code->supplier.runtime ? stack->natives : NULL };
        const CodeFinder map = { .find = find_code,
                                 .userdata = code,
                                 .find_generated_rule = find_generated_rule,
                                 .is_code = is_code,
                                 .noted_register = code->supplier.noted_register,
                                 .keeps_frame_pointers =
                                         code->jit && jit_code_keeps_frame_pointers(code->jit) };
        if (sample->is_unwound)
                take_unwound(&sample->user, &user);
        else {
                int r = walk_user_stack(&sample->user, sample->kernel_frame_count > 0, &map, &user);
                if (r < 0)
                        return r;
        }

        if (code->supplier.runtime && !sample->is_unwound)
                add_supplied_frames(sample, code, &stack->supply, &user);
        if (*code->unattached) {
                user.whole = false;
                user.cause = TRUNCATED_NO_INTERPRETER_FRAMES;
        }
        stack->count = count + user.count;
        stack->whole = user.whole;
        stack->cause = user.cause;
        return 0;
}
