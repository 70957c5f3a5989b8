/* Folded stacks: `root;...;leaf NUMBER`. Ours have the process before the root. No unit is stated, and the
 * last line may be the first with a fraction, so all lines are added up before the first sample is given. */
#include <inttypes.h>

#include "common/base/id-map.h"
#include "convert/read/text/frame-name.h"
#include "convert/read/text/text-scan.h"
#include "convert/read/text/text.h"
#include "convert/stream/named-frames.h"

#define MILLION 1000000
/* In millionths. It keeps every weight within 62 bits, like a whole number of MAX_NUMBER_DIGITS. */
#define MAX_TOTAL ((__uint128_t) 1 << 62)
#define MAX_NUMBER 1e18
#define MAX_REAL_BYTES 40
/* The total must be this many millionths for each number that was rounded, so shares hold to 0.1%. */
#define MIN_MILLIONTHS_PER_ROUNDING 1000

typedef struct Number {
        __uint128_t millionths;
        bool has_fraction, rounded;
} Number;

typedef struct Row {
        __uint128_t millionths;
        Sample sample; /* without its weight */
} Row;

typedef struct FoldedReader {
        Reader reader;
        ReadContext *context;
        TextLines lines;
        bool has_processes;
        Interner frames;
        ARRAY(uint32_t) locations; /* by frame */
        ARRAY(uint32_t) stack;

        IdMap row_numbers; /* a thread and a stack → index + 1 */
        ARRAY(Row) rows;
        __uint128_t total_millionths;
        uint64_t rounded_count;
        bool has_fractions, summed, cut_short;
        size_t next_row;
        uint32_t running_type, waiting_type; /* in place of CPU time and blocked time, once all is read */
} FoldedReader;

/* `1.5`, and `1.5e+06` as awk prints it. */
static bool parse_real(Bytes word, Number *ret) {
        char text[MAX_REAL_BYTES + 1] = "", *end;
        if (word.size == 0 || word.size > MAX_REAL_BYTES || (!is_digit(word.data[0]) && word.data[0] != '.'))
                return false;

        memcpy(text, word.data, word.size);
        double value = strtod(text, &end);
        if (strspn(text, "0123456789.eE+-") < word.size || end != text + word.size || value >= MAX_NUMBER)
                return false;

        uint64_t whole = (uint64_t) value;
        double fraction = (value - (double) whole) * MILLION;
        uint64_t nearest = (uint64_t) (fraction + 0.5);
        *ret = (Number){ .millionths = (__uint128_t) whole * MILLION + nearest,
                         .has_fraction = fraction > 0,
                         .rounded = __builtin_fabs(fraction - (double) nearest) > 1e-9 * MIN(fraction, 1.0) };
        return true;
}

static bool parse_line(Bytes line, Bytes *ret_stack, Number *ret_number) {
        Bytes word = scan_take_last_word(&line);
        uint64_t whole;

        *ret_stack = scan_before(line, line.size - 1);
        if (line.size <= 1)
                return false;
        if (!scan_decimal(word, &whole))
                return parse_real(word, ret_number);
        *ret_number = (Number){ .millionths = (__uint128_t) whole * MILLION };
        return true;
}

static Bytes take_frame(Bytes *stack) {
        Bytes frame = scan_before(*stack, scan_find_byte(*stack, ';'));
        *stack = scan_from(*stack, frame.size + 1);
        return frame;
}

/* What `--by thread` puts after the process: `NAME (TID)`. */
static bool take_thread(Bytes *stack, Bytes *ret_name, uint32_t *ret_tid) {
        Bytes rest = *stack, name = take_frame(&rest), word = scan_take_last_word(&name);
        uint64_t tid;

        if (rest.size == 0 || name.size < 2 || !scan_starts(word, "(") || !scan_ends(word, ")") ||
            !scan_decimal(scan_from(scan_before(word, word.size - 1), 1), &tid) || tid > UINT32_MAX)
                return false;
        *stack = rest;
        *ret_name = scan_before(name, name.size - 1);
        *ret_tid = (uint32_t) tid;
        return true;
}

static bool is_our_frame(Bytes frame) {
        static const char *const marks[] = { TRUNCATED_FRAME_NAME,     LEAF_CPU_TIME,    LEAF_BLOCKED_TIME,
                                             LEAF_UNMANAGED_CODE_TIME, ALL_FOLDED_FRAME, ALL_MERGED_FRAME };

        FOREACH_ARRAY(mark, marks, ELEMENTSOF(marks))
                if (bytes_equal_text(frame, *mark))
                        return true;
        return scan_contains(frame, "!");
}

static bool is_our_stack(Bytes stack) {
        Bytes name;
        uint32_t tid;

        (void) take_frame(&stack);
        (void) take_thread(&stack, &name, &tid);
        do {
                if (!is_our_frame(take_frame(&stack)))
                        return false;
        } while (stack.size > 0);
        return true;
}

typedef struct Survey {
        size_t lines, stacks, nested, with_blanks, ours, with_frame_first, with_two_numbers;
} Survey;

static Survey survey_lines(Bytes preview) {
        Survey survey = { 0 };

        for (Bytes line, stack; text_lines_split(&preview, &line);) {
                Number number;
                if (line.size == 0 || line_is_comment(line))
                        continue;
                survey.lines++;
                if (!parse_line(line, &stack, &number))
                        continue;
                survey.stacks++;
                survey.nested += scan_contains(stack, ";");
                survey.with_blanks += scan_contains(scan_trim_end(stack), " ");
                survey.ours += is_our_stack(stack);
                survey.with_frame_first += is_our_frame(scan_before(stack, scan_find_byte(stack, ';')));
                survey.with_two_numbers += parse_line(stack, &stack, &number);
        }
        return survey;
}

static size_t score(Bytes preview) {
        Survey survey = survey_lines(preview);
        /* Prose may end in numbers too. */
        bool likely = survey.nested > 0 ? 2 * survey.stacks >= survey.lines
                                        : survey.stacks == survey.lines && survey.with_blanks == 0 &&
                                                  scan_find_byte(preview, '\n') < preview.size;
        return likely ? survey.stacks : 0;
}

static int put_location(Catalog *catalog, Bytes frame, uint32_t *ret) {
        SourceLine parts;

        /* Of a module, only the base name would be shown. */
        if (!frame_name_split(frame, &parts) || scan_contains(parts.module, "/"))
                return catalog_put_bare_location(catalog, frame, ret);
        return catalog_put_named_location(catalog, parts.module, parts.function, ret);
}

static int put_stack(FoldedReader *folded, Bytes text, uint32_t *ret) {
        Catalog *catalog = folded->context->catalog;

        Stack stack = { .end = STACK_END_UNKNOWN };
        if (bytes_equal_text(scan_before(text, scan_find_byte(text, ';')), TRUNCATED_FRAME_NAME)) {
                stack = (Stack){ .end = STACK_CUT, .cause = TRUNCATED_CAUSE_UNKNOWN };
                (void) take_frame(&text);
        }

        folded->stack.count = 0;
        while (text.size > 0) {
                size_t separator = scan_find_last(text, ';');
                Bytes frame = separator < text.size ? scan_from(text, separator + 1) : text;
                text.size = separator < text.size ? separator : 0;

                uint32_t id, location;
                int r = interner_put(&folded->frames, frame.data, frame.size, &id);
                if (r < 0 ||
                    (r > 0 && (put_location(catalog, frame, &location) < 0 ||
                               ARRAY_APPEND(&folded->locations, location) < 0)) ||
                    ARRAY_APPEND(&folded->stack, folded->locations.items[id]) < 0)
                        return -ENOMEM;
        }
        stack.locations = folded->stack.items;
        stack.depth = folded->stack.count;
        return catalog_put_stack(catalog, stack, ret);
}

/* Takes the process and the thread off the stack, if it has them. */
static int put_thread(FoldedReader *folded, Bytes *stack, uint32_t *ret) {
        Catalog *catalog = folded->context->catalog;
        Bytes thread_name = bytes_of_text("");
        Process process = { 0 };
        Thread thread = { 0 };

        if (folded->has_processes && is_our_stack(*stack)) {
                if (catalog_put_text(catalog, take_frame(stack), &process.name) < 0)
                        return -ENOMEM;
                (void) take_thread(stack, &thread_name, &thread.tid);
        } else {
                process = NO_PROCESS;
                *stack = scan_trim_start(scan_trim_end(*stack));
        }
        if (catalog_put_process(catalog, &process, &thread.process) < 0 ||
            catalog_put_text(catalog, thread_name, &thread.name) < 0)
                return -ENOMEM;
        return catalog_put_thread(catalog, &thread, ret);
}

static int add_line(FoldedReader *folded, Bytes stack, Number number) {
        bool blocked = folded->context->options->blocked && scan_ends(stack, ";" LEAF_BLOCKED_TIME);
        Sample sample = { .type = blocked ? VALUE_BLOCKED : VALUE_CPU };
        if (put_thread(folded, &stack, &sample.thread) < 0 || put_stack(folded, stack, &sample.stack) < 0)
                return -ENOMEM;

        uint64_t key = (uint64_t) sample.thread << 32 | sample.stack,
                 known = id_map_get_number(&folded->row_numbers, key);
        if (known == 0 && (ARRAY_APPEND(&folded->rows, (Row){ .sample = sample }) < 0 ||
                           id_map_put_number(&folded->row_numbers, key, folded->rows.count) < 0))
                return -ENOMEM;

        Row *row = &folded->rows.items[(known ?: folded->rows.count) - 1];
        row->millionths += number.millionths;
        folded->total_millionths += number.millionths;
        folded->has_fractions |= number.has_fraction;
        folded->rounded_count += number.rounded;
        return 0;
}

static int add_lines(FoldedReader *folded, Error *error) {
        TextLines *lines = &folded->lines;
        Bytes line, stack;
        Number number;
        int r;

        for (; (r = text_lines_peek(lines, error, &line)) > 0; text_lines_skip(lines)) {
                bool parsed = !line_is_comment(line) && parse_line(line, &stack, &number);
                if (!parsed && (line.size == 0 || line.data[0] == '#'))
                        continue;
                if (lines->unended && (!parsed || lines->stream->cut_short))
                        return -ENODATA;
                if (!parsed)
                        return text_lines_damage(lines,
                                                 "is not a stack, a space and a number such as 12 or 1.5. "
                                                 "Correct or remove it",
                                                 error);
                if (lines->unended)
                        warnings_add(&folded->context->warnings,
                                     "ends without a line break, so its last number may be cut short");
                if ((number.millionths > 0 || number.rounded || folded->has_processes) &&
                    add_line(folded, stack, number) < 0)
                        return -ENOMEM;
                if (folded->total_millionths > MAX_TOTAL * (folded->has_fractions ? 1 : MILLION))
                        return text_lines_damage(lines, "makes the total too large. Divide the numbers first",
                                                 error);
        }
        return r == 0 && lines->stream->cut_short ? -ENODATA : r;
}

static const char *name_unit(const FoldedReader *folded) {
        if (folded->has_fractions)
                return UNIT_MILLIONTHS;
        return folded->has_processes ? UNIT_UNNAMED : UNIT_SAMPLES;
}

static int sum_up(FoldedReader *folded, Error *error) {
        ReadContext *context = folded->context;

        if (context->options->records)
                return error_set(error, -ENOMSG,
                                 "holds folded stacks, which have no events. Use `report` or `convert`");
        if (context->options->event_name)
                return refuse_event_name(context->options, error);

        int r = add_lines(folded, error);
        folded->cut_short = r == -ENODATA;
        if (r < 0 && !folded->cut_short)
                return r;
        if (folded->total_millionths < (__uint128_t) folded->rounded_count * MIN_MILLIONTHS_PER_ROUNDING)
                return error_set(error, -EDOM,
                                 "holds folded stacks whose numbers are too small for 6 decimal places. "
                                 "Multiply them first");
        if (folded->rows.count == 0 && !folded->cut_short)
                return error_set(error, -ENOMSG,
                                 "holds folded stacks whose counts are all 0, so there are no samples in it");

        Bytes counted = bytes_of_text(name_unit(folded));
        if (catalog_put_counted(context->catalog, counted, false, &folded->running_type) < 0)
                return -ENOMEM;
        return catalog_put_counted(context->catalog, counted, true, &folded->waiting_type);
}

static int next(Reader *reader, Error *error, Event *ret) {
        FoldedReader *folded = (FoldedReader *) reader;
        int r = TAKE_GENERIC(folded->summed, true) ? 0 : sum_up(folded, error);
        if (r < 0)
                return r;
        if (folded->next_row == folded->rows.count)
                return folded->cut_short ? -ENODATA : 0;

        const Row *row = &folded->rows.items[folded->next_row++];
        uint64_t weight = (uint64_t) (folded->has_fractions ? row->millionths : row->millionths / MILLION);
        bool counts_samples = !folded->has_fractions && !folded->has_processes;

        *ret = (Event){ .kind = EVENT_SAMPLE, .sample = row->sample };
        ret->sample.type = row->sample.type == VALUE_BLOCKED ? folded->waiting_type : folded->running_type;
        ret->sample.count = counts_samples ? weight : 1;
        ret->sample.value = counts_samples ? 1 : weight;
        return 1;
}

static void folded_free(Reader *reader) {
        FoldedReader *folded = (FoldedReader *) reader;
        text_lines_deinit(&folded->lines);
        interner_deinit(&folded->frames);
        ARRAY_DEINIT(&folded->locations);
        ARRAY_DEINIT(&folded->stack);
        id_map_deinit(&folded->row_numbers);
        ARRAY_DEINIT(&folded->rows);
        free(folded);
}

static int open_folded(TextLines *lines, ReadContext *context, Error *error, Reader **ret) {
        Bytes preview;
        int r = text_lines_preview(lines, error, &preview);
        if (r < 0)
                return r;

        Survey survey = survey_lines(preview);
        bool ours = survey.ours == survey.stacks;
        if (survey.with_two_numbers == survey.stacks && survey.stacks > 0)
                return error_set(error, -EMEDIUMTYPE,
                                 "holds folded stacks with two counts each, as a comparison of two profiles "
                                 "does. Give one of the profiles");

        FoldedReader *folded = malloc(sizeof *folded);
        if (!folded)
                return -ENOMEM;
        *folded = (FoldedReader){
                .reader = { .next = next, .free = folded_free, .span = { .start_ns = 0, .end_ns = 1 } },
                .context = context,
                .lines = TAKE_STRUCT(*lines),
                .has_processes = ours && survey.with_frame_first < survey.stacks
        };
        *ret = &folded->reader;
        return 0;
}

const TextFormat folded_text = { .score = score, .open = open_folded };
