#include "ctl/show/cells.h"

#include <ctype.h>
#include <stdio.h>

#include "ctl/cli/times.h"

#define NO_VALUE ((ShortText){ .text = "-" })

ShortText cell_milliseconds(const cJSON *object, const char *key) {
        ShortText cell = NO_VALUE;
        if (json_member(object, key))
                (void) snprintf(cell.text, sizeof cell.text, "%.3f",
                                (double) json_member_integer(object, key) / NS_PER_MS);
        return cell;
}

ShortText cell_size(const cJSON *object, const char *key) {
        return json_member(object, key) ? format_size((uint64_t) json_member_integer(object, key)) : NO_VALUE;
}

ShortText cell_time_of_day(const cJSON *object, const char *key) {
        int64_t time_ns = member_time_ns(object, key);
        time_t seconds = time_ns / NS_PER_SEC;
        struct tm civil = { 0 };
        ShortText cell;

        if (!time_is_date(time_ns))
                return format_local_time(time_ns);
        localtime_r(&seconds, &civil);
        (void) snprintf(cell.text, sizeof cell.text, "%02d:%02d:%02d.%03d", civil.tm_hour, civil.tm_min,
                        civil.tm_sec, (int) (time_ns % NS_PER_SEC / NS_PER_MS));
        return cell;
}

ShortText cell_word(const cJSON *object, const char *key) {
        ShortText cell;

        (void) snprintf(cell.text, sizeof cell.text, "%s", json_member_text(object, key) ?: "-");
        for (char *c = cell.text; *c; c++)
                if (!isascii(*c) || !isgraph((unsigned char) *c))
                        *c = '?';
        return cell;
}
