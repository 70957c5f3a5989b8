#include "daemon/settings/settings.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <strings.h>
#include <syslog.h>

#include "common/base/choices.h"
#include "common/base/text.h"
#include "common/base/time-format.h"
#include "common/base/time-parse.h"
#include "daemon/base/memory-budget.h"
#include "daemon/base/procfs.h"
#include "daemon/settings/dotnet-providers.h"
#include "daemon/settings/rule.h"

/* Off the round number, so that samples don't fall in step with timers. */
#define DEFAULT_FREQUENCY 99
#define MAX_FREQUENCY 20000
#define DEFAULT_CHUNK_NS (60 * NS_PER_SEC)
#define MIN_CHUNK_NS (100 * NS_PER_MS)
#define MAX_CHUNK_NS (86400 * NS_PER_SEC)
/* Samples are stored once a second; and mapped files count on none waiting for ten. */
#define MIN_DELAY_NS (2 * NS_PER_SEC)
#define MAX_DELAY_NS (8 * NS_PER_SEC)
#define MAX_LIST_ITEMS 4096
#define DEFAULT_MAX_CPU_PERCENT 1
#define DEFAULT_MAX_PROBE_PERCENT 20
#define MIN_PERCENT 0.001
#define MIN_USE_BYTES (64 * KIB)
#define MAX_RETENTION_NS (36500 * NS_PER_DAY)

typedef struct Setting Setting;

/* How a kind of value is read and shown. `value` is the member of the settings. */
typedef struct ValueKind {
        int (*parse)(const Setting *setting, const char *text, void *value);
        void (*format)(const void *value, Buffer *out);
        void (*clear)(void *value); /* only for a list, whose `parse` adds one item */
} ValueKind;

struct Setting {
        const char *name;
        const char *expected;
        const ValueKind *kind;
        size_t member;
        uint64_t min, max;               /* of a number, a span or a size */
        bool (*takes)(const char *word); /* of a list of words */
        const char *const *choices;      /* for a value that is mistyped */
        size_t choice_count;
        bool is_live; /* a change needs no new recording */
};

static const char *const backend_names[] = {
        [BACKEND_AUTO] = "auto", [BACKEND_BPF] = "bpf", [BACKEND_PERF] = "perf"
};

/* From LOG_ERR on. */
static const char *const log_level_names[] = { "err", "warning", "notice", "info", "debug" };

static const char *const dotnet_set_names[] = { "gc", "jit", "exceptions", "contention", "threadpool" };

static int find_word(const char *word, const char *const *words, size_t count) {
        for (size_t i = 0; i < count; i++)
                if (strcasecmp(word, words[i]) == 0)
                        return (int) i;
        return -EINVAL;
}

static int parse_boolean(const Setting *setting, const char *text, void *value) {
        static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };
        int index = find_word(text, words, ELEMENTSOF(words));
        if (index >= 0)
                *(bool *) value = index % 2;
        return index;
}

static void format_boolean(const void *value, Buffer *out) {
        buffer_append_text(out, *(const bool *) value ? "yes" : "no");
}

static int parse_number(const Setting *setting, const char *text, void *value) {
        uint64_t number;
        int r = parse_unsigned(text, setting->min, setting->max, &number);
        if (r >= 0)
                *(unsigned *) value = (unsigned) number;
        return r;
}

static void format_number(const void *value, Buffer *out) {
        buffer_printf(out, "%u", *(const unsigned *) value);
}

static int parse_backend(const Setting *setting, const char *text, void *value) {
        int index = find_word(text, backend_names, ELEMENTSOF(backend_names));
        if (index >= 0)
                *(Backend *) value = (Backend) index;
        return index;
}

static void format_backend(const void *value, Buffer *out) {
        buffer_append_text(out, backend_names[*(const Backend *) value]);
}

static int parse_log_level(const Setting *setting, const char *text, void *value) {
        int index = find_word(text, log_level_names, ELEMENTSOF(log_level_names));
        if (index >= 0)
                *(int *) value = LOG_ERR + index;
        return index;
}

static void format_log_level(const void *value, Buffer *out) {
        buffer_append_text(out, log_level_names[*(const int *) value - LOG_ERR]);
}

static int parse_span_value(const Setting *setting, const char *text, void *value) {
        int64_t span_ns;
        if (parse_span(text, &span_ns) < 0 || (uint64_t) span_ns < setting->min ||
            (uint64_t) span_ns > setting->max)
                return -EINVAL;
        *(int64_t *) value = span_ns;
        return 0;
}

static void format_span_value(const void *value, Buffer *out) {
        buffer_append_text(out, format_span(*(const int64_t *) value).text);
}

static int parse_size_value(const Setting *setting, const char *text, void *value) {
        uint64_t bytes = SIZE_AUTO;
        if (strcasecmp(text, "auto") != 0 &&
            (parse_size(text, &bytes) < 0 || bytes < setting->min || bytes > INT64_MAX))
                return -EINVAL;
        *(uint64_t *) value = bytes;
        return 0;
}

/* Exactly, so that it can be read back. */
static void format_size_value(const void *value, Buffer *out) {
        static const char *const suffixes[] = { "", "K", "M", "G", "T" };
        uint64_t count = *(const uint64_t *) value;
        size_t power = 0;

        if (count == SIZE_AUTO) {
                buffer_append_text(out, "auto");
                return;
        }
        for (; count > 0 && count % KIB == 0 && power + 1 < ELEMENTSOF(suffixes); power++)
                count /= KIB;
        buffer_printf(out, "%" PRIu64 "%s", count, suffixes[power]);
}

/* With its sign, since a bare 1 could mean one CPU. */
static int parse_percent(const Setting *setting, const char *text, void *value) {
        char *rest;
        double percent = strtod(text, &rest);
        if (rest != text + strspn(text, "0123456789.") || !streq(rest + strspn(rest, " "), "%") ||
            percent < MIN_PERCENT || percent > 100)
                return -EINVAL;
        *(double *) value = percent;
        return 0;
}

static void format_percent(const void *value, Buffer *out) {
        buffer_printf(out, "%g%%", *(const double *) value);
}

static int add_pid(const Setting *setting, const char *text, void *value) {
        PidList *pids = value;
        uint64_t pid;
        if (parse_unsigned(text, 1, MAX_PID, &pid) < 0 || pids->count >= MAX_LIST_ITEMS)
                return -EINVAL;
        return pid_list_contains(pids, (uint32_t) pid) ? 0 : ARRAY_APPEND(pids, (uint32_t) pid);
}

static void format_pids(const void *value, Buffer *out) {
        const PidList *pids = value;
        ARRAY_FOREACH(pid, pids)
                buffer_printf(out, "%s%u", pid == pids->items ? "" : " ", *pid);
}

static void clear_pids(void *value) {
        ((PidList *) value)->count = 0;
}

/* A comment, quotes or a pasted no-break space would otherwise become part of a name that nothing has. */
static bool is_plain_path(const char *word) {
        return !strchr("#;\"'", word[0]) && !strstr(word, "\xc2\xa0");
}

static bool is_plain_name(const char *word) {
        for (const char *letter = word; *letter; letter++)
                if (*letter == '/' || !isgraph((unsigned char) *letter))
                        return false;
        return is_plain_path(word);
}

static int add_word(const Setting *setting, const char *text, void *value) {
        TextList *words = value;
        if (words->count >= MAX_LIST_ITEMS || strlen(text) >= PATH_MAX || !setting->takes(text))
                return -EINVAL;
        return text_list_add(words, text);
}

static void format_words(const void *value, Buffer *out) {
        const TextList *words = value;
        ARRAY_FOREACH(word, words)
                buffer_printf(out, "%s%s", word == words->items ? "" : " ", *word);
}

static void clear_words(void *value) {
        text_list_clear(value);
}

static const ValueKind a_boolean = { .parse = parse_boolean, .format = format_boolean };
static const ValueKind a_number = { .parse = parse_number, .format = format_number };
static const ValueKind a_backend = { .parse = parse_backend, .format = format_backend };
static const ValueKind a_log_level = { .parse = parse_log_level, .format = format_log_level };
static const ValueKind a_span = { .parse = parse_span_value, .format = format_span_value };
static const ValueKind a_size = { .parse = parse_size_value, .format = format_size_value };
static const ValueKind a_percent = { .parse = parse_percent, .format = format_percent };
static const ValueKind some_pids = { .parse = add_pid, .format = format_pids, .clear = clear_pids };
static const ValueKind some_words = { .parse = add_word, .format = format_words, .clear = clear_words };

#define AT(member) offsetof(Settings, member)
#define CHOICES(names) .choices = (names), .choice_count = ELEMENTSOF(names)

// clang-format off
static const Setting table[SETTING_COUNT] = {
        [SETTING_AUTOSTART] = { "Autostart", "yes or no", &a_boolean, AT(autostart), .is_live = true },
        [SETTING_FREQUENCY] = { "Frequency", "samples a second, from 1 to 20000",
                                &a_number, AT(frequency), 1, MAX_FREQUENCY },
        [SETTING_BACKEND] = { "Backend", "auto, bpf or perf", &a_backend, AT(backend), CHOICES(backend_names) },
        [SETTING_CHUNK_SEC] = { "ChunkSec", "a span from 100ms to 1d, such as 60 or 5min",
                                &a_span, AT(chunk_ns), MIN_CHUNK_NS, MAX_CHUNK_NS },
        [SETTING_ATTACH_DOTNET] = { "AttachDotnet", "yes or no", &a_boolean, AT(attach_dotnet) },
        [SETTING_OFF_CPU] = { "OffCpu", "yes or no", &a_boolean, AT(extras.off_cpu) },
        [SETTING_RECORD_MEMORY] = { "RecordMemory", "yes or no", &a_boolean, AT(extras.memory) },
        [SETTING_MAX_CPU] = { "MaxCPU", "a share of all CPUs from 0.001% to 100%, such as 1%",
                              &a_percent, AT(max_cpu_percent), .is_live = true },
        [SETTING_MAX_PROBE_SHARE] = { "MaxProbeShare", "a share of a process's time from 0.001% to 100%, such as 20%",
                                      &a_percent, AT(extras.max_probe_percent), .is_live = true },
        [SETTING_MAX_USE] = { "MaxUse", "auto, or a size of 64K or more, such as 2G",
                              &a_size, AT(retention.max_use_bytes), MIN_USE_BYTES, .is_live = true },
        [SETTING_KEEP_FREE] = { "KeepFree", "auto, or a size such as 500M",
                                &a_size, AT(retention.keep_free_bytes), .is_live = true },
        [SETTING_MAX_RETENTION_SEC] = { "MaxRetentionSec", "a span such as 12h or 7d, or 0 for no limit",
                                        &a_span, AT(retention.max_age_ns), 0, MAX_RETENTION_NS, .is_live = true },
        [SETTING_MAX_EVENT_USE] = { "MaxEventUse", "auto, or a size of 64K or more, such as 512M",
                                    &a_size, AT(max_event_use_bytes), MIN_USE_BYTES, .is_live = true },
        [SETTING_MAX_MEMORY] = { "MaxMemory", "auto, or a size of 32M or more, such as 512M",
                                 &a_size, AT(max_memory_bytes), MIN_MAX_MEMORY_BYTES },
        [SETTING_MAX_DELAY_SEC] = { "MaxDelaySec", "a span from 2s to 8s",
                                    &a_span, AT(max_delay_ns), MIN_DELAY_NS, MAX_DELAY_NS },
        [SETTING_MAX_PIN_USE] = { "MaxPinUse", "auto, or a size such as 1G",
                                  &a_size, AT(retention.max_pin_use_bytes), .is_live = true },
        [SETTING_TRIGGERS] = { "Triggers", "rules with no spaces in them, such as cpu>90%/10s or shop:io-pressure>20%/1min",
                               &some_words, AT(triggers.rules), .takes = trigger_rule_is_valid, .is_live = true },
        [SETTING_TRIGGER_FREQUENCY] = { "TriggerFrequency", "samples a second, up to 20000, or 0 for no boost",
                                        &a_number, AT(triggers.frequency), 0, MAX_FREQUENCY, .is_live = true },
        [SETTING_TRIGGER_BEFORE_SEC] = { "TriggerBeforeSec", "a span of up to 1d, such as 5min",
                                         &a_span, AT(triggers.before_ns), 0, NS_PER_DAY, .is_live = true },
        [SETTING_TRIGGER_AFTER_SEC] = { "TriggerAfterSec", "a span of up to 1d, such as 2min",
                                        &a_span, AT(triggers.after_ns), 0, NS_PER_DAY, .is_live = true },
        [SETTING_TRIGGER_COOLDOWN_SEC] = { "TriggerCooldownSec", "a span of 1s or more, such as 15min",
                                           &a_span, AT(triggers.cool_down_ns), NS_PER_SEC, MAX_RETENTION_NS, .is_live = true },
        [SETTING_USER_EVENTS] = { "UserEvents", "up to 4096 names of events, or globs such as myapp_*",
                                  &some_words, AT(extras.user_events), .takes = is_plain_name },
        [SETTING_DOTNET] = { "Dotnet", "gc, jit, exceptions, contention, or Provider:keywords:level, as in My-App:0xff:4",
                             &some_words, AT(extras.dotnet), .takes = dotnet_is_event_choice, CHOICES(dotnet_set_names) },
        [SETTING_LOG_LEVEL] = { "LogLevel", "err, warning, notice, info or debug",
                                &a_log_level, AT(log_level), CHOICES(log_level_names), .is_live = true },
        [SETTING_LOG_PIDS] = { "LogPids", "up to 4096 process ids", &some_pids, AT(log_pids), .is_live = true },
        [SETTING_PIDS] = { "Pids", "up to 4096 process ids", &some_pids, AT(scope.pids) },
        [SETTING_UNITS] = { "Units", "up to 4096 systemd units, such as nginx.service",
                            &some_words, AT(scope.cgroups[CGROUP_BY_UNIT]), .takes = is_plain_name },
        [SETTING_CGROUPS] = { "Cgroups", "up to 4096 paths, such as /system.slice",
                              &some_words, AT(scope.cgroups[CGROUP_BY_PATH]), .takes = is_plain_path },
        [SETTING_CONTAINERS] = { "Containers", "up to 4096 container ids, or their first digits",
                                 &some_words, AT(scope.cgroups[CGROUP_BY_CONTAINER]), .takes = is_plain_name },
};
// clang-format on

static void *value_of(Settings *settings, SettingKey key) {
        return (char *) settings + table[key].member;
}

static bool is_list(SettingKey key) {
        return table[key].kind->clear;
}

static const TriggerSettings default_triggers = {
        .frequency = 499,
        .before_ns = 300 * NS_PER_SEC,
        .after_ns = 120 * NS_PER_SEC,
        .cool_down_ns = 900 * NS_PER_SEC,
};

void settings_init(Settings *settings) {
        *settings = (Settings){ .autostart = true,
                                .frequency = DEFAULT_FREQUENCY,
                                .chunk_ns = DEFAULT_CHUNK_NS,
                                .attach_dotnet = true,
                                .extras.memory = true,
                                .max_cpu_percent = DEFAULT_MAX_CPU_PERCENT,
                                .extras.max_probe_percent = DEFAULT_MAX_PROBE_PERCENT,
                                .retention = { .max_use_bytes = SIZE_AUTO,
                                               .keep_free_bytes = SIZE_AUTO,
                                               .max_pin_use_bytes = SIZE_AUTO },
                                .triggers = default_triggers,
                                .max_event_use_bytes = SIZE_AUTO,
                                .max_memory_bytes = SIZE_AUTO,
                                .max_delay_ns = MIN_DELAY_NS,
                                .log_level = LOG_INFO };
}

void settings_deinit(Settings *settings) {
        scope_deinit(&settings->scope);
        pid_list_deinit(&settings->log_pids);
        text_list_clear(&settings->extras.user_events);
        text_list_clear(&settings->extras.dotnet);
        text_list_clear(&settings->triggers.rules);
}

int settings_copy(const Settings *settings, Settings *ret) {
        _cleanup_(settings_deinit) Settings copy = *settings;

        copy.scope = (Scope){ 0 };
        copy.log_pids = (PidList){ 0 };
        copy.extras.user_events = copy.extras.dotnet = copy.triggers.rules = (TextList){ 0 };
        if (scope_copy(&settings->scope, &copy.scope) < 0 ||
            pid_list_extend(&copy.log_pids, &settings->log_pids) < 0 ||
            text_list_extend(&copy.extras.user_events, &settings->extras.user_events) < 0 ||
            text_list_extend(&copy.triggers.rules, &settings->triggers.rules) < 0 ||
            text_list_extend(&copy.extras.dotnet, &settings->extras.dotnet) < 0)
                return -ENOMEM;
        *ret = TAKE_STRUCT(copy);
        return 0;
}

void settings_replace(Settings *settings, Settings *next) {
        settings_deinit(settings);
        *settings = TAKE_STRUCT(*next);
}

void settings_clear_list(Settings *settings, SettingKey key, SettingSource source) {
        assert(is_list(key));

        table[key].kind->clear(value_of(settings, key));
        settings->sources[key] = source;
}

void settings_clear_scope(Settings *settings, SettingSource source) {
        for (SettingKey key = SETTING_PIDS; key < SETTING_COUNT; key++)
                settings_clear_list(settings, key, source);
}

static int parse_value(Settings *settings, SettingKey key, const char *text) {
        return table[key].kind->parse(&table[key], text, value_of(settings, key));
}

static int parse_list(Settings *settings, SettingKey key, const char *value) {
        _cleanup_free_ char *items = strdup(value);
        if (!items)
                return -ENOMEM;

        int r = -EINVAL; /* separators alone must not pass for "everything" */
        char *rest = items;
        for (const char *item; (item = strtok_r(rest, SETTING_LIST_SEPARATORS, &rest));) {
                r = parse_value(settings, key, item);
                if (r < 0)
                        return r;
        }
        return value[0] ? r : 0;
}

int settings_set(Settings *settings, SettingKey key, const char *value, SettingSource source, Error *error) {
        const Setting *setting = &table[key];

        if (is_list(key) && (!value[0] || settings->sources[key] != source))
                settings_clear_list(settings, key, source);
        int r = (is_list(key) ? parse_list : parse_value)(settings, key, value);
        if (r == -ENOMEM)
                return r;
        if (r < 0) {
                error_format(error, "%s cannot be \"%.200s\": give %s%s.", setting->name, value,
                             setting->expected, source == SOURCE_START ? "" : ", with no quotes or comment");
                choices_suggest(value, setting->choices, setting->choice_count, error);
                return -EINVAL;
        }
        settings->sources[key] = source;
        return 0;
}

int settings_assign(Settings *settings, const char *assignment, SettingSource source, Error *error) {
        _cleanup_free_ char *copy = strdup(assignment);
        if (!copy)
                return -ENOMEM;

        char *equals = strchr(copy, '=');
        if (!equals)
                return error_set(error, -EINVAL, "\"%.200s\" has no \"=\": write Key=Value.", assignment);
        *equals = 0;

        const char *name = text_trim(copy), *names[SETTING_COUNT];
        _cleanup_(buffer_deinit) Buffer known = { 0 };
        for (SettingKey key = 0; key < SETTING_COUNT; key++) {
                /* A list also goes by the singular, like its flag. */
                size_t length = strlen(name);
                if (strncasecmp(name, table[key].name, length) == 0 &&
                    length + (is_list(key) && endswith(table[key].name, "s")) >= strlen(table[key].name))
                        return settings_set(settings, key, text_trim(equals + 1), source, error);
                buffer_printf(&known, "%s%s", key > 0 ? ", " : "", table[key].name);
                names[key] = table[key].name;
        }
        error_format(error, "there is no key \"%.200s\".", name);
        choices_suggest(name, names, SETTING_COUNT, error);
        return buffer_text(&known) ? error_set(error, -ENOENT, "%s The keys are %s.", error->message,
                                               (const char *) known.data)
                                   : -ENOMEM;
}

void settings_format(const Settings *settings, SettingKey key, Buffer *out) {
        table[key].kind->format((const char *) settings + table[key].member, out);
}

int settings_take(Settings *settings, const Settings *from, SettingSource source) {
        _cleanup_(buffer_deinit) Buffer value = { 0 };

        for (SettingKey key = 0; key < SETTING_COUNT; key++) {
                if (from->sources[key] != source)
                        continue;
                buffer_clear(&value);
                settings_format(from, key, &value);
                if (!buffer_text(&value) ||
                    settings_set(settings, key, (const char *) value.data, source, &(Error){ 0 }) < 0)
                        return -ENOMEM;
        }
        return 0;
}

bool settings_record_alike(const Settings *a, const Settings *b) {
        _cleanup_(buffer_deinit) Buffer of_a = { 0 }, of_b = { 0 };

        for (SettingKey key = 0; key < SETTING_COUNT; key++)
                if (!table[key].is_live) {
                        settings_format(a, key, &of_a);
                        settings_format(b, key, &of_b);
                        buffer_append_u8(&of_a, '\n');
                        buffer_append_u8(&of_b, '\n');
                }
        return buffer_text(&of_a) && buffer_text(&of_b) &&
               streq((const char *) of_a.data, (const char *) of_b.data);
}

const char *setting_name(SettingKey key) {
        return table[key].name;
}

const char *setting_source_name(SettingSource source) {
        static const char *const names[] = { [SOURCE_DEFAULT] = "default",
                                             [SOURCE_CONFIG] = "config",
                                             [SOURCE_OPTION] = "option",
                                             [SOURCE_START] = "start" };
        return names[source];
}
