#include "convert/read/profiles/stack-counts.h"

void entry_clear(Entry *entry) {
        buffer_clear(&entry->keys);
        entry->profile->stack.count = entry->part_start = entry->pid = 0;
}

void entry_add_key(Entry *entry, Bytes key) {
        key = scan_trim_start(scan_trim_end(key));
        if (key.size > 0 && entry->keys.size > 0)
                buffer_append_text(&entry->keys, ", ");
        buffer_append(&entry->keys, key.data, key.size);
}

static bool is_address(Bytes word) {
        uint64_t value;
        return scan_starts(word, "0x") && scan_hex(scan_from(word, strlen("0x")), &value);
}

static Bytes without_offset(Bytes name) {
        size_t plus = scan_find_last(name, '+');
        Bytes offset = scan_from(name, plus + 1);
        uint64_t value;

        return is_address(offset) || scan_decimal(offset, &value) ? scan_before(name, plus) : name;
}

SourceLine frame_parse_verbose(Bytes text) {
        Bytes rest = text, first = scan_take_word(&rest);
        SourceLine frame = { .function = scan_trim_start(text) };
        uint64_t value;

        /* A word such as `add` could open a name, but no address is that short. */
        if (rest.size == 0 ||
            !(is_address(first) || (first.size >= strlen("10000") && scan_hex(first, &value))))
                return frame;

        frame.function = rest = scan_trim_start(rest);
        size_t opening = MIN(scan_find(rest, " (/"), scan_find(rest, " (["));
        if (opening < rest.size && scan_ends(rest, ")")) {
                Bytes path =
                        without_offset(scan_from(scan_before(rest, rest.size - 1), opening + strlen(" (")));
                frame.function = scan_before(rest, opening);
                if (!bytes_equal_text(path, "[unknown]"))
                        frame.module = source_line_of_mapping(path).module;
        }
        return frame;
}

int entry_add_frame(Entry *entry, SourceLine frame, Error *error) {
        Profile *profile = entry->profile;
        Bytes name = without_offset(frame.function), none = bytes_of_text("");
        bool is_unknown = name.size == 0 || is_address(name) || bytes_equal_text(name, "[unknown]");
        uint32_t location;

        if (profile->stack.count == MAX_PROFILE_DEPTH)
                return text_lines_damage(&profile->lines, "makes a stack deeper than any that is read",
                                         error);
        frame.function = is_unknown ? none : name;
        frame.is_bare = frame.module.size == 0 && !is_unknown;
        frame.module = frame.module.size > 0 ? frame.module : none;
        return profile_put_location(profile, (Location){ 0 }, &frame, 1, &location)
                       ?: ARRAY_APPEND(&profile->stack, location);
}

/* Of a stack's outermost frame: a kernel's module under DTrace, or where Linux is entered. */
static bool is_kernel_root(const Catalog *catalog, uint32_t location) {
        static const char *const modules[] = { "vmlinux", "kernel", "unix", "genunix", "mach_kernel" };
        static const char *const entries[] = {
                "entry_SYS",     "entry_INT80", "asm_exc_", "asm_sysvec_", "asm_common_interrupt",
                "ret_from_fork", "el0t_",       "el0_"
        };
        const Function *function = catalog_function_at(catalog, location);

        FOREACH_ARRAY(module, modules, ELEMENTSOF(modules))
                if (streq(catalog_text(catalog, function->module), *module))
                        return true;
        FOREACH_ARRAY(name, entries, ELEMENTSOF(entries))
                if (startswith(catalog_text(catalog, function->name), *name))
                        return true;
        return false;
}

static void reverse(uint32_t *items, size_t count) {
        for (size_t i = 0; i < count / 2; i++)
                SWAP(items[i], items[count - 1 - i]);
}

/* The keys may come in either order, and the kernel's frames are nearer the leaf. */
static void put_kernel_first(const Entry *entry) {
        uint32_t *stack = entry->profile->stack.items;
        size_t depth = entry->profile->stack.count, first = entry->part_start;

        if (first == 0 || first == depth || !is_kernel_root(entry->profile->catalog, stack[depth - 1]))
                return;
        reverse(stack, first);
        reverse(stack + first, depth - first);
        reverse(stack, depth);
}

int entry_finish(Entry *entry, Weight weight, Error *error) {
        Profile *profile = entry->profile;
        const Owner owner = { .process = { entry->keys.data, entry->keys.size },
                              .pid = entry->pid,
                              .tid = entry->pid };
        uint32_t thread;

        if (profile->lines.unended)
                warnings_add(&profile->context->warnings,
                             "ends without a line break, so its last number may be cut short");
        if (entry->keys.failed || profile_put_thread(profile, &owner, &thread) < 0)
                return -ENOMEM;
        put_kernel_first(entry);
        int r = profile_add(profile, thread, weight, error);
        entry_clear(entry);
        return r;
}

int entry_next_line(Entry *entry, Error *error, Bytes *ret) {
        TextLines *lines = &entry->profile->lines;

        if (lines->raw_size > 0)
                text_lines_skip(lines);
        int r = text_lines_peek(lines, error, ret);
        while (r > 0 && scan_starts(*ret, "^C"))
                *ret = scan_from(*ret, strlen("^C"));
        return r;
}

int entry_check_end(const Entry *entry, bool is_open, Error *error) {
        if (!is_open && !entry_has_frames(entry) && !entry->profile->lines.stream->cut_short)
                return 0;
        return error_set(error, -EBADMSG,
                         "is cut short, and the tool prints its heaviest stacks last. Copy it again");
}
