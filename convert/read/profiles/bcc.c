/* The stacks of bcc's profile, offcputime and stackcount. Frames, the process and the count are indented, and
 * the tools' own words are not. */
#include "common/base/clock.h"
#include "convert/read/profiles/stack-counts.h"
#include "convert/stream/named-frames.h"

/* Nothing else tells that the numbers are microseconds. */
#define OFF_CPU_BANNER "Tracing off-CPU time (us)"

/* `-  NAME (PID)`, or stackcount's `NAME [PID]`, where Python may have made the name b'NAME'. */
static bool parse_process(Bytes text, Bytes *ret_name, uint32_t *ret_pid) {
        bool has_dash = scan_starts(text, "- ");
        Bytes name = text, word = scan_take_last_word(&name);
        uint64_t pid;

        if (!scan_starts(word, has_dash ? "(" : "[") || !scan_ends(word, has_dash ? ")" : "]") ||
            !scan_decimal(scan_from(scan_before(word, word.size - 1), 1), &pid) || pid > UINT32_MAX)
                return false;
        name = scan_trim_end(scan_from(name, has_dash));
        if (scan_starts(name, "b'") && scan_ends(name, "'"))
                name = scan_from(scan_before(name, name.size - 1), strlen("b'"));
        *ret_name = name;
        *ret_pid = (uint32_t) pid;
        return true;
}

static int finish_wait(Entry *entry, uint64_t microseconds, Error *error) {
        Profile *profile = entry->profile;
        Weight weight = { .samples = 1 };

        if (__builtin_mul_overflow(microseconds, NS_PER_US, &weight.value))
                return profile_refuse_weights(error);
        if (ARRAY_RESERVE(&profile->stack, profile->stack.count + 1) < 0)
                return -ENOMEM;
        memmove(profile->stack.items + 1, profile->stack.items, profile->stack.count++ * sizeof(uint32_t));
        return catalog_put_bare_location(profile->catalog, bytes_of_text(LEAF_BLOCKED_TIME),
                                         profile->stack.items)
                       ?: entry_finish(entry, weight, error);
}

static int read_indented(Entry *entry, Bytes text, bool is_off_cpu, Error *error) {
        uint64_t count;
        Bytes name;

        if (line_is_count(text, &count))
                return is_off_cpu ? finish_wait(entry, count, error)
                                  : entry_finish(entry, (Weight){ count, count }, error);
        if (scan_starts(text, "waker:") || scan_starts(text, "target:"))
                return error_set(error, -EMEDIUMTYPE,
                                 "has bcc's stacks of wakers. Run that tool with -f, which folds them, and "
                                 "give the result");
        if (entry->keys.size > 0)
                return text_lines_damage(&entry->profile->lines, "is no count, though it follows a process",
                                         error);
        if (parse_process(text, &name, &entry->pid)) {
                entry_add_key(entry, name);
                return 0;
        }
        /* The tools in C number their frames when they are verbose. */
        if (scan_starts(text, "#"))
                (void) scan_take_word(&text);
        return bytes_equal_text(text, "--") ? 0 : entry_add_frame(entry, frame_parse_verbose(text), error);
}

static int load(Profile *profile, Error *error) {
        _cleanup_(entry_deinit) Entry entry = { profile };
        bool is_off_cpu = false, is_open = false, has_begun = false;
        uint64_t count;
        Bytes line;
        int r;

        if (profile->context->options->event_name)
                return refuse_event_name(profile->context->options, error);
        while ((r = entry_next_line(&entry, error, &line)) > 0) {
                if (line_indent(line) > 0) {
                        is_open = !line_is_count(line, &count);
                        has_begun |= !is_open;
                        r = read_indented(&entry, scan_trim_start(line), is_off_cpu, error);
                } else if (line.size == 0 && profile->lines.unended)
                        is_open = true;
                else if (is_open && has_begun)
                        r = text_lines_damage(&profile->lines, "follows a stack that has no count", error);
                else {
                        /* The compiler's warnings come first, and may be indented. */
                        entry_clear(&entry);
                        is_open = false;
                        if (scan_starts(line, OFF_CPU_BANNER) && !TAKE_GENERIC(is_off_cpu, true) && has_begun)
                                r = text_lines_damage(&profile->lines, "begins the text of another tool",
                                                      error);
                        has_begun |= scan_starts(line, "Tracing ") || scan_starts(line, "Sampling at ");
                }
                if (r < 0)
                        return r;
        }
        if (r < 0)
                return r;
        return entry_check_end(&entry, is_open, error)
                       ?: profile_measure(
                                  profile,
                                  bytes_of_text(is_off_cpu ? value_types[VALUE_BLOCKED].name : UNIT_SAMPLES),
                                  bytes_of_text(is_off_cpu ? UNIT_NANOSECONDS : UNIT_COUNT));
}

/* A count, under a process or indented as stackcount does it. */
static size_t score(Bytes preview) {
        for (Bytes line, name, previous = bytes_of_text(""); text_lines_split(&preview, &line);
             previous = line) {
                uint64_t count;
                uint32_t pid;
                if (line_indent(line) > 0 && line_is_count(line, &count) &&
                    (parse_process(scan_trim_start(previous), &name, &pid) ||
                     (line_indent(line) == 4 && line_indent(previous) == 2 &&
                      !line_is_count(previous, &count))))
                        return STACK_COUNTS_SCORE;
        }
        return 0;
}

static int open_stacks(TextLines *lines, ReadContext *context, Error *error, Reader **ret) {
        return profile_reader_new(lines, context, load, ret);
}

const TextFormat bcc_text = { .score = score, .open = open_stacks };
