/* Helpers over cJSON, for control messages and other small documents. */
#pragma once

#include <cjson/cJSON.h>

#include "common/base/macro.h"

DEFINE_CLEANUP(cJSON *, cJSON_Delete)
#define _cleanup_json_ _cleanup_(cJSON_Deletep)

/* These add a member to an object, or an element to an array if `key` is NULL. They return false if memory
 * ran out, so that a document is one chain of &&. json_add() takes `item` even then. */
bool json_add(cJSON *parent, const char *key, cJSON *item);
bool json_add_bool(cJSON *parent, const char *key, bool value);
/* Printed exactly, where cJSON's doubles would round or use an exponent. */
bool json_add_integer(cJSON *parent, const char *key, int64_t value);
/* Any bytes, made valid UTF-8. NULL gives null. */
bool json_add_text(cJSON *parent, const char *key, const char *text);
/* Wall time as RFC 3339 in UTC; a time that is no date as "@5000.250". */
bool json_add_time(cJSON *parent, const char *key, int64_t realtime_ns);

/* NULL if the member is absent or null. */
cJSON *json_member(const cJSON *object, const char *key);
/* NULL unless the member is a string. */
const char *json_member_text(const cJSON *object, const char *key);
/* False unless the member is a time, as json_add_time() writes it. */
bool json_member_time(const cJSON *object, const char *key, int64_t *ret_realtime_ns);
/* 0 unless the member is a whole number. */
int64_t json_member_integer(const cJSON *object, const char *key);

/* Returns -EINVAL unless the item is a whole number within the bounds. */
int json_integer(const cJSON *item, int64_t min, int64_t max, int64_t *ret);

/* An element of an array of whole numbers; 0 if there is none. */
int64_t json_array_number(const cJSON *array, int index);
