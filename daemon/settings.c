#include "daemon/settings.h"

#include <inttypes.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/base/time-format.h"
#include "common/base/time-parse.h"

/* Off the round number, so that samples don't fall in step with timers. */
#define DEFAULT_FREQUENCY 99
#define MAX_FREQUENCY 20000
#define DEFAULT_CHUNK_NS (60 * NS_PER_SEC)
#define MIN_CHUNK_NS (100 * NS_PER_MS)
#define MAX_CHUNK_NS (86400 * NS_PER_SEC)
#define MAX_LIST_ITEMS 4096
#define LIST_SEPARATORS " \t,"

typedef struct Setting {
        const char *name;
        const char *expected;
        int (*parse)(Settings *settings, const char *value); /* for a list, one item */
        void (*format)(const Settings *settings, Buffer *out);
        void (*clear)(Settings *settings); /* only a list has this */
} Setting;

static const char *const backend_names[] = {
        [BACKEND_AUTO] = "auto", [BACKEND_BPF] = "bpf", [BACKEND_PERF] = "perf"
};

static int find_word(const char *word, const char *const *words, size_t count) {
        for (size_t i = 0; i < count; i++)
                if (strcasecmp(word, words[i]) == 0)
                        return (int) i;
        return -EINVAL;
}

static int parse_boolean(const char *value, bool *ret) {
        static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };
        int index = find_word(value, words, ELEMENTSOF(words));
        if (index >= 0)
                *ret = index % 2;
        return index;
}

static int parse_autostart(Settings *settings, const char *value) {
        return parse_boolean(value, &settings->autostart);
}

static void format_autostart(const Settings *settings, Buffer *out) {
        buffer_append_text(out, settings->autostart ? "yes" : "no");
}

static int parse_frequency(Settings *settings, const char *value) {
        uint64_t frequency;
        int r = parse_unsigned(value, 1, MAX_FREQUENCY, &frequency);
        if (r >= 0)
                settings->frequency = (unsigned) frequency;
        return r;
}

static void format_frequency(const Settings *settings, Buffer *out) {
        buffer_printf(out, "%u", settings->frequency);
}

static int parse_backend(Settings *settings, const char *value) {
        int index = find_word(value, backend_names, ELEMENTSOF(backend_names));
        if (index >= 0)
                settings->backend = (Backend) index;
        return index;
}

static void format_backend(const Settings *settings, Buffer *out) {
        buffer_append_text(out, backend_names[settings->backend]);
}

static int parse_chunk_span(Settings *settings, const char *value) {
        int64_t span_ns;
        if (parse_span(value, &span_ns) < 0 || span_ns < MIN_CHUNK_NS || span_ns > MAX_CHUNK_NS)
                return -EINVAL;
        settings->chunk_ns = span_ns;
        return 0;
}

static void format_chunk_span(const Settings *settings, Buffer *out) {
        buffer_append_text(out, format_span(settings->chunk_ns).text);
}

static int parse_pid(Settings *settings, const char *value) {
        uint64_t pid;
        if (parse_unsigned(value, 1, MAX_PID, &pid) < 0 || settings->pids.count >= MAX_LIST_ITEMS)
                return -EINVAL;
        return pid_list_contains(&settings->pids, (uint32_t) pid)
                       ? 0
                       : ARRAY_APPEND(&settings->pids, (uint32_t) pid);
}

static void format_pids(const Settings *settings, Buffer *out) {
        ARRAY_FOREACH(pid, &settings->pids)
                buffer_printf(out, "%s%u", pid == settings->pids.items ? "" : " ", *pid);
}

static void clear_pids(Settings *settings) {
        settings->pids.count = 0;
}

static const Setting table[SETTING_COUNT] = {
        [SETTING_AUTOSTART] = { "Autostart", "yes or no", parse_autostart, format_autostart },
        [SETTING_FREQUENCY] = { "Frequency", "samples a second, from 1 to 20000", parse_frequency,
                                format_frequency },
        [SETTING_BACKEND] = { "Backend", "auto, bpf or perf", parse_backend, format_backend },
        [SETTING_CHUNK_SEC] = { "ChunkSec", "a span from 100ms to 1d, such as 60 or 5min", parse_chunk_span,
                                format_chunk_span },
        [SETTING_PIDS] = { "Pids", "up to 4096 process ids", parse_pid, format_pids, clear_pids },
};

void settings_init(Settings *settings) {
        *settings =
                (Settings){ .autostart = true, .frequency = DEFAULT_FREQUENCY, .chunk_ns = DEFAULT_CHUNK_NS };
}

void settings_deinit(Settings *settings) {
        pid_list_deinit(&settings->pids);
}

int settings_copy(const Settings *settings, Settings *ret) {
        _cleanup_(settings_deinit) Settings copy = *settings;

        copy.pids = (PidList){ 0 };
        if (pid_list_extend(&copy.pids, &settings->pids) < 0)
                return -ENOMEM;
        *ret = TAKE_STRUCT(copy);
        return 0;
}

static int parse_list(Settings *settings, const Setting *setting, const char *value) {
        _cleanup_free_ char *items = strdup(value);
        if (!items)
                return -ENOMEM;

        int r = -EINVAL; /* separators alone must not pass for "everything" */
        char *rest = items;
        for (const char *item; (item = strtok_r(rest, LIST_SEPARATORS, &rest));)
                if ((r = setting->parse(settings, item)) < 0)
                        return r;
        return value[0] ? r : 0;
}

int settings_set(Settings *settings, SettingKey key, const char *value, SettingSource source, Error *error) {
        const Setting *setting = &table[key];

        if (setting->clear && (!value[0] || settings->sources[key] != source))
                setting->clear(settings);
        int r = setting->clear ? parse_list(settings, setting, value) : setting->parse(settings, value);
        if (r == -ENOMEM)
                return r;
        if (r < 0)
                return error_set(error, -EINVAL, "%s cannot be \"%.200s\": give %s.", setting->name, value,
                                 setting->expected);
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

        const char *name = text_trim(copy);
        _cleanup_(buffer_deinit) Buffer known = { 0 };
        for (SettingKey key = 0; key < SETTING_COUNT; key++) {
                /* A list also goes by the singular, like its flag. */
                size_t length = strlen(name);
                if (strncasecmp(name, table[key].name, length) == 0 &&
                    length + (table[key].clear != NULL) >= strlen(table[key].name))
                        return settings_set(settings, key, text_trim(equals + 1), source, error);
                buffer_printf(&known, "%s%s", key > 0 ? ", " : "", table[key].name);
        }
        return buffer_text(&known) ? error_set(error, -ENOENT, "there is no key \"%.200s\". The keys are %s.",
                                               name, (const char *) known.data)
                                   : -ENOMEM;
}

void settings_format(const Settings *settings, SettingKey key, Buffer *out) {
        table[key].format(settings, out);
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
