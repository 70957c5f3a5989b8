#include "convert/select/perf-details.h"

#include <math.h>

#include "common/base/text.h"
#include "convert/read/text/text-scan.h"

#define MAX_LIST_BYTES 1000
#define MAX_LISTED_NAME_BYTES 100

static double parse_number(Bytes word) {
        bool is_negative = scan_starts(word, "-");
        uint64_t number;

        word = scan_from(scan_before(word, word.size - scan_ends(word, ",")), is_negative);
        if (!(scan_starts(word, "0x") ? scan_hex(scan_from(word, strlen("0x")), &number)
                                      : scan_decimal(word, &number)))
                return NAN;
        return is_negative ? -(double) number : (double) number;
}

/* Returns false at the end. */
static bool take_number(Bytes *rest, Bytes *ret_name, double *ret_number) {
        for (Bytes word; (word = scan_take_word(rest)).size > 0;) {
                size_t sign = scan_find_byte(word, '=');
                Bytes ahead = *rest;

                *ret_name = scan_before(word, MIN(sign, word.size - 1));
                *ret_number = sign < word.size       ? parse_number(scan_from(word, sign + 1))
                              : scan_ends(word, ":") ? parse_number(scan_take_word(&ahead))
                                                     : NAN;
                if (!isnan(*ret_number))
                        return true;
        }
        return false;
}

double perf_details_read_number(Bytes payload, const char *field) {
        Bytes rest = scan_from(payload, sizeof(uint16_t)), name;
        double number;

        while (take_number(&rest, &name, &number))
                if (bytes_equal_text(name, field))
                        return number;
        return NAN;
}

void perf_details_describe_fields(Bytes payload, Buffer *text) {
        Bytes rest = scan_from(payload, sizeof(uint16_t)), name;
        double number;

        while (text->size < MAX_LIST_BYTES && take_number(&rest, &name, &number)) {
                buffer_append_text(text, text->size > 0 ? ", " : "");
                text_append_printable(text, scan_before(name, MAX_LISTED_NAME_BYTES));
        }
}
