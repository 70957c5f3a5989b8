/* DTrace's aggregations. A stack begins with a line break and has a line for each frame; other keys and the
 * count share the lines before and after it. */
#include "convert/read/profiles/stack-counts.h"

#define FRAME_INDENT 14
/* A count is aligned to the right in this many columns. */
#define COUNT_COLUMNS 17

/* A number before any frame may be a key or a count, and only the lines after it tell. */
typedef enum Held {
        HELD_NOTHING,
        HELD_NUMBER, /* alone: a key if a frame follows, else the count of an empty stack */
        HELD_ROW,    /* after other keys: the same, or a whole row of an aggregation with no stacks */
} Held;

typedef struct Aggregation {
        Entry entry;
        bool is_open;
        bool follows_count, follows_blank;
        Held held;
        uint64_t number;
        uint64_t rows_without_stack;
} Aggregation;

static void aggregation_deinit(Aggregation *aggregation) {
        entry_deinit(&aggregation->entry);
}

static bool is_frame(Bytes line) {
        uint64_t number;
        Bytes first = scan_take_word(&(Bytes){ line.data, line.size });

        return line_indent(line) > 0 && !line_is_count(line, &number) &&
               (line_indent(line) == FRAME_INDENT || scan_contains(first, "`") || scan_starts(first, "0x"));
}

/* Takes it off the line, and leaves the keys. */
static bool take_count(Bytes *line, uint64_t *ret) {
        Bytes keys = *line, word = scan_take_last_word(&keys);

        if (line->size - scan_trim_end(keys).size < COUNT_COLUMNS || !scan_decimal(word, ret))
                return false;
        *line = scan_trim_end(keys);
        return true;
}

/* `CPU ID FUNCTION:NAME`, for a probe that fired. */
static bool is_probe(Bytes line) {
        Bytes cpu = scan_take_word(&line), id = scan_take_word(&line), probe = scan_take_word(&line);
        uint64_t number;

        return scan_decimal(cpu, &number) && scan_decimal(id, &number) && scan_contains(probe, ":");
}

static void add_keys(Entry *entry, Bytes line) {
        for (Bytes key; (line = scan_trim_start(line)).size > 0; line = scan_from(line, key.size)) {
                key = scan_before(line, scan_find(line, "  "));
                entry_add_key(entry, key);
        }
}

static int add_frame(Entry *entry, Bytes text, Error *error) {
        size_t tick = scan_find_byte(text, '`');

        if (tick == text.size)
                return entry_add_frame(entry, (SourceLine){ .function = text }, error);
        return entry_add_frame(
                entry,
                (SourceLine){ .module = scan_before(text, tick), .function = scan_from(text, tick + 1) },
                error);
}

static int finish(Aggregation *aggregation, uint64_t count, Error *error) {
        aggregation->is_open = false;
        return entry_finish(&aggregation->entry, (Weight){ count, count }, error);
}

static int settle(Aggregation *aggregation, bool is_key, Error *error) {
        Held held = TAKE_GENERIC(aggregation->held, HELD_NOTHING);
        Entry *entry = &aggregation->entry;

        if (held == HELD_NOTHING)
                return 0;
        if (is_key)
                buffer_printf(&entry->keys, "%s%" PRIu64, entry->keys.size > 0 ? ", " : "",
                              aggregation->number);
        else if (held == HELD_NUMBER)
                return finish(aggregation, aggregation->number, error);
        else {
                aggregation->rows_without_stack++;
                aggregation->is_open = entry->profile->lines.unended;
                entry_clear(entry);
        }
        return 0;
}

static int read_keys_or_count(Aggregation *aggregation, Bytes line, bool follows_count, Error *error) {
        Entry *entry = &aggregation->entry;
        Bytes keys = line;
        uint64_t count = 0;
        bool has_count = take_count(&keys, &count);

        aggregation->is_open = true;
        if (!has_count || (keys.size == 0 && follows_count)) {
                add_keys(entry, line);
                return 0;
        }
        add_keys(entry, keys);
        aggregation->follows_count = entry_has_frames(entry);
        if (entry_has_frames(entry))
                return finish(aggregation, count, error);
        aggregation->held = keys.size > 0 ? HELD_ROW : HELD_NUMBER;
        aggregation->number = count;
        return 0;
}

static int read_line(Aggregation *aggregation, Bytes line, Error *error) {
        Entry *entry = &aggregation->entry;
        Bytes text = scan_trim_start(line);
        bool follows_count = TAKE_GENERIC(aggregation->follows_count, false),
             follows_blank = TAKE_GENERIC(aggregation->follows_blank, line.size == 0);
        bool is_row = aggregation->held == HELD_ROW;
        uint64_t count;

        /* An empty stack leaves one blank line, and the next aggregation two. */
        if (is_row && line.size == 0 && !follows_blank && !entry->profile->lines.unended)
                return 0;
        int r = settle(aggregation, is_frame(line) || (is_row && line_is_count(line, &count)), error);
        if (r < 0)
                return r;
        if (line.size == 0) {
                aggregation->is_open |= entry->profile->lines.unended;
                entry_begin_stack(entry);
                return 0;
        }
        if (is_frame(line)) {
                aggregation->is_open = true;
                return add_frame(entry, text, error);
        }
        /* A helper's note on the frame above. */
        if (entry_has_frames(entry) && scan_starts(text, "[ "))
                return 0;
        if (line_indent(line) > 0 && !is_probe(line) && !scan_contains(line, "--- Distribution ---"))
                return read_keys_or_count(aggregation, line, follows_count, error);
        if (entry_has_frames(entry))
                return text_lines_damage(&entry->profile->lines,
                                         "follows a stack that has no count. Only count() and sum() are read",
                                         error);
        return 0;
}

static int load(Profile *profile, Error *error) {
        _cleanup_(aggregation_deinit) Aggregation aggregation = { .entry = { profile } };
        Bytes line;
        int r;

        if (profile->context->options->event_name)
                return refuse_event_name(profile->context->options, error);
        while ((r = entry_next_line(&aggregation.entry, error, &line)) > 0 &&
               (r = read_line(&aggregation, line, error)) == 0)
                ;
        if (r < 0)
                return r;
        r = settle(&aggregation, false, error)
                    ?: entry_check_end(&aggregation.entry, aggregation.is_open, error);
        if (r < 0)
                return r;
        if (aggregation.rows_without_stack > 0)
                warnings_add(&profile->context->warnings,
                             "has %" PRIu64 " rows with no stack, which are left out: they are of another "
                             "aggregation, or the text is cut short",
                             aggregation.rows_without_stack);
        return profile_measure(profile, bytes_of_text(UNIT_SAMPLES), bytes_of_text(UNIT_COUNT));
}

static size_t score(Bytes preview) {
        for (Bytes line, previous = bytes_of_text(""); text_lines_split(&preview, &line); previous = line) {
                Bytes keys = line, first = scan_take_word(&(Bytes){ previous.data, previous.size });
                uint64_t count;
                if (is_frame(previous) && (scan_contains(first, "`") || scan_starts(first, "0x")) &&
                    (take_count(&keys, &count) || scan_contains(line, "--- Distribution ---")))
                        return STACK_COUNTS_SCORE;
        }
        return 0;
}

static int open_aggregation(TextLines *lines, ReadContext *context, Error *error, Reader **ret) {
        return profile_reader_new(lines, context, load, ret);
}

const TextFormat dtrace_text = { .score = score, .open = open_aggregation };
