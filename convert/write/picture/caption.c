#include "convert/write/picture/caption.h"

#include <inttypes.h>

#include "common/base/amounts.h"
#include "convert/stream/catalog.h"

void caption_append_weight(Buffer *out, const Picture *picture, uint64_t weight) {
        if (streq(picture->unit, UNIT_BYTES)) {
                buffer_append_text(out, format_size(weight).text);
                return;
        }
        if (!streq(picture->unit, UNIT_NANOSECONDS)) {
                buffer_printf(out, "%" PRIu64 " %s", weight, picture->unit);
                return;
        }

        uint64_t step_ns = weight >= NS_PER_SEC  ? NS_PER_MS
                           : weight >= NS_PER_MS ? 1000
                                                 : 1,
                 thousandths = (weight + step_ns / 2) / step_ns, fraction = thousandths % 1000;
        int digits = 3;
        for (; digits > 0 && fraction % 10 == 0; digits--)
                fraction /= 10;
        buffer_printf(out, "%" PRIu64 "%s%.*" PRIu64 " %s", thousandths / 1000, digits > 0 ? "." : "", digits,
                      fraction,
                      step_ns == NS_PER_MS || weight == 0 ? "s"
                      : step_ns > 1                       ? "ms"
                                                          : "µs");
}

void caption_set_title(Picture *picture, const cJSON *result) {
        const char *time = json_member_text(result, "time"), *host = json_member_text(result, "host"),
                   *measure = json_member_text(result, "measure") ?: "";

        picture->unit = json_member_text(result, "unit") ?: UNIT_UNNAMED;
        buffer_printf(&picture->title, "%s of %s", picture->is_diff ? "Change" : "Flame graph",
                      time       ? meaning_of_time(time)
                      : *measure ? meaning_of_value((ValueType){ .name = measure, .unit = picture->unit })
                                 : picture->unit);
        if (host && *host)
                buffer_printf(&picture->title, " on %s", host);
}

void caption_add_facts(Picture *picture, const char *label, const cJSON *result) {
        const cJSON *warnings = json_member(result, "warnings"), *warning;
        int64_t since_ns, until_ns, samples = json_member_integer(result, "samples");
        Buffer *facts = &picture->facts;

        buffer_append_text(facts, label);
        caption_append_weight(facts, picture, (uint64_t) json_member_integer(result, "total"));
        /* Folded stacks do not tell how many samples their numbers stand for. */
        if (!streq(picture->unit, UNIT_UNNAMED) && !streq(picture->unit, UNIT_MILLIONTHS) &&
            !streq(picture->unit, UNIT_SAMPLES))
                buffer_printf(facts, " in %" PRId64 " sample%s", samples, samples == 1 ? "" : "s");
        if (json_member_time(result, "since", &since_ns) && json_member_time(result, "until", &until_ns))
                buffer_printf(facts, ", from %s to %s (%s)%s",
                              format_moment(since_ns - since_ns % NS_PER_MS).text,
                              format_moment(until_ns - until_ns % NS_PER_MS).text,
                              format_span(until_ns - since_ns).text,
                              time_is_date(until_ns) ? "" : " on the input's own clock");
        buffer_append_u8(facts, 0);

        cJSON_ArrayForEach(warning, warnings) {
                buffer_printf(&picture->warnings, "%s%s", label, cJSON_GetStringValue(warning) ?: "");
                buffer_append_u8(&picture->warnings, 0);
        }
}
