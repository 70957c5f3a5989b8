#include "convert/read/perf-syntax.h"

#include "common/base/clock.h"
#include "convert/read/text-scan.h"

/* perf pads these columns, which tells them from the numbers in a name. Each width counts one separator. */
#define ID_WIDTH 6
#define PERIOD_WIDTH 11
#define ADDRESS_WIDTH 17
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
        return scan_trim_end(before).size - scan_trim_end(after).size;
}

/* COMM may hold anything, so this works from the right. */
static bool parse_thread(Bytes text, PerfColumns columns, PerfHeader *header) {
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
        return parse_thread(header->has_period ? rest : text, columns, header);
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

        header->has_period = scan_decimal(word, &header->period);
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

bool perf_parse_header(Bytes line, PerfColumns columns, PerfHeader *ret) {
        const PerfHeader empty = { .event = scan_before(line, 0), .details = scan_before(line, 0) };

        *ret = empty;
        if (columns.bare)
                return parse_thread_and_period(line, columns, ret);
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

bool perf_is_surely_frame(Bytes line) {
        Bytes rest = line;
        PerfFrame frame;

        (void) scan_take_word(&rest);
        return line.size > 0 && is_blank(line.data[0]) && perf_parse_frame(line, &frame) &&
               (line.size - rest.size >= ADDRESS_WIDTH || scan_starts(frame.dso, "/") ||
                scan_starts(frame.dso, "["));
}

Bytes perf_take_frame(PerfHeader *header, bool is_tracepoint) {
        Bytes details = header->details;
        size_t start = details.size;
        uint64_t address;

        if (is_tracepoint && find_dso(details) == details.size)
                return scan_from(details, start);

        /* The last address: with `-F +addr`, that of the data comes first. */
        for (Bytes rest = details; rest.size > 0;) {
                size_t position = details.size - rest.size;
                Bytes word = scan_take_word(&rest);
                if ((details.size - rest.size - position >= ADDRESS_WIDTH ||
                     (position == 0 && !is_tracepoint)) &&
                    scan_hex(word, &address))
                        start = position;
        }
        header->details = scan_before(details, start);
        return scan_from(details, start);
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
        for (size_t i = colon + 1; i < event.size; i++)
                if (!strchr("ukhIGHpPSDWebR", event.data[i]))
                        return event;
        return scan_before(event, colon);
}
