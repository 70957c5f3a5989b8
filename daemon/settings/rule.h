/* One word of Triggers=, such as cpu>90%/10s or shop.service:io-pressure>20%/30s. Plain data. */
#pragma once

#include <limits.h>

#include "common/base/macro.h"

typedef struct TriggerRule {
        char unit[NAME_MAX + 1]; /* empty for the host */
        const char *metric;
        const char *pressure_of; /* "cpu", "memory" or "io"; NULL for CPU time */
        double percent;
        int64_t duration_ns;
} TriggerRule;

bool trigger_rule_parse(const char *word, TriggerRule *ret);

static inline bool trigger_rule_is_valid(const char *word) {
        return trigger_rule_parse(word, &(TriggerRule){ 0 });
}
