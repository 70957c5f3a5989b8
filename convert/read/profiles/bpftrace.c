/* bpftrace's maps: `@name[KEY, KEY]: COUNT`, where a key that is a stack breaks the line for each frame. */
#include "common/base/text.h"
#include "convert/read/profiles/stack-counts.h"

#define MAX_NAME_BYTES 64
#define MAX_LISTED_MAPS 16

typedef struct Maps {
        Entry entry;
        bool is_open;    /* the entry is */
        Interner names;  /* with their @ */
        uint32_t map;    /* the entry's */
        uint32_t chosen; /* the profile's rows are of this map; without stacks, it gives way to the next */
        bool is_settled;
        IdMap left_out; /* the set of other maps that have stacks */
        Buffer others;  /* their names */
} Maps;

static void maps_deinit(Maps *maps) {
        entry_deinit(&maps->entry);
        interner_deinit(&maps->names);
        id_map_deinit(&maps->left_out);
        buffer_deinit(&maps->others);
}

/* Takes `@name[` off the line. */
static bool take_map_name(Bytes *line, Bytes *ret) {
        Bytes text = scan_trim_start(*line);

        *ret = scan_before(text, scan_find_byte(text, '['));
        if (!scan_starts(text, "@") || ret->size == text.size || scan_contains(*ret, " ") ||
            scan_contains(*ret, ";"))
                return false;
        *line = scan_from(text, ret->size + 1);
        return true;
}

/* Takes `]: VALUE` off the line. */
static bool take_value(Bytes *line, Bytes *ret) {
        size_t bracket = scan_find_last(*line, ']');

        if (!scan_starts(scan_from(*line, bracket), "]:"))
                return false;
        *ret = scan_from(*line, bracket + strlen("]:"));
        *line = scan_before(*line, bracket);
        return true;
}

static int add_frame(Maps *maps, Bytes line, Error *error) {
        SourceLine frame = frame_parse_verbose(line);
        Bytes name = frame.function;
        size_t at = scan_find_last(name, '@'), colon = scan_find_last(name, ':');
        uint64_t number;

        /* With debug information: `[inlined] name@file:line`. */
        if (at < colon && scan_decimal(scan_from(name, colon + 1), &number) && number <= INT32_MAX) {
                frame.file = scan_from(scan_before(name, colon), at + 1);
                frame.line = (uint32_t) number;
                name = scan_before(name, at);
        }
        if (scan_starts(name, "[inlined] "))
                name = scan_from(name, strlen("[inlined] "));
        /* A raw stack has only addresses. */
        frame.function = line.size >= strlen("10000") && scan_hex(line, &number) ? bytes_of_text("") : name;
        return entry_add_frame(&maps->entry, frame, error);
}

static bool is_wanted(const Maps *maps) {
        const char *wanted = maps->entry.profile->context->options->event_name,
                   *name = interner_get_text(&maps->names, maps->map);

        if (wanted)
                return streq(wanted, name) || streq(wanted, name + strlen("@"));
        return !maps->is_settled || maps->map == maps->chosen;
}

static int leave_out(Maps *maps) {
        bool is_news = entry_has_frames(&maps->entry) && !id_map_get_number(&maps->left_out, maps->map);

        entry_clear(&maps->entry);
        if (!is_news || maps->left_out.count == MAX_LISTED_MAPS)
                return 0;
        buffer_append_text(&maps->others, maps->others.size > 0 ? ", " : "");
        text_append_printable(&maps->others,
                              scan_before(interner_get(&maps->names, maps->map), MAX_NAME_BYTES));
        return id_map_put_number(&maps->left_out, maps->map, true);
}

static int finish_entry(Maps *maps, Bytes value, Error *error) {
        Profile *profile = maps->entry.profile;
        bool has_frames = entry_has_frames(&maps->entry);
        uint64_t count = 0;

        maps->is_open = false;
        if (has_frames && catalog_offer_event(profile->catalog, interner_get(&maps->names, maps->map)) < 0)
                return -ENOMEM;
        if (!is_wanted(maps))
                return leave_out(maps);
        if (TAKE_GENERIC(maps->chosen, maps->map) != maps->map)
                profile_forget_rows(profile);
        maps->is_settled |= has_frames;
        if (!line_is_count(value, &count) && maps->is_settled)
                return text_lines_damage(&profile->lines,
                                         "gives a stack no count. Only maps of count() and sum() are read; "
                                         "choose one with --event",
                                         error);
        return entry_finish(&maps->entry, (Weight){ count, count }, error);
}

static int read_line(Maps *maps, Bytes line, Error *error) {
        Bytes text = scan_trim_start(line), name, value;

        if (take_map_name(&text, &name)) {
                if (maps->is_open)
                        return text_lines_damage(&maps->entry.profile->lines,
                                                 "follows a stack that has no count", error);
                if (interner_put(&maps->names, name.data, name.size, &maps->map) < 0)
                        return -ENOMEM;
        } else if (!maps->is_open)
                return maps->is_settled && (scan_starts(text, "]:") || scan_starts(text, ", "))
                               ? text_lines_damage(&maps->entry.profile->lines,
                                                   "ends a stack that has no start", error)
                               : 0;
        else if (!scan_starts(text, ",") && !scan_starts(text, "]"))
                return text.size > 0 ? add_frame(maps, line, error) : 0;

        bool ends = take_value(&text, &value);
        for (Bytes key; text.size > 0; text = scan_from(text, key.size + 1)) {
                key = scan_before(text, scan_find_byte(text, ','));
                entry_add_key(&maps->entry, key);
        }
        if (ends)
                return finish_entry(maps, value, error);
        maps->is_open = true;
        entry_begin_stack(&maps->entry);
        return 0;
}

static int load(Profile *profile, Error *error) {
        _cleanup_(maps_deinit) Maps maps = { .entry = { profile } };
        const char *wanted = profile->context->options->event_name;
        Bytes line = { 0 };
        bool is_begun = false;
        int r;

        if (profile->context->options->memory)
                return refuse_event_name(profile->context->options, error);
        while ((r = entry_next_line(&maps.entry, error, &line)) > 0 &&
               (r = read_line(&maps, line, error)) == 0)
                is_begun = profile->lines.unended && scan_starts(line, "@") && !scan_contains(line, ":");
        if (r < 0)
                return r;
        r = entry_check_end(&maps.entry, maps.is_open || is_begun, error);
        if (r < 0)
                return r;

        const char *others = buffer_text(&maps.others);
        if (!others)
                return -ENOMEM;
        if (!maps.is_settled && *others)
                return error_set(error, -EOPNOTSUPP,
                                 "has no map of stacks called %.100s. Leave out --event, or give one of %s",
                                 wanted, others);
        if (!maps.is_settled)
                return error_set(error, -ENOMSG,
                                 "is the text of bpftrace, but has no map with kstack or ustack in its key");
        if (*others && !wanted)
                warnings_add(&profile->context->warnings,
                             "has other maps of stacks, which are left out: %s. Choose one with --event",
                             others);
        return profile_measure(profile, bytes_of_text(UNIT_SAMPLES), bytes_of_text(UNIT_COUNT));
}

static size_t score(Bytes preview) {
        for (Bytes line, name; text_lines_split(&preview, &line);) {
                while (scan_starts(line, "^C"))
                        line = scan_from(line, strlen("^C"));
                if (take_map_name(&line, &name) &&
                    (line.size == 0 || scan_ends(line, ",") || scan_contains(line, "]: ")))
                        return STACK_COUNTS_SCORE;
        }
        return 0;
}

static int open_maps(TextLines *lines, ReadContext *context, Error *error, Reader **ret) {
        return profile_reader_new(lines, context, load, ret);
}

const TextFormat bpftrace_text = { .score = score, .open = open_maps };
