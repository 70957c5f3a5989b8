#include "ctl/show/totals.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/amounts.h"
#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/shell.h"
#include "common/base/text.h"
#include "convert/stream/catalog.h"
#include "ctl/cli/times.h"

#define MANY_PROCESSES 3
#define MAX_LISTED_PROGRAMS 5

ShortText totals_format_weight(const cJSON *result, int64_t weight) {
        return format_amount(weight, json_member_text(result, "unit") ?: "");
}

const char *totals_meaning(const cJSON *result) {
        const char *time = json_member_text(result, "time"), *unit = json_member_text(result, "unit") ?: "?";

        if (time)
                return meaning_of_time(time);
        return unit_is_shown(unit)
                       ? meaning_of_value((ValueType){ .name = json_member_text(result, "measure") ?: unit,
                                                       .unit = unit })
                       : unit;
}

double totals_percent(const cJSON *result, int64_t weight) {
        int64_t total = json_member_integer(result, "total");
        return total > 0 ? MIN(100.0 * (double) weight / (double) total, 100.0) : 0;
}

/* Folded stacks have none. */
static TotalsText describe_window(const cJSON *result) {
        TotalsText part = { 0 };

        if (json_member(result, "until"))
                (void) snprintf(
                        part.text, sizeof part.text, ", from %s to %s%s",
                        member_local_time(result, "since").text, member_local_time(result, "until").text,
                        time_is_date(member_time_ns(result, "until")) ? "" : " on the input's own clock");
        return part;
}

TotalsText totals_describe(const cJSON *result) {
        const char *unit = json_member_text(result, "unit") ?: "?", *meaning = totals_meaning(result);
        int64_t samples = json_member_integer(result, "samples");
        int64_t total = json_member_integer(result, "total");
        char weight[136] = "";
        TotalsText line;

        /* Folded stacks do not tell how many samples their numbers stand for. */
        if (streq(unit, UNIT_UNNAMED) || streq(unit, UNIT_MILLIONTHS)) {
                (void) snprintf(line.text, sizeof line.text, "%" PRId64 " %s%.160s", total, unit,
                                describe_window(result).text);
                return line;
        }
        ShortText amount = totals_format_weight(result, total);
        if (unit_is_shown(unit) && (streq(meaning, unit) || streq(meaning, UNIT_UNNAMED)))
                (void) snprintf(weight, sizeof weight, ", %s", amount.text);
        else if (!streq(unit, UNIT_SAMPLES) || total != samples)
                (void) snprintf(weight, sizeof weight, ", %s %s%.64s", amount.text,
                                unit_is_shown(unit) ? "of " : "", meaning);
        (void) snprintf(line.text, sizeof line.text, "%" PRId64 " sample%s%s%.160s", samples,
                        samples == 1 ? "" : "s", weight, describe_window(result).text);
        return line;
}

static void append_program(Buffer *list, const cJSON *result, const cJSON *program) {
        int64_t count = json_member_integer(program, "processCount"),
                pid = json_member_integer(program, "biggestPid");

        buffer_printf(list, "\n%5.1f%%  ", totals_percent(result, json_member_integer(program, "total")));
        text_append_printable(list, bytes_of_text(json_member_text(program, "name") ?: "?"));
        if (count > 1)
                buffer_printf(list, " (%" PRId64 " processes; the biggest, pid %" PRId64 ", has %.1f%%)",
                              count, pid, totals_percent(result, json_member_integer(program, "biggest")));
        else
                buffer_printf(list, " (pid %" PRId64 ")", pid);
}

/* The biggest program alone; or of one program, its biggest process. */
static void append_choice(Buffer *list, const cJSON *result, const cJSON *program) {
        buffer_append_text(list, HINT_LINE "tracectl report");
        if (json_member_integer(result, "programCount") == 1 ||
            json_member_integer(program, "processCount") == 1) {
                buffer_printf(list, " --pid %" PRId64, json_member_integer(program, "biggestPid"));
                return;
        }
        buffer_append_text(list, " --comm");
        shell_append_exact_glob(list, json_member_text(program, "name") ?: "");
}

void totals_suggest_processes(const cJSON *result) {
        _cleanup_(buffer_deinit) Buffer list = { 0 };
        const cJSON *programs = json_member(result, "programs"), *program;
        int64_t count = json_member_integer(result, "processCount");
        int listed = 0;

        if (count < MANY_PROCESSES)
                return;
        cJSON_ArrayForEach(program, programs)
                if (listed++ < MAX_LISTED_PROGRAMS)
                        append_program(&list, result, program);
        if (listed > 0)
                append_choice(&list, result, programs->child);
        if (listed > 0 && buffer_text(&list))
                log_info("%" PRId64
                         " processes have samples; choose one with --pid N, or a program with --comm NAME. "
                         "The biggest:%s",
                         count, (const char *) list.data);
}
