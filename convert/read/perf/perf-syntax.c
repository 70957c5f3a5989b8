#include "convert/read/perf/perf-syntax.h"

#include "common/base/clock.h"
#include "convert/read/text/text-scan.h"

/* perf pads these columns, which tells them from the numbers in a name. Each width counts one separator. */
#define ID_WIDTH 6
#define PERIOD_WIDTH 11
#define ADDRESS_WIDTH 17
#define DATA_WIDTH 16 /* it has no separator */
#define MODE_WIDTH 6
#define MODE_LETTERS "KUHGgMESp"
#define MODIFIER_LETTERS "ukhIGHpPSDWebR"
#define MIN_CPU_DIGITS 3
/* The kernel's names take 15 bytes; this leaves room for recoded and edited ones. */
#define KERNEL_COMM_BYTES 15
#define MAX_COMM_BYTES 64
#define MAX_COLUMNS_BYTES 192
/* Beyond any clock, and far from overflow. */
#define MAX_SECONDS (UINT64_C(1) << 32)
#define NS_DIGITS 9
#define US_DIGITS 6

static bool parse_id(Bytes word, uint32_t *ret) {
        uint64_t id = 0;
        if (!bytes_equal_text(word, "-1") && (!scan_decimal(word, &id) || id > UINT32_MAX))
                return false;
        *ret = (uint32_t) id;
        return true;
}

static bool parse_cpu(Bytes word, uint32_t *ret) {
        if (word.size < MIN_CPU_DIGITS + 2 || !scan_starts(word, "[") || !scan_ends(word, "]"))
                return false;
        return bytes_equal_text(word, "[-01]") ||
               parse_id(scan_from(scan_before(word, word.size - 1), 1), ret);
}

/* Returns the number of digits in the fraction, or 0. */
static size_t parse_time(Bytes word, int64_t *ret_ns) {
        size_t point = scan_find_byte(word, '.');
        Bytes digits = scan_from(word, point + 1);
        uint64_t seconds, fraction;

        if (!scan_decimal(scan_before(word, point), &seconds) || seconds > MAX_SECONDS ||
            digits.size > NS_DIGITS || !scan_decimal(digits, &fraction))
                return 0;
        for (size_t i = digits.size; i < NS_DIGITS; i++)
                fraction *= 10;
        *ret_ns = (int64_t) (seconds * NS_PER_SEC + fraction);
        return digits.size;
}

/* The width of the word that was taken from the end of `before`, which left `after`. */
static size_t padded_width(Bytes before, Bytes after) {
        size_t start = scan_trim_end(after).size;
        return scan_trim_end(before).size - start + (start == 0);
}

static bool consists_of(Bytes word, const char *letters) {
        FOREACH_ARRAY(letter, word.data, word.size)
                if (*letter == 0 || !strchr(letters, *letter))
                        return false;
        return word.size > 0;
}

/* Takes the next word, and tells whether it is an address with perf's padding. */
static bool take_padded_address(Bytes *text, Bytes *ret_word) {
        size_t size = text->size;
        uint64_t address;

        *ret_word = scan_take_word(text);
        return size - text->size >= ADDRESS_WIDTH && scan_hex(*ret_word, &address);
}

/* Where the padding of the first one starts; else the text's size. */
static size_t find_padded_address(Bytes text) {
        for (Bytes rest = text, word; rest.size > 0;) {
                size_t position = text.size - rest.size;
                if (take_padded_address(&rest, &word))
                        return position;
        }
        return text.size;
}

/* `-F +tod` gives a local date and time, with no zone to place them by. */
static Bytes without_date(Bytes text) {
        Bytes rest = text, time = scan_take_last_word(&rest);
        if (time.size < strlen("00:00:00") || time.data[2] != ':' || !consists_of(time, "0123456789:."))
                return text;

        Bytes date = scan_take_last_word(&rest);
        return date.size == strlen("2000-01-01") && consists_of(date, "0123456789-") ? rest : text;
}

/* `-F +misc` gives the CPU's mode, and flags. Its padding comes after it, so the end of a line has none. */
static Bytes without_mode(Bytes text) {
        Bytes rest = text, mode = scan_take_last_word(&rest);
        if (mode.size >= MODE_WIDTH || !consists_of(mode, MODE_LETTERS))
                return text;

        Bytes before = rest, word = scan_take_last_word(&before);
        return text.size - rest.size >= MODE_WIDTH || bytes_equal_text(mode, "U") ||
                               bytes_equal_text(mode, "K") || consists_of(word, "0123456789/[]-")
                       ? rest
                       : text;
}

/* COMM may hold anything, so this works from the right. */
static bool parse_thread(Bytes text, PerfColumns columns, PerfHeader *header) {
        text = without_mode(without_date(text));
        Bytes rest = text, word = scan_take_last_word(&rest);
        if (parse_cpu(word, &header->cpu)) {
                text = rest;
                word = scan_take_last_word(&rest);
        }

        size_t slash = scan_find_byte(word, '/');
        uint32_t pid, tid;
        if (parse_id(scan_before(word, slash), &pid) &&
            (slash == word.size || parse_id(scan_from(word, slash + 1), &tid)) &&
            (!columns.no_ids || slash < word.size || padded_width(text, rest) >= ID_WIDTH)) {
                header->has_id = true;
                header->pid = pid;
                header->tid = slash < word.size ? tid : pid;
                text = rest;
        }
        header->comm = scan_trim_start(scan_trim_end(text));
        return header->comm.size <= MAX_COMM_BYTES;
}

/* With no time between them, a number at the end is the period or the thread. */
static bool parse_thread_and_period(Bytes text, PerfColumns columns, PerfHeader *header) {
        Bytes rest = text, word = scan_take_last_word(&rest);
        PerfHeader before = { 0 };

        header->has_period = scan_decimal(word, &header->period) &&
                             (padded_width(text, rest) >= PERIOD_WIDTH ||
                              (parse_thread(rest, columns, &before) && before.has_id &&
                               (word.size >= ID_WIDTH || scan_ends(scan_trim_end(rest), "]") ||
                                before.pid != before.tid)));
        bool parsed = parse_thread(header->has_period ? rest : text, columns, header);
        header->has_lone_id = header->has_id && !header->has_period && consists_of(word, "0123456789");
        return parsed;
}

/* Finds the next word that ends in a colon, among the columns. Gives what is before it, and the word without
 * the colon. */
static bool find_label(Bytes line, size_t *position, Bytes *ret_before, Bytes *ret_word) {
        Bytes columns = scan_before(line, MAX_COLUMNS_BYTES);

        while (*position < columns.size) {
                size_t colon = *position + scan_find_byte(scan_from(columns, *position), ':');
                *position = colon + 1;
                if (colon < columns.size && colon > 0 && !is_blank(line.data[colon - 1]) &&
                    (colon + 1 == line.size || is_blank(line.data[colon + 1]))) {
                        *ret_before = scan_before(line, colon);
                        *ret_word = scan_take_last_word(ret_before);
                        return true;
                }
        }
        return false;
}

static void parse_after_time(Bytes text, PerfHeader *header) {
        Bytes rest = text, word = scan_take_word(&rest), after_period = rest;
        uint64_t address;

        header->has_period = text.size - rest.size < ADDRESS_WIDTH && scan_decimal(word, &header->period);
        if (header->has_period)
                word = scan_take_word(&rest);

        header->side_band = scan_starts(word, "PERF_RECORD_");
        if (header->side_band || (word.size > 1 && scan_ends(word, ":")))
                header->event = scan_before(word, word.size - scan_ends(word, ":"));
        else {
                /* Before a symbol, the number was an address. */
                header->has_period &= word.size == 0 || scan_hex(word, &address);
                rest = header->has_period ? after_period : text;
        }
        header->details = rest;
}

static bool parse_with_time(Bytes line, PerfColumns columns, PerfHeader *header) {
        size_t indent = line.size - scan_trim_start(line).size, end = 0;
        Bytes thread = { 0 }, before, word;

        for (size_t position = 0; find_label(line, &position, &before, &word);) {
                int64_t time_ns;
                size_t digits = parse_time(word, &time_ns);
                bool usual = digits == US_DIGITS || digits == NS_DIGITS;
                if (digits == 0 || (header->has_time && !usual))
                        continue;

                header->has_time = true;
                header->time_ns = time_ns;
                header->in_microseconds = digits == US_DIGITS;
                thread = before;
                end = position;
                /* Else it may be part of the name. */
                if (usual || position > indent + KERNEL_COMM_BYTES)
                        break;
        }
        if (!header->has_time || !parse_thread(thread, columns, header))
                return false;
        parse_after_time(scan_from(line, end), header);
        return true;
}

static bool parse_without_time(Bytes line, PerfColumns columns, PerfHeader *ret) {
        Bytes before, word;

        for (size_t position = 0; find_label(line, &position, &before, &word);) {
                PerfHeader header = { .event = word, .details = scan_from(line, position) };
                Bytes base = perf_event_base(word);
                if (find_padded_address(before) < before.size)
                        return false;
                /* A colon alone is no proof: perf's warnings have them too. */
                if (parse_thread_and_period(before, columns, &header) && !is_digit(word.data[0]) &&
                    (header.has_id || header.has_period || (columns.no_numbers && header.comm.size > 0) ||
                     scan_ends(base, "-clock") || scan_ends(base, "cycles") || scan_starts(base, "sched:"))) {
                        *ret = header;
                        return true;
                }
        }
        return false;
}

/* Of `-F addr`, `data_src` or `weight`. At the start of a line it is as wide as a name, which may be `dd`. */
static bool starts_with_data(Bytes line) {
        Bytes rest = line, word = scan_take_word(&rest);
        uint64_t value;
        return line.size - rest.size == DATA_WIDTH && scan_hex(word, &value) && is_digit(word.data[0]);
}

bool perf_parse_header(Bytes line, PerfColumns columns, PerfHeader *ret) {
        const PerfHeader empty = { .event = scan_before(line, 0), .details = scan_before(line, 0) };

        *ret = empty;
        if (columns.bare) {
                size_t details = starts_with_data(line) ? 0 : find_padded_address(line);
                if (details == line.size && columns.flat)
                        details = 0;
                ret->details = scan_from(line, details);
                return (!columns.flat || details > 0 || starts_with_data(line) ||
                        perf_is_surely_frame(line)) &&
                       parse_thread_and_period(scan_before(line, details), columns, ret);
        }
        return parse_with_time(line, columns, ret) ||
               (!ret->has_time && parse_without_time(line, columns, ret));
}

/* Where the last balanced group in parentheses opens, if it is a word of its own; else the text's size. */
static size_t find_dso(Bytes text) {
        if (!scan_ends(text, ")"))
                return text.size;

        size_t depth = 0;
        for (size_t i = text.size - 1; i > 0; i--) {
                depth += text.data[i] == ')';
                if (text.data[i] == '(' && --depth == 0) {
                        if (is_blank(text.data[i - 1]))
                                return i;
                        break;
                }
        }
        /* A path need not be balanced. */
        size_t path = scan_find(text, " (/");
        return path < text.size && !scan_ends(text, "()") ? path + 1 : text.size;
}

/* The first word of what perf prints after the frame: registers, an instruction, or a branch stack. */
static bool starts_trailer(Bytes word) {
        return scan_starts(word, "ABI:") || bytes_equal_text(word, "ilen:") ||
               bytes_equal_text(word, "insn:") || bytes_equal_text(word, "IPC:") ||
               scan_contains(word, "/-/-/");
}

static bool is_page_size(Bytes word) {
        return bytes_equal_text(word, "N/A") ||
               (word.size > 1 && is_digit(word.data[0]) && consists_of(word, "0123456789KMG") &&
                !is_digit(word.data[word.size - 1]));
}

bool perf_is_trailer(Bytes line) {
        if (line.size > 1 && line.data[0] == '|')
                return is_digit(line.data[1]);

        Bytes rest = line, word = scan_take_word(&rest);
        size_t width = line.size - rest.size;
        uint64_t address;
        if ((width == DATA_WIDTH || width == word.size) && scan_hex(word, &address))
                return rest.size == 0 || is_page_size(scan_take_word(&rest));
        return starts_trailer(word) || (width <= word.size + 1 && is_page_size(word));
}

bool perf_parse_frame(Bytes line, PerfFrame *ret) {
        uint64_t offset;
        if (!scan_hex(scan_take_word(&line), &ret->address))
                return false;

        size_t open = find_dso(line);
        ret->dso = scan_from(scan_before(line, line.size - 1), open + 1);
        ret->symbol = scan_trim_start(scan_trim_end(scan_before(line, open)));

        size_t plus = scan_find_last(ret->symbol, '+');
        if (scan_starts(scan_from(ret->symbol, plus), "+0x") &&
            scan_hex(scan_from(ret->symbol, plus + 3), &offset))
                ret->symbol.size = plus;
        return true;
}

static Bytes without_trailer(Bytes text) {
        for (Bytes rest = text; rest.size > 0;) {
                size_t position = text.size - rest.size;
                if (starts_trailer(scan_take_word(&rest)))
                        return scan_before(text, position);
        }
        for (Bytes rest = text; is_page_size(scan_take_last_word(&rest));)
                text = scan_trim_end(rest);

        Bytes rest = text;
        uint64_t address;
        return scan_hex(scan_take_last_word(&rest), &address) && scan_trim_end(rest).size > 0 &&
                               padded_width(text, rest) == DATA_WIDTH
                       ? scan_trim_end(rest)
                       : text;
}

/* Tables, such as that of `perf stat`, pad their numbers too, but leave more room after them. */
static bool starts_name(Bytes after_address) {
        return after_address.size > 1 && !is_blank(after_address.data[1]) && after_address.data[1] != '|';
}

bool perf_is_surely_frame(Bytes line) {
        Bytes rest = line, word;
        PerfFrame frame;

        if (take_padded_address(&rest, &word) && (rest.size == 0 || starts_name(rest)))
                return true;
        return perf_parse_frame(line, &frame) && (scan_starts(frame.dso, "/") || scan_starts(frame.dso, "["));
}

bool perf_ends_in_frame(Bytes line) {
        for (Bytes word; line.size > 0;)
                if (take_padded_address(&line, &word) && starts_name(line))
                        return true;
        return false;
}

Bytes perf_take_frame(PerfHeader *header, bool is_tracepoint) {
        Bytes details = without_trailer(header->details), frame = scan_from(details, details.size), word;
        bool has_name = false;
        uint64_t address;

        /* The last address that has a name after it. Those of the data come before it. */
        for (Bytes rest = details; rest.size > 0;) {
                Bytes from_here = rest, after;
                if (!take_padded_address(&rest, &word) &&
                    (from_here.data != details.data || is_tracepoint || !scan_hex(word, &address)))
                        continue;

                after = rest;
                bool named = !take_padded_address(&after, &word) && word.size > 0 && word.data[0] != '|';
                if (named || !has_name)
                        frame = from_here;
                has_name |= named;
        }
        if (frame.size == 0 || (is_tracepoint && find_dso(frame) == frame.size))
                return scan_from(details, details.size);
        header->details = scan_before(details, (size_t) (frame.data - details.data));
        return frame;
}

static bool parse_keyed_id(Bytes text, const char *key, uint32_t *ret) {
        Bytes rest = scan_from(text, scan_find(text, key) + strlen(key));
        return parse_id(scan_take_word(&rest), ret);
}

/* `COMM:TID [PRIORITY]` */
static bool parse_short_task(Bytes text, uint32_t *ret_tid) {
        Bytes task = scan_trim_end(scan_before(text, scan_find_last(text, '[')));
        return parse_id(scan_from(task, scan_find_last(task, ':') + 1), ret_tid);
}

bool perf_parse_switch(Bytes details, PerfSwitch *ret) {
        bool keyed = scan_contains(details, " ==> next_comm=");
        size_t arrow = scan_find(details, keyed ? " ==> next_comm=" : " ==> ");
        Bytes previous = scan_before(details, arrow), next = scan_from(details, arrow),
              state = scan_take_last_word(&previous);

        ret->previous_exits = scan_ends(state, "X") || scan_ends(state, "Z") || scan_ends(state, "x");
        if (keyed)
                return parse_keyed_id(previous, " prev_pid=", &ret->previous_tid) &&
                       parse_keyed_id(next, " next_pid=", &ret->next_tid);
        return parse_short_task(previous, &ret->previous_tid) && parse_short_task(next, &ret->next_tid);
}

Bytes perf_event_base(Bytes event) {
        size_t slash = scan_find_byte(event, '/');
        if (slash < event.size) {
                Bytes term = scan_from(event, slash + 1);
                term = scan_before(term, MIN(scan_find_byte(term, '/'), scan_find_byte(term, ',')));
                event = term.size == 0 || scan_contains(term, "=") ? scan_before(event, slash) : term;
        }

        size_t colon = scan_find_last(event, ':');
        return consists_of(scan_from(event, colon + 1), MODIFIER_LETTERS) ? scan_before(event, colon) : event;
}

bool perf_event_is_narrowed(Bytes event) {
        size_t slash = scan_find_last(event, '/'),
               end = slash < event.size ? slash : scan_find_last(event, ':');
        Bytes modifiers = scan_from(event, end + 1);

        return consists_of(modifiers, MODIFIER_LETTERS) &&
               scan_contains(modifiers, "u") != scan_contains(modifiers, "k");
}

Bytes perf_event_on_all_cores(Bytes event, Buffer *scratch) {
        if (!scan_starts(event, "cpu_") && !scan_starts(event, "armv") && !scan_starts(event, "apple_"))
                return event;

        Bytes rest = scan_from(event, scan_find_byte(event, '/') + 1);
        size_t slash = scan_find_byte(rest, '/');
        Bytes terms = scan_before(rest, slash), modifiers = scan_from(rest, slash + 1),
              name = scan_before(terms, scan_find_byte(terms, ','));
        /* A raw code means another thing to each kind of core. */
        if (slash == rest.size || name.size == 0 || scan_contains(name, "="))
                return event;

        buffer_clear(scratch);
        buffer_append(scratch, name.data, name.size);
        if (modifiers.size > 0 && !scan_contains(name, ":"))
                buffer_append_u8(scratch, ':');
        buffer_append(scratch, modifiers.data, modifiers.size);
        return scratch->failed ? event : (Bytes){ scratch->data, scratch->size };
}
