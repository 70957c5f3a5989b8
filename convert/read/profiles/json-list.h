/* cJSON takes about 100 bytes for each value. So a profile's long lists are left out of its tree, and parsed
 * one item at a time. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "common/base/json.h"

typedef struct JsonText {
        Bytes whole;
        size_t bytes_left; /* that lists may yet parse, since a document can name one list many times */
        bool is_malformed, lacks_memory;
        size_t malformed_at;
} JsonText;

typedef struct JsonList {
        JsonText *text;
        const cJSON *next; /* of a list that is in the tree */
        size_t position;   /* of one that is not: past its bracket or its last item. Else 0 */
        cJSON *parsed;
} JsonList;

/* Gives a text of the same size, in which each long list of samples or events has given way to its offset. */
int json_text_init(JsonText *text, Bytes whole, Buffer *outline);

/* Returns false if the member is no list. */
bool json_list_init(JsonList *list, JsonText *text, const cJSON *object, const char *key);
void json_list_deinit(JsonList *list);

/* The item lasts until the next call. NULL at the end, and at a fault, which the text notes. */
const cJSON *json_list_next(JsonList *list);
