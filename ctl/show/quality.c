#include "ctl/show/quality.h"

#include <stdio.h>

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "ctl/cli/print.h"

#define MAX_HINTS 4
/* Less than this is not worth a user's time; or, unasked, their attention. */
#define MIN_HINT_PERCENT 0.5
#define MIN_WARNING_PERCENT 20.0

static double percent(const cJSON *object, const char *key, int64_t total) {
        return total > 0 ? 100.0 * (double) json_member_integer(object, key) / (double) total : 0;
}

/* Rounded down, so that 100% means all. */
static double in_tenths(double share) {
        return (double) (int64_t) (share * 10) / 10;
}

static void append_advice(Buffer *hints, const cJSON *module, const char *key) {
        const char *advice = json_member_text(module, key);

        buffer_printf(hints, "%s%s.", advice ? ": " : "", advice ?: "");
        buffer_append_u8(hints, 0);
}

/* Each ends in a NUL. */
static void list_hints(const cJSON *quality, double min_percent, Buffer *hints) {
        const cJSON *modules = json_member(quality, "modules"), *module;
        int64_t stacks = json_member_integer(quality, "stacks");

        cJSON_ArrayForEach(module, modules) {
                const char *name = json_member_text(module, "name") ?: "?";
                double cut = percent(module, "cutStacks", stacks),
                       leaves = percent(module, "unnamedLeaves", stacks);
                double frames = percent(module, "unnamedFrames", json_member_integer(quality, "frames"));

                if (cut >= min_percent) {
                        buffer_printf(hints, "%.1f%% of stacks are cut short in %s", cut, name);
                        append_advice(hints, module, "stacksAdvice");
                }
                if (MAX(frames, leaves) >= min_percent) {
                        buffer_printf(hints, "%.1f%% of leaves and %.1f%% of frames have no name in %s",
                                      leaves, frames, name);
                        append_advice(hints, module, "namesAdvice");
                }
        }
}

static void show_hints(const cJSON *quality, double min_percent, void (*show)(const char *hint)) {
        _cleanup_(buffer_deinit) Buffer hints = { 0 };

        list_hints(quality, min_percent, &hints);
        Cursor rest = cursor_make(hints.data, hints.size, 0);
        for (int shown = 0; shown < MAX_HINTS && cursor_remaining(&rest) > 0; shown++)
                show(cursor_string(&rest));
}

static void print_hint(const char *hint) {
        print_label("Hint");
        print_text(hint);
        printf("\n");
}

static void warn_of_hint(const char *hint) {
        print_message(LOG_WARNING, hint);
}

void quality_print(const cJSON *quality) {
        print_label("Quality");
        if (json_member(quality, "wholeStacks"))
                printf("%.1f%% of stacks are whole, ",
                       in_tenths(percent(quality, "wholeStacks", json_member_integer(quality, "stacks"))));
        printf("%.1f%% of frames are named\n",
               in_tenths(percent(quality, "namedFrames", json_member_integer(quality, "frames"))));
        show_hints(quality, MIN_HINT_PERCENT, print_hint);
}

void quality_warn(const cJSON *quality) {
        show_hints(quality, MIN_WARNING_PERCENT, warn_of_hint);
}
