#include "ctl/quality.h"

#include <stdio.h>

#include "ctl/print.h"

#define MAX_HINTS 3
/* Less than this is not worth a user's time. */
#define MIN_HINT_PERCENT 0.5

static double percent(const cJSON *object, const char *key, int64_t total) {
        return total > 0 ? 100.0 * (double) json_member_integer(object, key) / (double) total : 0;
}

/* Rounded down, so that 100% means all. */
static double in_tenths(double share) {
        return (double) (int64_t) (share * 10) / 10;
}

static bool print_hint(const cJSON *module, double share, const char *fault, const char *advice_key) {
        const char *advice = json_member_text(module, advice_key);
        if (share < MIN_HINT_PERCENT)
                return false;

        print_label("Hint");
        printf("%.1f%% of %s in ", share, fault);
        print_text(json_member_text(module, "name"));
        printf("%s", advice ? ": " : "");
        print_text(advice ?: "");
        printf("%s\n", advice && endswith(advice, ".") ? "" : ".");
        return true;
}

void quality_print(const cJSON *quality) {
        const cJSON *modules = json_member(quality, "modules"), *module;
        int64_t stacks = json_member_integer(quality, "stacks"),
                frames = json_member_integer(quality, "frames");
        int hints = 0;

        print_label("Quality");
        printf("%.1f%% of stacks are whole, %.1f%% of frames are named\n",
               in_tenths(percent(quality, "wholeStacks", stacks)),
               in_tenths(percent(quality, "namedFrames", frames)));
        cJSON_ArrayForEach(module, modules) {
                if (hints >= MAX_HINTS)
                        break;
                hints += print_hint(module, percent(module, "cutStacks", stacks), "stacks are cut short",
                                    "stacksAdvice");
                hints += print_hint(module, percent(module, "unnamedFrames", frames), "frames have no name",
                                    "namesAdvice");
        }
}
