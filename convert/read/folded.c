/* Folded stacks: `process;root;...;leaf WEIGHT`. Ours weigh nanoseconds, and other tools' count samples. */
#include <inttypes.h>

#include "common/nettrace/universal.h"
#include "convert/read/text-scan.h"
#include "convert/read/text.h"
#include "convert/stream/named-frames.h"

/* No sampler has a shorter period, so weights that all lie below this are counts. */
#define MIN_PERIOD_NS 10000

typedef struct FoldedReader {
        Reader reader;
        ReadContext *context;
        TextLines lines;
        bool ours, has_samples, has_thread_time;
        Interner frames;
        ARRAY(uint32_t) locations; /* by frame */
        ARRAY(uint32_t) stack;
} FoldedReader;

static bool parse_line(Bytes line, Bytes *ret_stack, uint64_t *ret_weight) {
        Bytes weight = scan_take_last_word(&line);
        size_t point = scan_find_byte(weight, '.');
        Bytes fraction = scan_from(weight, point);

        *ret_stack = scan_before(line, line.size - 1);
        return line.size > 1 && scan_decimal(scan_before(weight, point), ret_weight) &&
               (fraction.size == 0 || bytes_equal_text(fraction, ".0") || bytes_equal_text(fraction, ".00"));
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
        size_t lines, stacks, nested, with_blanks, ours, with_two_weights;
        uint64_t max_weight;
} Survey;

static Survey survey_lines(const TextLines *lines, Bytes preview) {
        Survey survey = { 0 };

        for (Bytes line, stack; text_lines_split(lines, &preview, &line);) {
                uint64_t weight;
                if (line.size == 0 || line_is_comment(line))
                        continue;
                survey.lines++;
                if (!parse_line(line, &stack, &weight))
                        continue;
                survey.stacks++;
                survey.nested += scan_contains(stack, ";");
                survey.with_blanks += scan_contains(scan_trim_end(stack), " ");
                survey.ours += is_our_stack(stack);
                survey.max_weight = MAX(survey.max_weight, weight);
                survey.with_two_weights += parse_line(stack, &stack, &weight);
        }
        return survey;
}

static size_t score(const TextLines *lines, Bytes preview) {
        Survey survey = survey_lines(lines, preview);
        /* Prose may end in numbers too. */
        bool likely = survey.nested > 0 ? 2 * survey.stacks >= survey.lines
                                        : survey.stacks == survey.lines && survey.with_blanks == 0 &&
                                                  scan_find_byte(preview, lines->separator) < preview.size;
        return likely ? survey.stacks : 0;
}

static Bytes unless_unknown(Bytes name) {
        return scan_before(name, bytes_equal_text(name, "?") ? 0 : name.size);
}

static int put_location(Catalog *catalog, Bytes frame, uint32_t *ret) {
        Bytes module = scan_before(frame, scan_find_byte(frame, '!')),
              function = scan_from(frame, module.size + 1);

        if (bytes_equal_text(frame, TRUNCATED_FRAME_NAME))
                return catalog_put_named_location(catalog, frame, function, ret);
        /* Of a module, only the base name would be shown. */
        if (module.size == 0 || function.size == 0 || scan_contains(module, "/"))
                return catalog_put_named_location(catalog, bytes_of_text(BARE_FRAME_MODULE), frame, ret);
        return catalog_put_named_location(catalog, unless_unknown(module), unless_unknown(function), ret);
}

static int put_stack(FoldedReader *folded, Bytes text, uint32_t *ret) {
        Catalog *catalog = folded->context->catalog;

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
        return catalog_put_stack(catalog, (Stack){ folded->stack.items, folded->stack.count }, ret);
}

static SampleKind kind_of(FoldedReader *folded, Bytes stack) {
        bool blocked = scan_ends(stack, ";" LEAF_BLOCKED_TIME);
        if (blocked && folded->context->options->blocked)
                return SAMPLE_BLOCKED;
        if (!blocked && !scan_ends(stack, ";" LEAF_CPU_TIME) &&
            !scan_ends(stack, ";" LEAF_UNMANAGED_CODE_TIME))
                return SAMPLE_CPU;

        if (!TAKE_GENERIC(folded->has_thread_time, true))
                warnings_add(&folded->context->warnings, "has leaves that tell a kind of time, so its "
                                                         "weights include waiting: this is not CPU time");
        return SAMPLE_THREAD;
}

static int make_sample(FoldedReader *folded, Bytes text, uint64_t weight, Event *ret) {
        Catalog *catalog = folded->context->catalog;
        Bytes stack = folded->ours ? text : scan_trim_end(text), name = take_frame(&stack),
              thread_name = bytes_of_text("");
        bool counted = !folded->ours && weight <= UINT32_MAX;
        Sample sample = { .count = counted ? (uint32_t) weight : 1,
                          .period_ns = counted ? 1 : weight,
                          .kind = kind_of(folded, stack) };
        Process process = { 0 };
        Thread thread = { 0 };

        if (folded->ours)
                (void) take_thread(&stack, &thread_name, &thread.tid);
        if (catalog_put_text(catalog, name, &process.name) < 0 ||
            catalog_put_process(catalog, &process, &thread.process) < 0 ||
            catalog_put_text(catalog, thread_name, &thread.name) < 0 ||
            catalog_put_thread(catalog, &thread, &sample.thread) < 0 ||
            put_stack(folded, stack.size > 0 ? stack : name, &sample.stack) < 0)
                return -ENOMEM;

        if (!TAKE_GENERIC(folded->has_samples, true))
                warnings_add(&folded->context->warnings, "names no unit, so its numbers are taken as %s",
                             folded->ours ? "nanoseconds, since it looks like tracectl's own output"
                                          : "counts of samples");
        *ret = (Event){ .kind = EVENT_SAMPLE, .sample = sample };
        return 1;
}

static int next(Reader *reader, Error *error, Event *ret) {
        FoldedReader *folded = (FoldedReader *) reader;
        const ReadOptions *options = folded->context->options;
        TextLines *lines = &folded->lines;
        Bytes line, stack;
        uint64_t weight;
        int r;

        if (options->records || options->event_name)
                return error_set(error, -ENOMSG, "holds folded stacks, which have no events. %s",
                                 options->records ? "Use `report` or `convert`" : "Leave out --event");

        for (; (r = text_lines_peek(lines, error, &line)) > 0; text_lines_skip(lines)) {
                bool parsed = !line_is_comment(line) && parse_line(line, &stack, &weight);
                if (!parsed && (line.size == 0 || line.data[0] == '#'))
                        continue;
                if (lines->unended && (!parsed || lines->stream->cut_short))
                        return -ENODATA;
                if (!parsed)
                        return text_lines_damage(
                                lines, "is not a stack, a space and a whole number. Correct or remove it",
                                error);
                if (lines->unended)
                        warnings_add(&folded->context->warnings,
                                     "ends without a line break, so its last number, %" PRIu64
                                     ", may be cut short",
                                     weight);
                if (weight > 0 || folded->ours) {
                        text_lines_skip(lines);
                        return make_sample(folded, stack, weight, ret);
                }
        }
        if (r == 0 && lines->stream->cut_short)
                return -ENODATA;
        if (r == 0 && !folded->has_samples)
                return error_set(error, -ENOMSG,
                                 "holds folded stacks whose counts are all 0, so there are no samples in it");
        return r;
}

static void folded_free(Reader *reader) {
        FoldedReader *folded = (FoldedReader *) reader;
        text_lines_deinit(&folded->lines);
        interner_deinit(&folded->frames);
        ARRAY_DEINIT(&folded->locations);
        ARRAY_DEINIT(&folded->stack);
        free(folded);
}

static int open_folded(TextLines *lines, ReadContext *context, Error *error, Reader **ret) {
        Bytes preview;
        int r = text_lines_preview(lines, error, &preview);
        if (r < 0)
                return r;

        Survey survey = survey_lines(lines, preview);
        bool ours = survey.ours == survey.stacks && survey.max_weight >= MIN_PERIOD_NS;
        if (!ours && survey.with_two_weights == survey.stacks)
                return error_set(error, -EMEDIUMTYPE,
                                 "holds folded stacks with two counts each, as a comparison of two profiles "
                                 "does. Give one of the profiles");
        if (!ours && catalog_put_text(context->catalog, bytes_of_text("samples"), &context->weight_unit) < 0)
                return -ENOMEM;

        FoldedReader *folded = malloc(sizeof *folded);
        if (!folded)
                return -ENOMEM;
        *folded = (FoldedReader){ .reader = { .next = next, .free = folded_free, .span = { 0, 1 } },
                                  .context = context,
                                  .lines = TAKE_STRUCT(*lines),
                                  .ours = ours };
        *ret = &folded->reader;
        return 0;
}

const TextFormat folded_text = { score, open_folded };
