#include "common/base/json.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"
#include "common/base/time-format.h"
#include "common/base/time-parse.h"

/* Beyond this a double skips integers. */
#define MAX_EXACT_INTEGER 9007199254740992.0

bool json_add(cJSON *parent, const char *key, cJSON *item) {
        if (item && (key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item)))
                return true;
        cJSON_Delete(item);
        return false;
}

bool json_add_bool(cJSON *parent, const char *key, bool value) {
        return json_add(parent, key, cJSON_CreateBool(value));
}

bool json_add_integer(cJSON *parent, const char *key, int64_t value) {
        char digits[24];
        (void) snprintf(digits, sizeof digits, "%" PRId64, value);
        cJSON *item = cJSON_CreateRaw(digits);
        if (item)
                item->valuedouble = (double) value;
        return json_add(parent, key, item);
}

bool json_add_text(cJSON *parent, const char *key, const char *text) {
        if (!text)
                return json_add(parent, key, cJSON_CreateNull());

        _cleanup_(buffer_deinit) Buffer valid = { 0 };
        text_append_utf8(&valid, bytes_of_text(text));
        return buffer_text(&valid) && json_add(parent, key, cJSON_CreateString((const char *) valid.data));
}

bool json_add_time(cJSON *parent, const char *key, int64_t realtime_ns) {
        return json_add_text(parent, key, format_moment(realtime_ns).text);
}

cJSON *json_member(const cJSON *object, const char *key) {
        cJSON *item = cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
        return cJSON_IsNull(item) ? NULL : item;
}

const char *json_member_text(const cJSON *object, const char *key) {
        return cJSON_GetStringValue(json_member(object, key));
}

bool json_member_time(const cJSON *object, const char *key, int64_t *ret_realtime_ns) {
        const char *text = json_member_text(object, key);
        return text && parse_time(text, 0, ret_realtime_ns) == 0;
}

int64_t json_member_integer(const cJSON *object, const char *key) {
        int64_t value = 0;
        (void) json_integer(json_member(object, key), INT64_MIN, INT64_MAX, &value);
        return value;
}

int json_integer(const cJSON *item, int64_t min, int64_t max, int64_t *ret) {
        if (!cJSON_IsNumber(item) && !cJSON_IsRaw(item))
                return -EINVAL;

        double number = item->valuedouble;
        if (!(number >= -MAX_EXACT_INTEGER && number <= MAX_EXACT_INTEGER))
                return -EINVAL;

        int64_t value = (int64_t) number;
        if ((double) value != number || value < min || value > max)
                return -EINVAL;
        *ret = value;
        return 0;
}

int64_t json_array_number(const cJSON *array, int index) {
        int64_t value;
        return json_integer(cJSON_GetArrayItem(array, index), INT64_MIN, INT64_MAX, &value) < 0 ? 0 : value;
}
