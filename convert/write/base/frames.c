#include "convert/write/base/frames.h"

#include <fnmatch.h>

#include "convert/stream/named-frames.h"
#include "convert/write/base/dotnet-names.h"

#define UNKNOWN "?"
/* Inlining lets a few bytes of input stand for hundreds of frames. */
#define MAX_DEPTH_WITH_INLINED 8192

/* Marks in `entries`. */
#define FOLDED_BY_GLOB UINT32_MAX
#define FOLDED_TIME_LEAF (UINT32_MAX - 1)

void frames_deinit(Frames *frames) {
        interner_deinit(&frames->names);
        ARRAY_DEINIT(&frames->function_offsets);
        ARRAY_DEINIT(&frames->sources);
        ARRAY_DEINIT(&frames->by_lines);
        ARRAY_DEINIT(&frames->entries);
        ARRAY_DEINIT(&frames->roles);
        ARRAY_DEINIT(&frames->stack);
        buffer_deinit(&frames->scratch);
}

static bool is_running_leaf(const char *name) {
        return streq(name, LEAF_CPU_TIME) || streq(name, LEAF_UNMANAGED_CODE_TIME);
}

const char *location_time_leaf(const Catalog *catalog, uint32_t location) {
        const Function *function = catalog_function_at(catalog, location);
        if (!function->is_bare)
                return NULL;

        const char *name = catalog_text(catalog, function->name);
        return is_running_leaf(name) || streq(name, LEAF_BLOCKED_TIME) ? name : NULL;
}

static void append_or_unknown(Buffer *name, Bytes part) {
        if (part.size == 0)
                part = bytes_of_text(UNKNOWN);
        buffer_append(name, part.data, part.size);
}

/* A name as it is shown matches too, though its brackets mean something else in a glob. */
static bool matches(const char *glob, const char *name) {
        return streq(glob, name) || fnmatch(glob, name, 0) == 0;
}

bool frames_match(const Frames *frames, uint32_t frame, const char *glob) {
        return matches(glob, interner_get_text(&frames->names, frame)) ||
               matches(glob, frames_function(frames, frame));
}

static int put_name(Frames *frames, Bytes name, size_t function_offset, uint32_t *ret_frame) {
        if (interner_put(&frames->names, name.data, name.size, ret_frame) < 0)
                return -ENOMEM;
        /* A writer may have put names of its own. */
        while (frames->function_offsets.count <= *ret_frame)
                if (ARRAY_APPEND(&frames->function_offsets, 0) < 0)
                        return -ENOMEM;
        frames->function_offsets.items[*ret_frame] = (uint32_t) function_offset;
        return 0;
}

static bool is_folded(const Folds *folds, const char *frame, const char *function) {
        if (folds)
                ARRAY_FOREACH(glob, folds)
                        if (matches(*glob, frame) || matches(*glob, function))
                                return true;
        return false;
}

/* `module` is NULL for a bare frame. */
static int add_entry(Frames *frames, const Bytes *module, Bytes function, bool is_raw) {
        Buffer *name = &frames->scratch;
        DotnetRole role = DOTNET_PLAIN;
        uint32_t entry;

        buffer_clear(name);
        if (module) {
                append_or_unknown(name, *module);
                buffer_append_u8(name, '!');
        }
        size_t function_offset = name->size;
        if (is_raw || function.size == 0)
                append_or_unknown(name, function);
        else
                role = dotnet_append_source_name(name, function);

        const char *text = buffer_text(name);
        if (!text)
                return -ENOMEM;
        if (frames->folds_time_leaves && is_running_leaf(text))
                entry = FOLDED_TIME_LEAF;
        else if (is_folded(frames->folds, text, text + function_offset))
                entry = FOLDED_BY_GLOB;
        else if (put_name(frames, (Bytes){ name->data, name->size }, function_offset, &entry) < 0)
                return -ENOMEM;
        return ARRAY_APPEND(&frames->roles, (uint8_t) role) < 0 ? -ENOMEM
                                                                : ARRAY_APPEND(&frames->entries, entry);
}

static int note_source(Frames *frames, uint32_t frame, uint32_t file, uint32_t line) {
        while (frames->sources.count <= frame)
                if (ARRAY_APPEND(&frames->sources, (FrameSource){ 0 }) < 0)
                        return -ENOMEM;

        FrameSource *source = &frames->sources.items[frame];
        if (source->has_many_files || (source->file != CATALOG_NONE && source->file != file))
                *source = (FrameSource){ .has_many_files = true };
        else if (source->line == 0 || (line != 0 && line < source->line))
                *source = (FrameSource){ .file = file, .line = line };
        return 0;
}

static int name_lines(Frames *frames, const Catalog *catalog, uint32_t lines_id) {
        while (frames->by_lines.count <= lines_id)
                if (ARRAY_APPEND(&frames->by_lines, 0) < 0)
                        return -ENOMEM;

        Lines lines = catalog_lines(catalog, lines_id);
        uint32_t first = (uint32_t) frames->entries.count;
        FOREACH_ARRAY(line, lines.items, lines.count) {
                const Function *function = catalog_function(catalog, line->function);
                Bytes module = catalog_bytes(catalog, function->module);
                if (add_entry(frames, function->is_bare ? NULL : &module,
                              catalog_bytes(catalog, function->name), catalog->shows_raw_names) < 0)
                        return -ENOMEM;

                uint32_t entry = frames->entries.items[frames->entries.count - 1];
                if (function->file != CATALOG_NONE && entry < FOLDED_TIME_LEAF &&
                    note_source(frames, entry, function->file, line->line) < 0)
                        return -ENOMEM;
        }
        frames->by_lines.items[lines_id] = first + 1;
        return 0;
}

bool frames_of_line(const Frames *frames, const Location *location, size_t line, uint32_t *ret_frame) {
        *ret_frame = frames->entries.items[frames->by_lines.items[location->lines] - 1 + line];
        return *ret_frame < FOLDED_TIME_LEAF;
}

static int push_call(Frames *frames, Call call, bool *has_folded) {
        *has_folded |= call.frame == FOLDED_BY_GLOB;
        return call.frame < FOLDED_TIME_LEAF ? ARRAY_APPEND(&frames->stack, call) : 0;
}

static int push_cut(Frames *frames, bool *has_folded) {
        if (frames->cut_entry == 0) {
                if (add_entry(frames, NULL, bytes_of_text(TRUNCATED_FRAME_NAME), true) < 0)
                        return -ENOMEM;
                frames->cut_entry = (uint32_t) frames->entries.count;
        }
        return push_call(
                frames,
                (Call){ .frame = frames->entries.items[frames->cut_entry - 1], .location = NO_LOCATION },
                has_folded);
}

/* Of the stack's last frame. Returns false if there is none that could be left out by itself. */
static bool find_caller_role(const Frames *frames, const Catalog *catalog, DotnetRole *ret) {
        if (frames->stack.count == 0)
                return false;

        uint32_t location = frames->stack.items[frames->stack.count - 1].location;
        if (location == NO_LOCATION)
                return false;
        uint32_t lines = catalog_location(catalog, location)->lines;
        *ret = frames->roles.items[frames->by_lines.items[lines] - 1];
        return catalog_lines(catalog, lines).count == 1;
}

static bool caller_is_named_as(const Frames *frames, uint32_t machine_frame) {
        Bytes machine = interner_get(&frames->names, machine_frame);
        Bytes caller = interner_get(&frames->names, frames->stack.items[frames->stack.count - 1].frame);

        return caller.size >= machine.size && memcmp(caller.data, machine.data, machine.size) == 0 &&
               (caller.size == machine.size || caller.data[machine.size] == '(');
}

/* A state machine takes the place of the frames that only start it. A body above it is a recursion. */
static void drop_kickoff(Frames *frames, const Catalog *catalog, uint32_t machine_frame) {
        DotnetRole role;

        while (find_caller_role(frames, catalog, &role) && role == DOTNET_STARTER)
                frames->stack.count--;
        if (find_caller_role(frames, catalog, &role) && role != DOTNET_MACHINE_BODY &&
            caller_is_named_as(frames, machine_frame))
                frames->stack.count--;
        if (find_caller_role(frames, catalog, &role) && role == DOTNET_ENTRY &&
            caller_is_named_as(frames, machine_frame))
                frames->stack.count--;
}

static int push_location(Frames *frames, const Catalog *catalog, uint32_t location, bool *has_folded) {
        uint32_t lines = catalog_location(catalog, location)->lines;
        if ((lines >= frames->by_lines.count || frames->by_lines.items[lines] == 0) &&
            name_lines(frames, catalog, lines) < 0)
                return -ENOMEM;

        const uint32_t *entries = frames->entries.items + frames->by_lines.items[lines] - 1;
        uint32_t count = (uint32_t) catalog_lines(catalog, lines).count;
        uint32_t innermost = frames->stack.count < MAX_DEPTH_WITH_INLINED || count == 0 ? 0 : count - 1;
        DotnetRole role = count == 1 ? frames->roles.items[frames->by_lines.items[lines] - 1] : DOTNET_PLAIN;
        if ((role == DOTNET_MACHINE_BODY || role == DOTNET_MACHINE_HELPER) && entries[0] < FOLDED_TIME_LEAF)
                drop_kickoff(frames, catalog, entries[0]);
        for (uint32_t line = count; line-- > innermost;)
                if (push_call(frames, (Call){ .frame = entries[line], .location = location, .line = line },
                              has_folded) < 0)
                        return -ENOMEM;
        return 0;
}

int frames_name_stack(Frames *frames, const Catalog *catalog, uint32_t stack_id) {
        Stack stack = catalog_stack(catalog, stack_id);
        bool has_folded = false;

        frames->stack.count = 0;
        if (stack.end == STACK_CUT && push_cut(frames, &has_folded) < 0)
                return -ENOMEM;
        for (size_t i = stack.depth; i-- > 0;)
                if (push_location(frames, catalog, stack.locations[i], &has_folded) < 0)
                        return -ENOMEM;
        if (frames->stack.count > 0)
                return 0;

        /* Viewers take an empty stack for idle time. */
        const char *stand_in = has_folded ? ALL_FOLDED_FRAME : UNKNOWN "!" UNKNOWN;
        Call call = { .location = NO_LOCATION };
        if (put_name(frames, bytes_of_text(stand_in), has_folded ? 0 : strlen(UNKNOWN "!"), &call.frame) < 0)
                return -ENOMEM;
        return ARRAY_APPEND(&frames->stack, call);
}
