#include "ctl/symbols/r2rmap.h"

#include <ctype.h>

#include "common/base/io.h"
#include "common/base/text.h"

/* The core library's, the biggest there is, has some tens of thousands of lines. */
#define MAX_MAP_BYTES (256 * MIB)
#define MAX_FIRST_LINE_BYTES 128
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The header's lines have these in place of an address. */
#define TOKEN_SIGNATURE 0xffffffff
#define TOKEN_VERSION 0xfffffffe
#define FIRST_TOKEN 0xfffffff0

typedef struct Line {
        uint32_t address, size;
        const char *text;
} Line;

static bool take_hex(char **text, uint32_t *ret) {
        if (!isxdigit((unsigned char) **text))
                return false;
        uint64_t value = strtoull(*text, text, 16);
        *ret = (uint32_t) value;
        return value <= UINT32_MAX && **text == ' ' && *++*text;
}

static bool parse_line(char *text, Line *ret) {
        if (startswith(text, BYTE_ORDER_MARK))
                text += strlen(BYTE_ORDER_MARK);
        if (!take_hex(&text, &ret->address) || !take_hex(&text, &ret->size))
                return false;
        ret->text = text_trim(text);
        return *ret->text;
}

bool r2rmap_identify(int fd, Identity *ret) {
        char head[MAX_FIRST_LINE_BYTES + 1] = "";
        Line line;

        if (pread(fd, head, MAX_FIRST_LINE_BYTES, 0) < 0)
                return false;
        head[strcspn(head, "\n")] = 0;
        *ret = (Identity){ .kind = IDENTITY_R2RMAP };
        return parse_line(head, &line) && line.address == TOKEN_SIGNATURE && identity_set_id(ret, line.text);
}

int r2rmap_add_symbols(int fd, CodeSymbolTable *table) {
        _cleanup_(buffer_deinit) Buffer content = { 0 };
        int r = lseek(fd, 0, SEEK_SET) < 0 ? negative_errno() : read_all(fd, MAX_MAP_BYTES, &content);
        if (r < 0)
                return r;

        char *text = buffer_text(&content);
        if (!text)
                return -ENOMEM;

        bool whole = true;
        for (char *end; (end = strchr(text, '\n')); text = end + 1) {
                Line line;
                *end = 0;
                if (!parse_line(text, &line))
                        whole = whole && !*text_trim(text);
                else if (line.address == TOKEN_VERSION && !streq(line.text, "1"))
                        return -EPROTONOSUPPORT;
                else if (line.address < FIRST_TOKEN && line.size > 0) {
                        r = symbol_table_add(table, line.address, line.size, bytes_of_text(line.text),
                                             SYMBOL_RANK_GLOBAL);
                        if (r < 0)
                                return r == -E2BIG ? 0 : r;
                }
        }
        /* A last line with no end may hold half a name. */
        return whole && text == (char *) content.data + content.size;
}
