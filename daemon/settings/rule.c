#include "daemon/settings/rule.h"

#include "common/base/time-parse.h"

static bool parse_subject(const char *word, const char *end, TriggerRule *rule) {
        static const struct {
                const char *name, *pressure_of;
        } metrics[] = {
                { "cpu" }, { "cpu-pressure", "cpu" }, { "memory-pressure", "memory" }, { "io-pressure", "io" }
        };
        const char *colon = memrchr(word, ':', (size_t) (end - word)), *metric = colon ? colon + 1 : word;
        size_t unit_length = colon ? (size_t) (colon - word) : 0;

        if (colon && (unit_length == 0 || unit_length >= sizeof rule->unit || strchr("#;\"'", word[0]) ||
                      memchr(word, '/', unit_length)))
                return false;
        memcpy(rule->unit, word, unit_length);
        FOREACH_ARRAY(known, metrics, ELEMENTSOF(metrics))
                if (startswith(metric, known->name) == end) {
                        rule->metric = known->name;
                        rule->pressure_of = known->pressure_of;
                }
        return rule->metric;
}

bool trigger_rule_parse(const char *word, TriggerRule *ret) {
        TriggerRule rule = { 0 };
        const char *sign = strchr(word, '>');
        char *rest;
        if (!sign || !parse_subject(word, sign, &rule))
                return false;

        rule.percent = strtod(sign + 1, &rest);
        /* Only a unit's CPU time, which is of one CPU, can pass 100%. */
        if (rest == sign + 1 || rest != sign + 1 + strspn(sign + 1, "0123456789.") ||
            !startswith(rest, "%/") || (rule.percent >= 100 && (rule.pressure_of || !rule.unit[0])) ||
            parse_span(rest + 2, &rule.duration_ns) < 0)
                return false;
        *ret = rule;
        return true;
}
