#include "daemon/settings.h"

#include <ctype.h>
#include <limits.h>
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

typedef struct Setting {
        const char *name;
        const char *expected;
        /* NULL for the scope's lists. */
        int (*parse)(Settings *settings, const char *value);
        void (*format)(const Settings *settings, Buffer *out);
        CgroupPatternKind pattern_kind;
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

static int parse_attach_dotnet(Settings *settings, const char *value) {
        return parse_boolean(value, &settings->attach_dotnet);
}

static void format_attach_dotnet(const Settings *settings, Buffer *out) {
        buffer_append_text(out, settings->attach_dotnet ? "yes" : "no");
}

static int add_pid(PidList *pids, const char *value) {
        uint64_t pid;
        if (parse_unsigned(value, 1, MAX_PID, &pid) < 0 || pids->count >= MAX_LIST_ITEMS)
                return -EINVAL;
        return pid_list_contains(pids, (uint32_t) pid) ? 0 : ARRAY_APPEND(pids, (uint32_t) pid);
}

/* A comment, quotes or a pasted no-break space would otherwise become part of a name that nothing has. */
static bool is_plain_word(const char *word, CgroupPatternKind kind) {
        if (strchr("#;\"'", word[0]) || strstr(word, "\xc2\xa0"))
                return false;
        for (const char *letter = word; *letter && kind != CGROUP_BY_PATH; letter++)
                if (*letter == '/' || !isgraph((unsigned char) *letter))
                        return false;
        return true;
}

static int add_pattern(TextList *patterns, CgroupPatternKind kind, const char *value) {
        if (patterns->count >= MAX_LIST_ITEMS || strlen(value) >= PATH_MAX || !is_plain_word(value, kind))
                return -EINVAL;
        return text_list_add(patterns, value);
}

static const Setting table[SETTING_COUNT] = {
        [SETTING_AUTOSTART] = { "Autostart", "yes or no", parse_autostart, format_autostart },
        [SETTING_FREQUENCY] = { "Frequency", "samples a second, from 1 to 20000", parse_frequency,
                                format_frequency },
        [SETTING_BACKEND] = { "Backend", "auto, bpf or perf", parse_backend, format_backend },
        [SETTING_CHUNK_SEC] = { "ChunkSec", "a span from 100ms to 1d, such as 60 or 5min", parse_chunk_span,
                                format_chunk_span },
        [SETTING_ATTACH_DOTNET] = { "AttachDotnet", "yes or no", parse_attach_dotnet, format_attach_dotnet },
        [SETTING_PIDS] = { "Pids", "up to 4096 process ids" },
        [SETTING_UNITS] = { "Units", "up to 4096 systemd units, such as nginx.service",
                            .pattern_kind = CGROUP_BY_UNIT },
        [SETTING_CGROUPS] = { "Cgroups", "up to 4096 paths, such as /system.slice",
                              .pattern_kind = CGROUP_BY_PATH },
        [SETTING_CONTAINERS] = { "Containers", "up to 4096 container ids, or their first digits",
                                 .pattern_kind = CGROUP_BY_CONTAINER },
};

void settings_init(Settings *settings) {
        *settings = (Settings){ .autostart = true,
                                .frequency = DEFAULT_FREQUENCY,
                                .chunk_ns = DEFAULT_CHUNK_NS,
                                .attach_dotnet = true };
}

void settings_deinit(Settings *settings) {
        scope_deinit(&settings->scope);
}

int settings_copy(const Settings *settings, Settings *ret) {
        Settings copy = *settings;
        if (scope_copy(&settings->scope, &copy.scope) < 0)
                return -ENOMEM;
        *ret = copy;
        return 0;
}

static void clear_list(Settings *settings, SettingKey key) {
        if (key == SETTING_PIDS)
                settings->scope.pids.count = 0;
        else
                text_list_clear(&settings->scope.cgroups[table[key].pattern_kind]);
}

void settings_clear_scope(Settings *settings, SettingSource source) {
        for (SettingKey key = SETTING_PIDS; key < SETTING_COUNT; key++) {
                clear_list(settings, key);
                settings->sources[key] = source;
        }
}

static int add_item(Settings *settings, SettingKey key, const char *item) {
        CgroupPatternKind kind = table[key].pattern_kind;
        return key == SETTING_PIDS ? add_pid(&settings->scope.pids, item)
                                   : add_pattern(&settings->scope.cgroups[kind], kind, item);
}

static int parse_list(Settings *settings, SettingKey key, const char *value) {
        _cleanup_free_ char *items = strdup(value);
        if (!items)
                return -ENOMEM;

        int r = -EINVAL; /* separators alone must not pass for "everything" */
        char *rest = items;
        for (const char *item; (item = strtok_r(rest, SETTING_LIST_SEPARATORS, &rest));)
                if ((r = add_item(settings, key, item)) < 0)
                        return r;
        return value[0] ? r : 0;
}

int settings_set(Settings *settings, SettingKey key, const char *value, SettingSource source, Error *error) {
        const Setting *setting = &table[key];

        if (!setting->parse && (!value[0] || settings->sources[key] != source))
                clear_list(settings, key);
        int r = setting->parse ? setting->parse(settings, value) : parse_list(settings, key, value);
        if (r == -ENOMEM)
                return r;
        if (r < 0)
                return error_set(error, -EINVAL,
                                 "%s cannot be \"%.200s\": give %s, with no quotes or comment.",
                                 setting->name, value, setting->expected);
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
                    length + !table[key].parse >= strlen(table[key].name))
                        return settings_set(settings, key, text_trim(equals + 1), source, error);
                buffer_printf(&known, "%s%s", key > 0 ? ", " : "", table[key].name);
        }
        return buffer_text(&known) ? error_set(error, -ENOENT, "there is no key \"%.200s\". The keys are %s.",
                                               name, (const char *) known.data)
                                   : -ENOMEM;
}

void settings_format(const Settings *settings, SettingKey key, Buffer *out) {
        const TextList *patterns = &settings->scope.cgroups[table[key].pattern_kind];

        if (table[key].format)
                table[key].format(settings, out);
        else if (key == SETTING_PIDS)
                ARRAY_FOREACH(pid, &settings->scope.pids)
                        buffer_printf(out, "%s%u", pid == settings->scope.pids.items ? "" : " ", *pid);
        else
                ARRAY_FOREACH(pattern, patterns)
                        buffer_printf(out, "%s%s", pattern == patterns->items ? "" : " ", *pattern);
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
