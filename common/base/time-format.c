#include "common/base/time-format.h"

#include <inttypes.h>
#include <stdio.h>

static time_t split_time(int64_t realtime_ns, int64_t *ret_fraction_ns) {
        int64_t fraction_ns = realtime_ns % NS_PER_SEC;
        *ret_fraction_ns = fraction_ns < 0 ? fraction_ns + NS_PER_SEC : fraction_ns;
        return realtime_ns / NS_PER_SEC - (fraction_ns < 0);
}

static size_t append_fraction(ShortText *out, size_t length, int64_t fraction_ns) {
        int digits = 9;
        for (; digits > 0 && fraction_ns % 1000 == 0; digits -= 3)
                fraction_ns /= 1000;
        if (digits == 0)
                return length;
        return length + (size_t) snprintf(out->text + length, sizeof out->text - length, ".%0*" PRId64,
                                          digits, fraction_ns);
}

ShortText format_rfc3339(int64_t realtime_ns) {
        ShortText out = { 0 };
        struct tm civil = { 0 };
        int64_t fraction_ns;
        time_t seconds = split_time(realtime_ns, &fraction_ns);

        gmtime_r(&seconds, &civil);
        size_t length = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &civil);
        out.text[append_fraction(&out, length, fraction_ns)] = 'Z';
        return out;
}

ShortText format_moment(int64_t time_ns) {
        if (time_is_date(time_ns))
                return format_rfc3339(time_ns);

        ShortText out = { 0 };
        int length = snprintf(out.text, sizeof out.text, "@%" PRId64, time_ns / NS_PER_SEC);
        append_fraction(&out, (size_t) length, time_ns % NS_PER_SEC);
        return out;
}

ShortText format_local_time(int64_t realtime_ns) {
        ShortText out = { 0 };
        struct tm civil = { 0 };
        int64_t fraction_ns;
        time_t seconds = split_time(realtime_ns, &fraction_ns);

        if (!time_is_date(realtime_ns)) {
                (void) snprintf(out.text, sizeof out.text, "@%" PRId64 ".%03" PRId64, (int64_t) seconds,
                                fraction_ns / NS_PER_MS);
                return out;
        }
        localtime_r(&seconds, &civil);
        size_t length = strftime(out.text, sizeof out.text, "%Y-%m-%d %H:%M:%S", &civil);
        length = append_fraction(&out, length, fraction_ns - fraction_ns % NS_PER_MS);
        (void) strftime(out.text + length, sizeof out.text - length, " %Z", &civil);
        return out;
}

ShortText format_span(int64_t span_ns) {
        static const struct {
                int64_t seconds, minor_seconds;
                const char *unit, *minor_unit;
        } units[] = { { 86400, 3600, "d", "h" }, { 3600, 60, "h", "min" }, { 60, 1, "min", "s" } };
        ShortText out = { 0 };
        int64_t seconds = span_ns / NS_PER_SEC;

        FOREACH_ARRAY(unit, units, ELEMENTSOF(units)) {
                if (seconds < unit->seconds)
                        continue;

                int64_t minor = seconds % unit->seconds / unit->minor_seconds;
                int length = snprintf(out.text, sizeof out.text, "%" PRId64 "%s", seconds / unit->seconds,
                                      unit->unit);
                if (minor > 0)
                        (void) snprintf(out.text + length, sizeof out.text - (size_t) length,
                                        " %" PRId64 "%s", minor, unit->minor_unit);
                return out;
        }

        if (span_ns >= NS_PER_SEC - NS_PER_MS / 2)
                (void) snprintf(out.text, sizeof out.text, "%.3gs", (double) span_ns / NS_PER_SEC);
        else
                (void) snprintf(out.text, sizeof out.text, "%.3gms", (double) span_ns / NS_PER_MS);
        return out;
}

ShortText format_size(uint64_t size_bytes) {
        static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
        ShortText out;
        double size = (double) size_bytes;
        size_t unit = 0;

        for (; size >= 1024 && unit + 1 < ELEMENTSOF(units); unit++)
                size /= 1024;
        (void) snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0, size, units[unit]);
        return out;
}
