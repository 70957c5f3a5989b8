#include "convert/read/profiles/json-list.h"

#include <stdio.h>

#include "convert/read/text/text-scan.h"

/* Room for any offset. */
#define MIN_LIST_BYTES 32
#define MAX_READINGS 2

static size_t skip_space(Bytes text, size_t at) {
        while (at < text.size && text.data[at] <= ' ')
                at++;
        return at;
}

static bool has_byte_at(Bytes text, size_t at, uint8_t byte) {
        return at < text.size && text.data[at] == byte;
}

/* These two take the offset of an opening byte, and give that past its closing one. */
static size_t skip_string(Bytes text, size_t at) {
        for (at++; at < text.size && text.data[at] != '"'; at++)
                at += text.data[at] == '\\';
        return MIN(at + 1, text.size);
}

static size_t skip_list(Bytes text, size_t at) {
        size_t depth = 0;

        do {
                depth += text.data[at] == '[';
                depth -= text.data[at] == ']';
                at = text.data[at] == '"' ? skip_string(text, at) : at + 1;
        } while (depth > 0 && at < text.size);
        return at;
}

static bool names_long_list(Bytes key) {
        return bytes_equal_text(key, "\"samples\"") || bytes_equal_text(key, "\"events\"") ||
               bytes_equal_text(key, "\"traceEvents\"");
}

int json_text_init(JsonText *text, Bytes whole, Buffer *outline) {
        *text = (JsonText){ .whole = whole, .bytes_left = MAX_READINGS * whole.size };
        buffer_append(outline, whole.data, whole.size);
        if (outline->failed)
                return -ENOMEM;

        for (size_t at = 0; (at += scan_find_byte(scan_from(whole, at), '"')) < whole.size;) {
                size_t key = TAKE_GENERIC(at, skip_string(whole, at)), colon = skip_space(whole, at),
                       start = skip_space(whole, colon + 1);
                if (!has_byte_at(whole, colon, ':') || !has_byte_at(whole, start, '[') ||
                    !names_long_list((Bytes){ whole.data + key, at - key }))
                        continue;

                at = skip_list(whole, start);
                if (at - start < MIN_LIST_BYTES)
                        continue;
                char *room = (char *) outline->data + start;
                size_t digits = (size_t) snprintf(room, MIN_LIST_BYTES, "%zu", start);
                memset(room + digits, ' ', at - start - digits);
        }
        return 0;
}

bool json_list_init(JsonList *list, JsonText *text, const cJSON *object, const char *key) {
        const cJSON *member = json_member(object, key);
        int64_t start;

        *list = (JsonList){ .text = text };
        if (cJSON_IsArray(member))
                list->next = member->child;
        else if (json_integer(member, 0, (int64_t) text->whole.size, &start) >= 0 &&
                 has_byte_at(text->whole, (size_t) start, '['))
                list->position = (size_t) start + 1;
        else
                return false;
        return true;
}

void json_list_deinit(JsonList *list) {
        cJSON_Delete(list->parsed);
}

static const cJSON *note_fault(JsonText *text, size_t at) {
        if (!TAKE_GENERIC(text->is_malformed, true))
                text->malformed_at = MIN(at, text->whole.size);
        return NULL;
}

const cJSON *json_list_next(JsonList *list) {
        JsonText *text = list->text;
        if (list->position == 0)
                return list->next ? TAKE_GENERIC(list->next, list->next->next) : NULL;

        bool needs_comma = list->parsed;
        size_t from = TAKE_GENERIC(list->position, 0), at = skip_space(text->whole, from);
        cJSON_Delete(TAKE_PTR(list->parsed));
        if (at - from >= text->bytes_left)
                return note_fault(text, at);
        text->bytes_left -= at - from;
        if (has_byte_at(text->whole, at, ']'))
                return NULL;
        if (needs_comma && !has_byte_at(text->whole, at++, ','))
                return note_fault(text, at - 1);

        const char *start = (const char *) text->whole.data + at, *end = start;
        errno = 0;
        list->parsed =
                cJSON_ParseWithLengthOpts(start, MIN(text->whole.size - at, text->bytes_left), &end, false);
        text->lacks_memory |= !list->parsed && errno == ENOMEM;
        text->bytes_left -= (size_t) (end - start);
        at += (size_t) (end - start);
        if (!list->parsed) {
                text->bytes_left = 0;
                return note_fault(text, at);
        }
        list->position = at;
        return list->parsed;
}
