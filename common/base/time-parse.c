#include "common/base/time-parse.h"

#include <ctype.h>
#include <strings.h>

/* As wide as the sums that it scales, which are checked for range only afterwards. */
#define BILLION ((__int128_t) 1000000000)
#define SECONDS_PER_DAY INT64_C(86400)
/* Longer than any time or span that makes sense. */
#define MAX_TEXT_BYTES 128

typedef struct Zone {
        bool fixed;
        int64_t offset_s;         /* east of UTC, if fixed */
        const char *abbreviation; /* of the local zone, or NULL */
} Zone;

static bool is_digit(char c) {
        return c >= '0' && c <= '9';
}

static bool take_char(const char **text, char c) {
        if (**text != c)
                return false;
        (*text)++;
        return true;
}

static void skip_spaces(const char **text) {
        *text += strspn(*text, " \t");
}

static size_t word_length(const char *text) {
        size_t length = 0;
        while (isalpha((unsigned char) text[length]))
                length++;
        return length;
}

static bool take_word(const char **text, const char *word, size_t length) {
        if (word_length(*text) != length || strncasecmp(*text, word, length) != 0)
                return false;
        *text += length;
        return true;
}

static bool take_number(const char **text, int min_digits, int max_digits, int max, int *ret) {
        int value = 0, digits = 0;
        for (; digits < max_digits && is_digit((*text)[digits]); digits++)
                value = value * 10 + ((*text)[digits] - '0');
        if (digits < min_digits || value > max)
                return false;
        *text += digits;
        *ret = value;
        return true;
}

/* An optional ".DIGITS", in billionths. */
static int64_t take_fraction(const char **text) {
        int64_t billionths = 0;
        if ((*text)[0] != '.' || !is_digit((*text)[1]))
                return 0;
        (*text)++;
        for (int64_t scale = NS_PER_SEC / 10; is_digit(**text); (*text)++, scale /= 10)
                billionths += (**text - '0') * scale;
        return billionths;
}

static int take_decimal(const char **text, __int128_t *ret_billionths) {
        __int128_t whole = 0;
        if (!is_digit(**text) && !((*text)[0] == '.' && is_digit((*text)[1])))
                return -EINVAL;
        for (; is_digit(**text); (*text)++) {
                whole = whole * 10 + (**text - '0');
                if (whole > INT64_MAX)
                        return -ERANGE;
        }
        *ret_billionths = whole * BILLION + take_fraction(text);
        return 0;
}

/* Returns 0 for an unknown unit. Case matters: `m` is a minute, `M` a month. */
static int64_t take_unit_ns(const char **text) {
        static const struct {
                int64_t ns;
                const char *names[5];
        } units[] = {
                { 1, { "ns", "nsec" } },
                { NS_PER_US, { "us", "usec", "µs", "μs" } },
                { NS_PER_MS, { "ms", "msec" } },
                { NS_PER_SEC, { "", "s", "sec", "second", "seconds" } },
                { 60 * NS_PER_SEC, { "m", "min", "minute", "minutes" } },
                { 3600 * NS_PER_SEC, { "h", "hr", "hour", "hours" } },
                { NS_PER_DAY, { "d", "day", "days" } },
                { 7 * NS_PER_DAY, { "w", "week", "weeks" } },
                { 2629800 * NS_PER_SEC, { "M", "month", "months" } },
                { 31557600 * NS_PER_SEC, { "y", "year", "years" } },
        };
        size_t length = strcspn(*text, "0123456789 \t");

        FOREACH_ARRAY(unit, units, ELEMENTSOF(units))
                FOREACH_ARRAY(name, unit->names, ELEMENTSOF(unit->names))
                        if (*name && strlen(*name) == length && strncmp(*text, *name, length) == 0) {
                                *text += length;
                                return unit->ns;
                        }
        return 0;
}

int parse_span(const char *text, int64_t *ret_ns) {
        __int128_t total_ns = 0;

        skip_spaces(&text);
        do {
                __int128_t billionths;
                int r = take_decimal(&text, &billionths);
                if (r < 0)
                        return r;
                skip_spaces(&text);
                int64_t unit_ns = take_unit_ns(&text);
                if (unit_ns == 0)
                        return -EINVAL;

                total_ns += billionths / BILLION * unit_ns + billionths % BILLION * unit_ns / BILLION;
                if (total_ns > INT64_MAX)
                        return -ERANGE;
                skip_spaces(&text);
        } while (*text);

        *ret_ns = (int64_t) total_ns;
        return 0;
}

/* The whole of `text` is the zone; an empty one is the local zone. */
static bool parse_zone(const char *text, Zone *ret) {
        if (strcasecmp(text, "Z") == 0 || strcasecmp(text, "UTC") == 0 || strcasecmp(text, "GMT") == 0) {
                *ret = (Zone){ .fixed = true };
                return true;
        }
        if (*text != '+' && *text != '-') {
                *ret = (Zone){ .abbreviation = *text ? text : NULL };
                return !text[word_length(text)];
        }

        int64_t sign = *text++ == '-' ? -1 : 1;
        int hours, minutes = 0;
        if (!take_number(&text, 2, 2, 23, &hours))
                return false;
        if ((take_char(&text, ':') || *text) && !take_number(&text, 2, 2, 59, &minutes))
                return false;
        *ret = (Zone){ .fixed = true, .offset_s = sign * (hours * 60 + minutes) * 60 };
        return !*text;
}

static struct tm local_civil(time_t seconds) {
        struct tm civil = { .tm_zone = "" };
        localtime_r(&seconds, &civil);
        return civil;
}

/* `civil_s` is what a clock in the zone shows, counted as if it were UTC. A time that the clock shows twice
 * is the first, unless the abbreviation tells; one that it skips is an error. */
static int civil_to_realtime(int64_t civil_s, const Zone *zone, int64_t *ret_s) {
        if (zone->fixed) {
                *ret_s = civil_s - zone->offset_s;
                return 0;
        }
        for (int day = -1; day <= 1; day++) {
                int64_t offset_s = local_civil(civil_s + day * SECONDS_PER_DAY).tm_gmtoff;
                struct tm shown = local_civil(civil_s - offset_s);
                if (shown.tm_gmtoff == offset_s &&
                    (!zone->abbreviation || strcasecmp(zone->abbreviation, shown.tm_zone) == 0)) {
                        *ret_s = civil_s - offset_s;
                        return 0;
                }
        }
        return -EINVAL;
}

/* Where a change of the clock skips midnight, the day starts an hour later. */
static int day_start_to_realtime(int64_t day, const Zone *zone, int64_t *ret_s) {
        int r = civil_to_realtime(day * SECONDS_PER_DAY, zone, ret_s);
        return r < 0 ? civil_to_realtime(day * SECONDS_PER_DAY + 3600, zone, ret_s) : r;
}

/* Returns the day's number from Sunday, or -1. */
static int take_weekday(const char **text) {
        static const char *const names[] = { "Sunday",   "Monday", "Tuesday", "Wednesday",
                                             "Thursday", "Friday", "Saturday" };
        for (size_t day = 0; day < ELEMENTSOF(names); day++)
                if (take_word(text, names[day], 3) || take_word(text, names[day], strlen(names[day]))) {
                        skip_spaces(text);
                        return (int) day;
                }
        return -1;
}

/* Gives days since 1970. */
static bool take_date(const char **text, int64_t *ret_day) {
        const char *rest = *text;
        int weekday = take_weekday(&rest), year, month, day;
        if (!take_number(&rest, 4, 4, 9999, &year) || !take_char(&rest, '-') ||
            !take_number(&rest, 1, 2, 12, &month) || !take_char(&rest, '-') ||
            !take_number(&rest, 1, 2, 31, &day) || is_digit(*rest))
                return false;

        /* timegm() turns 30 February into a day of March. */
        struct tm civil = { .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };
        time_t seconds = timegm(&civil);
        if (civil.tm_mon != month - 1 || (weekday >= 0 && weekday != civil.tm_wday))
                return false;
        *text = rest;
        *ret_day = seconds / SECONDS_PER_DAY;
        return true;
}

static bool take_day_name(const char **text, int64_t *ret_days_from_today) {
        static const char *const names[] = { "yesterday", "today", "tomorrow" };
        for (size_t i = 0; i < ELEMENTSOF(names); i++)
                if (take_word(text, names[i], strlen(names[i]))) {
                        *ret_days_from_today = (int64_t) i - 1;
                        return true;
                }
        return false;
}

static bool take_time_of_day(const char **text, int64_t *ret_seconds, int64_t *ret_fraction_ns) {
        const char *rest = *text;
        int hour, minute, second = 0;
        if (!take_number(&rest, 1, 2, 23, &hour) || !take_char(&rest, ':') ||
            !take_number(&rest, 2, 2, 59, &minute))
                return false;
        if (take_char(&rest, ':')) {
                if (!take_number(&rest, 2, 2, 59, &second))
                        return false;
                *ret_fraction_ns = take_fraction(&rest);
        }
        *text = rest;
        *ret_seconds = (hour * 60 + minute) * 60 + second;
        return true;
}

static int parse_civil_time(const char *text, int64_t now_ns, __int128_t *ret_ns) {
        int64_t day = 0, time_of_day_s = 0, fraction_ns = 0, seconds = 0;
        Zone zone;

        bool has_date = take_date(&text, &day);
        bool has_day = has_date || take_day_name(&text, &day);
        if (has_date && toupper((unsigned char) text[0]) == 'T' && is_digit(text[1]))
                text++;
        skip_spaces(&text);
        bool has_time = take_time_of_day(&text, &time_of_day_s, &fraction_ns);
        skip_spaces(&text);
        if ((!has_day && !has_time) || !parse_zone(text, &zone))
                return -EINVAL;

        tzset();
        int64_t now_s = now_ns / NS_PER_SEC;
        if (!has_date)
                day += (now_s + (zone.fixed ? zone.offset_s : local_civil(now_s).tm_gmtoff)) /
                       SECONDS_PER_DAY;

        int r = has_time ? civil_to_realtime(day * SECONDS_PER_DAY + time_of_day_s, &zone, &seconds)
                         : day_start_to_realtime(day, &zone, &seconds);
        if (!has_day && (r < 0 || seconds * BILLION + fraction_ns > now_ns))
                r = civil_to_realtime((day - 1) * SECONDS_PER_DAY + time_of_day_s, &zone, &seconds);
        *ret_ns = seconds * BILLION + fraction_ns;
        return r;
}

static int parse_offset_from_now(const char *span, int sign, int64_t now_ns, __int128_t *ret_ns) {
        int64_t span_ns = 0;
        int r = parse_span(span, &span_ns);
        *ret_ns = now_ns + (__int128_t) sign * span_ns;
        return r;
}

static bool cut_suffix(char *text, const char *suffix) {
        if (!endswith(text, suffix))
                return false;
        text[strlen(text) - strlen(suffix)] = 0;
        return true;
}

static int parse_any_time(char *text, int64_t now_ns, __int128_t *ret_ns) {
        if (streq(text, "now"))
                return parse_offset_from_now("0", 1, now_ns, ret_ns);
        if (text[0] == '-' || text[0] == '+')
                return parse_offset_from_now(text + 1, text[0] == '-' ? -1 : 1, now_ns, ret_ns);
        if (cut_suffix(text, " ago"))
                return parse_offset_from_now(text, -1, now_ns, ret_ns);
        if (cut_suffix(text, " left"))
                return parse_offset_from_now(text, 1, now_ns, ret_ns);
        if (text[0] != '@')
                return parse_civil_time(text, now_ns, ret_ns);

        const char *rest = text + 1;
        int r = take_decimal(&rest, ret_ns);
        return r == 0 && *rest ? -EINVAL : r;
}

int parse_time(const char *text, int64_t now_ns, int64_t *ret_realtime_ns) {
        char trimmed[MAX_TEXT_BYTES];

        skip_spaces(&text);
        size_t length = strlen(text);
        while (length > 0 && isblank((unsigned char) text[length - 1]))
                length--;
        if (length >= sizeof trimmed)
                return -EINVAL;
        *(char *) mempcpy(trimmed, text, length) = 0;

        __int128_t realtime_ns = 0;
        int r = parse_any_time(trimmed, now_ns, &realtime_ns);
        if (r < 0)
                return r;
        if (realtime_ns < 0 || realtime_ns > INT64_MAX)
                return -ERANGE;
        *ret_realtime_ns = (int64_t) realtime_ns;
        return 0;
}
