/* The findings of Doctor, as its reply lists them. */
#pragma once

#include "common/base/json.h"

#define CHECK_OK "ok"
#define CHECK_LIMITED "limited" /* recording works, without something */
#define CHECK_FAILED "failed"

/* The message of a check that is not ok gives the cause and the remedy. */
static inline bool checks_add(cJSON *checks, const char *name, const char *result, const char *message) {
        cJSON *check = cJSON_CreateObject();
        return json_add(checks, NULL, check) && json_add_text(check, "name", name) &&
               json_add_text(check, "result", result) && json_add_text(check, "message", message);
}
