#include "ctl/show/quality.h"

#include <stdio.h>

#include "common/base/array.h"
#include "common/base/log.h"
#include "common/elf/debug-file.h"

/* Less than this is not worth a user's time; or, unasked, their attention. */
#define MIN_HINT_PERCENT 0.5
#define MIN_WARNING_PERCENT 20.0

typedef struct Hint {
        char finding[96];
        const char *module, *advice;
        bool is_of_names;
} Hint;

typedef ARRAY(Hint) Hints;

static void hints_deinit(Hints *hints) {
        ARRAY_DEINIT(hints);
}

static double percent(const cJSON *object, const char *key, int64_t total) {
        return total > 0 ? 100.0 * (double) json_member_integer(object, key) / (double) total : 0;
}

/* Rounded down, so that 100% means all. */
static double in_tenths(double share) {
        return (double) (int64_t) (share * 10) / 10;
}

static int list_hints(const cJSON *quality, double min_percent, Hints *hints) {
        const cJSON *modules = json_member(quality, "modules"), *module;
        int64_t stacks = json_member_integer(quality, "stacks");

        cJSON_ArrayForEach(module, modules) {
                const char *name = json_member_text(module, "name") ?: "?";
                double cut = percent(module, "cutStacks", stacks),
                       leaves = percent(module, "unnamedLeaves", stacks);
                double frames = percent(module, "unnamedFrames", json_member_integer(quality, "frames"));
                Hint of_stacks = { .module = name, .advice = json_member_text(module, "stacksAdvice") };
                Hint of_names = { .module = name,
                                  .advice = json_member_text(module, "namesAdvice"),
                                  .is_of_names = true };

                (void) snprintf(of_stacks.finding, sizeof of_stacks.finding, "%.1f%% of stacks are cut short",
                                cut);
                int length = leaves > 0 ? snprintf(of_names.finding, sizeof of_names.finding,
                                                   "%.1f%% of leaves and ", leaves)
                                        : 0;
                (void) snprintf(of_names.finding + length, sizeof of_names.finding - (size_t) length,
                                "%.1f%% of frames have no name", frames);
                if ((cut >= min_percent && ARRAY_APPEND(hints, of_stacks) < 0) ||
                    (MAX(frames, leaves) >= min_percent && ARRAY_APPEND(hints, of_names) < 0))
                        return -ENOMEM;
        }
        return 0;
}

/* Stacks are followed and named as they are recorded, and of that only a debug file's names can be made up
 * for. */
static void add_reach(Fields *fields, const Hints *hints, QualityDetail detail) {
        bool has_advice = false, wants_debug_file = false;
        size_t count = MIN(hints->count, detail.with_advice);
        char words[256];

        FOREACH_ARRAY(hint, hints->items, count) {
                has_advice |= hint->advice != NULL;
                wants_debug_file |=
                        hint->is_of_names && hint->advice && strstr(hint->advice, " " DEBUG_FOLDER "/");
        }
        if (has_advice)
                fields_add(fields, "", "A remedy helps only what is recorded after it.%s",
                           wants_debug_file
                                   ? " But once a debug file is installed, this names these samples too:"
                                   : "");
        if (wants_debug_file) {
                (void) snprintf(words, sizeof words, "report --symbols " DEBUG_FOLDER "%s",
                                detail.window ?: "");
                fields_add_command(fields, "", "", words);
        }
}

void quality_add(Fields *fields, const cJSON *quality, QualityDetail detail) {
        _cleanup_(hints_deinit) Hints hints = { 0 };
        double named = in_tenths(percent(quality, "namedFrames", json_member_integer(quality, "frames")));

        if (json_member(quality, "wholeStacks"))
                fields_add(fields, "Quality", "%.1f%% of stacks are whole, %.1f%% of frames are named",
                           in_tenths(percent(quality, "wholeStacks", json_member_integer(quality, "stacks"))),
                           named);
        else
                fields_add(fields, "Quality", "%.1f%% of frames are named", named);

        fields->text.failed |= list_hints(quality, MIN_HINT_PERCENT, &hints) < 0;
        for (size_t i = 0; i < MIN(hints.count, detail.hints); i++) {
                const Hint *hint = &hints.items[i];
                const char *advice = i < detail.with_advice ? hint->advice : NULL;
                fields_add(fields, "Hint", "%s in %s%s%s.", hint->finding, hint->module, advice ? ": " : "",
                           advice ?: "");
        }
        if (hints.count > detail.hints)
                fields_add(fields, "", "Lesser hints that are left out: %zu.", hints.count - detail.hints);
        add_reach(fields, &hints, detail);
}

static const QualityDetail report_detail = { .hints = USUAL_HINTS, .with_advice = USUAL_HINTS };

void quality_print(const cJSON *quality) {
        _cleanup_(fields_deinit) Fields fields = { 0 };

        quality_add(&fields, quality, report_detail);
        if (fields_print(&fields) < 0)
                log_warning("there is no memory to show the quality.");
}

int quality_add_text(cJSON *result) {
        _cleanup_(fields_deinit) Fields fields = { .list = cJSON_AddArrayToObject(result, "qualityText") };

        quality_add(&fields, json_member(result, "quality"), report_detail);
        return fields.list ? buffer_status(&fields.text) : -ENOMEM;
}

void quality_warn(const cJSON *quality) {
        _cleanup_(hints_deinit) Hints hints = { 0 };

        (void) list_hints(quality, MIN_WARNING_PERCENT, &hints);
        hints.count = MIN(hints.count, (size_t) USUAL_HINTS);
        ARRAY_FOREACH(hint, &hints)
                log_warning("%s in %s%s%s.", hint->finding, hint->module, hint->advice ? ": " : "",
                            hint->advice ?: "");
}
