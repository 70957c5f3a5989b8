/* The profiles that are one JSON document. The members that tracectl adds to them are in docs/outputs.md. */
#pragma once

#include "convert/read/profiles/json-list.h"
#include "convert/read/profiles/profile.h"

int speedscope_load(Profile *profile, JsonText *text, const cJSON *document, Error *error);
int chromium_load(Profile *profile, JsonText *text, const cJSON *document, Error *error);

static inline Bytes json_member_bytes(const cJSON *object, const char *key) {
        return bytes_of_text(json_member_text(object, key) ?: "");
}

/* Of a member "owner". */
int json_profile_put_owner(Profile *profile, const cJSON *owner, uint32_t *ret_thread);

/* By a member "valueType". It refuses any other --event. */
int json_profile_measure(Profile *profile, const cJSON *value_type, Error *error);

/* Returns false unless the number is finite, at least 0 and, once rounded, within 62 bits. */
static inline bool json_profile_round(double number, uint64_t *ret) {
        if (!(number >= 0 && number <= 0x1p62))
                return false;
        *ret = (uint64_t) (number < 0x1p52 ? number + 0.5 : number);
        return true;
}
