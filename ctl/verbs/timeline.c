#include "common/base/shell.h"
#include "convert/job/request.h"
#include "ctl/cli/hints.h"
#include "ctl/cli/print.h"
#include "ctl/cli/times.h"
#include "ctl/jobs/pin-marks.h"
#include "ctl/jobs/query.h"
#include "ctl/show/chart.h"
#include "ctl/show/climb.h"
#include "ctl/show/peak.h"

/* A bar may reach beyond the window. A peak with nothing before it is compared with what follows. */
static int suggest_next(const cJSON *result, const cJSON *peak) {
        _cleanup_(buffer_deinit) Buffer words = { 0 };
        int64_t since_ns = member_time_ns(peak, "since"), until_ns = member_time_ns(peak, "until");
        int64_t first_ns = member_time_ns(result, "since"), end_ns = member_time_ns(result, "until");
        bool has_base = member_time_ns(result, "firstSample") < since_ns;

        buffer_printf(&words, "diff --since %s", format_moment(MAX(since_ns, first_ns)).text);
        buffer_printf(&words, " --until %s", format_moment(MIN(until_ns, end_ns)).text);
        if (!has_base)
                buffer_printf(&words, " --base-since %s --base-until %s", format_moment(until_ns).text,
                              format_moment(end_ns).text);
        return hints_print("To see what changed", &words);
}

static int suggest_growth(const cJSON *result) {
        _cleanup_(buffer_deinit) Buffer words = { 0 };
        const cJSON *climb = json_member(result, "climb"), *select = json_member(climb, "select");

        buffer_printf(&words, "report --memory growth --since %s",
                      format_moment(member_time_ns(climb ?: result, "since")).text);
        buffer_printf(&words, " --until %s", format_moment(member_time_ns(climb ?: result, "until")).text);
        if (select) {
                buffer_printf(&words, " --%s", json_member_text(select, "flag") ?: "only");
                shell_append_word(&words, json_member_text(select, "value") ?: "");
        }
        return hints_print(climb ? "To see what made it grow" : "To see what touched new memory", &words);
}

static int run(Invocation *invocation, Error *error) {
        _cleanup_json_ cJSON *result = NULL;
        cJSON *parameters = invocation->job_parameters;

        if (!invocation->json && !json_member(parameters, "buckets") && !json_member(parameters, "step") &&
            !json_add_integer(parameters, "buckets", chart_width()))
                return -ENOMEM;

        int r = query_ask(invocation, METHOD_TIMELINE, -1, error, &result)
                        ?: pin_marks_add(invocation, result, error);
        bool is_of_level = json_member(result, "level");
        if (r >= 0)
                r = is_of_level ? climb_add(result) : peak_add(result);
        if (r < 0 || invocation->json)
                return r < 0 ? r : print_json(result);
        if (chart_print(result) < 0)
                return -ENOMEM;
        if (is_of_level)
                return suggest_growth(result);
        return json_member(result, "peak") ? suggest_next(result, json_member(result, "peak")) : 0;
}

const Verb timeline_verb = {
        .name = "timeline",
        .synopsis = "[INPUT]... [FLAGS]",
        .summary = "Chart CPU use or memory over time, to find the moment",
        .details = "With no INPUT it asks the daemon, by default for the last hour. It shows the biggest "
                   "programs,\n"
                   "marks gaps, losses, GC pauses and pins, and names the stretch that stands out.",
        .examples = "  tracectl timeline --last 1d --by unit\n"
                    "  tracectl timeline --since 03:00 --until 03:20 --time blocked\n"
                    "  tracectl timeline --memory --by process\n",
        .flags = FLAGS_SELECT | FLAGS_SAMPLES | FLAGS_TIMELINE,
        .operands = OPERANDS_INPUTS,
        .run = run,
};
