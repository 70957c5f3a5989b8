#include "ctl/diff/stacks.h"

#include <inttypes.h>

#include "common/base/io.h"
#include "convert/write/base/gzip-output.h"
#include "convert/write/formats/pprof-fields.h"

typedef struct PprofDiff {
        GzipOutput gzip;
        Interner strings; /* each one's id is also that of its function and its location */
        Buffer message, part, stack;
        bool failed; /* memory ran out */
} PprofDiff;

void stack_diff_deinit(StackDiff *diff) {
        interner_deinit(&diff->stacks);
        ARRAY_DEINIT(&diff->weights);
}

int stack_diff_read(StackDiff *diff, int fd, bool is_base, double scale) {
        _cleanup_(buffer_deinit) Buffer text = { 0 };
        int r = lseek(fd, 0, SEEK_SET) < 0 ? negative_errno() : read_all(fd, SIZE_MAX / 2, &text);
        if (r < 0 || !buffer_text(&text))
                return r < 0 ? r : -ENOMEM;

        for (char *rest = (char *) text.data; rest;) {
                const char *line = strsep(&rest, "\n"), *space = strrchr(line, ' ');
                uint32_t id;
                if (!space)
                        continue;

                r = interner_put(&diff->stacks, line, (size_t) (space - line), &id);
                if (r < 0 || (r > 0 && ARRAY_APPEND(&diff->weights, (StackPair){ 0 }) < 0))
                        return -ENOMEM;
                uint64_t weight = strtoull(space + 1, NULL, 10);
                if (is_base)
                        diff->weights.items[id].base +=
                                (uint64_t) MIN((double) weight * scale + 0.5, (double) (INT64_MAX / 2));
                else
                        diff->weights.items[id].current += weight;
        }
        return 0;
}

int stack_diff_write_folded(const StackDiff *diff, Output *output, Error *error) {
        int r = 0;

        for (uint32_t id = 0; id < diff->weights.count && r >= 0; id++) {
                const StackPair *pair = &diff->weights.items[id];
                buffer_printf(&output->pending, "%s %" PRIu64 " %" PRIu64 "\n",
                              interner_get_text(&diff->stacks, id), pair->base, pair->current);
                r = output_drain(output, error);
        }
        return r;
}

static void pprof_diff_deinit(PprofDiff *pprof) {
        gzip_output_deinit(&pprof->gzip);
        interner_deinit(&pprof->strings);
        buffer_deinit(&pprof->message);
        buffer_deinit(&pprof->part);
        buffer_deinit(&pprof->stack);
}

static uint32_t name_id(PprofDiff *pprof, Bytes name) {
        Buffer *out = &pprof->gzip.plain, *message = &pprof->message;
        uint32_t id = 0;

        int r = interner_put(&pprof->strings, name.data, name.size, &id);
        pprof->failed |= r < 0;
        if (r <= 0)
                return id;

        buffer_append(message, name.data, name.size);
        put_content(out, PROFILE_STRING, message);
        if (id == 0)
                return id;
        put_number(message, FUNCTION_ID, id);
        put_number(message, FUNCTION_NAME, id);
        put_content(out, PROFILE_FUNCTION, message);
        put_number(message, LOCATION_ID, id);
        put_number(&pprof->part, LINE_FUNCTION, id);
        put_content(message, LOCATION_LINE, &pprof->part);
        put_content(out, PROFILE_LOCATION, message);
        return id;
}

/* The label is left out if its key is 0. */
static void put_sample(PprofDiff *pprof, Bytes stack, int64_t weight, uint32_t label_key,
                       uint32_t label_text) {
        if (weight == 0)
                return;

        for (const uint8_t *end = stack.data + stack.size; end >= stack.data;) {
                const uint8_t *semicolon = memrchr(stack.data, ';', (size_t) (end - stack.data)),
                              *start = semicolon ? semicolon + 1 : stack.data;
                buffer_append_uleb(&pprof->stack,
                                   name_id(pprof, end > start ? (Bytes){ start, (size_t) (end - start) }
                                                              : bytes_of_text("?")));
                if (!semicolon)
                        break;
                end = semicolon;
        }
        put_content(&pprof->message, SAMPLE_LOCATIONS, &pprof->stack);
        buffer_append_uleb(&pprof->part, (uint64_t) weight);
        put_content(&pprof->message, SAMPLE_VALUES, &pprof->part);
        if (label_key != 0) {
                put_number(&pprof->part, LABEL_KEY, label_key);
                put_number(&pprof->part, LABEL_TEXT, label_text);
                put_content(&pprof->message, SAMPLE_LABEL, &pprof->part);
        }
        put_content(&pprof->gzip.plain, PROFILE_SAMPLE, &pprof->message);
}

int stack_diff_write_pprof(const StackDiff *diff, const char *type, const char *unit, Output *output,
                           Error *error) {
        _cleanup_(pprof_diff_deinit) PprofDiff pprof = { 0 };
        int r = gzip_output_init(&pprof.gzip, output);
        if (r < 0)
                return r;

        (void) name_id(&pprof, bytes_of_text(""));
        uint32_t type_id = name_id(&pprof, bytes_of_text(type)),
                 unit_id = name_id(&pprof, bytes_of_text(unit));
        uint32_t base_key = name_id(&pprof, bytes_of_text("pprof::base")),
                 yes = name_id(&pprof, bytes_of_text("true"));
        put_number(&pprof.message, VALUE_TYPE, type_id);
        put_number(&pprof.message, VALUE_UNIT, unit_id);
        put_content(&pprof.gzip.plain, PROFILE_SAMPLE_TYPE, &pprof.message);

        for (uint32_t id = 0; id < diff->weights.count && r >= 0; id++) {
                put_sample(&pprof, interner_get(&diff->stacks, id), (int64_t) diff->weights.items[id].current,
                           0, 0);
                put_sample(&pprof, interner_get(&diff->stacks, id), -(int64_t) diff->weights.items[id].base,
                           base_key, yes);
                r = pprof.failed ? -ENOMEM : gzip_output_drain(&pprof.gzip, error);
        }
        return r < 0 ? r : gzip_output_finish(&pprof.gzip, error);
}
