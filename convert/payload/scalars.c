#include "convert/payload/scalars.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "convert/stream/output.h"

#define FILETIME_TICKS_PER_SEC 10000000
#define FILETIME_SECONDS_BEFORE_1970 INT64_C(11644473600)
#define DECIMAL_SCALE_SHIFT 16
#define DECIMAL_SIGN_BIT 0x80000000U

static const char hex_digits[] = "0123456789abcdef";

void scalar_append_signed(Buffer *text, int64_t value) {
        if (value < 0)
                buffer_append_u8(text, '-');
        output_append_decimal(text, value < 0 ? -(uint64_t) value : (uint64_t) value);
}

void scalar_append_hex(Buffer *text, uint64_t value) {
        char digits[2 * sizeof value];
        size_t start = sizeof digits;
        do
                digits[--start] = hex_digits[value & 0xf];
        while ((value >>= 4) > 0);
        buffer_append_text(text, "0x");
        buffer_append(text, digits + start, sizeof digits - start);
}

void scalar_append_bytes(Buffer *text, Bytes bytes) {
        FOREACH_ARRAY(byte, bytes.data, bytes.size)
                buffer_append(text, (char[]){ hex_digits[*byte >> 4], hex_digits[*byte & 0xf] }, 2);
}

static void append_real(Buffer *text, double value, bool is_single) {
        char digits[32];

        if (!isfinite(value)) {
                buffer_append_text(text, isnan(value) ? "\"NaN\""
                                         : value < 0  ? "\"-Infinity\""
                                                      : "\"Infinity\"");
                return;
        }
        for (int precision = is_single ? FLT_DIG : DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
                (void) snprintf(digits, sizeof digits, "%.*g", precision, value);
                if ((is_single ? strtof(digits, NULL) : strtod(digits, NULL)) == value)
                        break;
        }
        buffer_append_text(text, digits);
}

void scalar_append_float(Buffer *text, Cursor *payload) {
        float value;
        cursor_copy(payload, &value, sizeof value);
        append_real(text, value, true);
}

void scalar_append_double(Buffer *text, Cursor *payload) {
        double value;
        cursor_copy(payload, &value, sizeof value);
        append_real(text, value, false);
}

void scalar_append_decimal(Buffer *text, Cursor *payload) {
        uint32_t flags = cursor_u32(payload);
        __uint128_t value = (__uint128_t) cursor_u32(payload) << 64;
        value |= cursor_u64(payload);

        size_t scale = (uint8_t) (flags >> DECIMAL_SCALE_SHIFT);
        char digits[UINT8_MAX + sizeof "-0."];
        size_t start = sizeof digits;
        for (size_t count = 0; value > 0 || count <= scale; count++, value /= 10) {
                if (count == scale && scale > 0)
                        digits[--start] = '.';
                digits[--start] = (char) ('0' + value % 10);
        }
        if (flags & DECIMAL_SIGN_BIT)
                digits[--start] = '-';
        buffer_append(text, digits + start, sizeof digits - start);
}

/* Its years start at 1601, which nanoseconds in 64 bits do not reach. */
void scalar_append_time(Buffer *text, Cursor *payload) {
        uint64_t ticks = cursor_u64(payload);
        time_t seconds = (time_t) (ticks / FILETIME_TICKS_PER_SEC) - FILETIME_SECONDS_BEFORE_1970;
        struct tm civil = { 0 };
        char date[32] = "";

        gmtime_r(&seconds, &civil);
        (void) strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", &civil);
        buffer_printf(text, "\"%s.%07" PRIu64 "Z\"", date, ticks % FILETIME_TICKS_PER_SEC);
}

void scalar_append_guid(Buffer *text, Cursor *payload) {
        uint32_t first = cursor_u32(payload);
        uint16_t second = cursor_u16(payload);
        uint16_t third = cursor_u16(payload);

        buffer_printf(text, "\"%08" PRIx32 "-%04x-%04x-", first, second, third);
        scalar_append_bytes(text, cursor_bytes(payload, 2));
        buffer_append_u8(text, '-');
        scalar_append_bytes(text, cursor_bytes(payload, 6));
        buffer_append_u8(text, '"');
}
