/* The daemon's settings, and where each came from. A value is always set from its text, so the config file,
 * `-o` and the Start method share one set of checks. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "daemon/settings/retention.h"
#include "daemon/settings/sources.h"

#define DEFAULT_CONFIG_PATH "/etc/nettraced/nettraced.conf"
#define SETTING_LIST_SEPARATORS " \t\r\n,"

typedef enum SettingKey {
        SETTING_AUTOSTART,
        SETTING_FREQUENCY,
        SETTING_BACKEND,
        SETTING_CHUNK_SEC,
        SETTING_ATTACH_DOTNET,
        SETTING_OFF_CPU,
        SETTING_RECORD_MEMORY,
        SETTING_MAX_CPU,
        SETTING_MAX_PROBE_SHARE,
        SETTING_MAX_USE,
        SETTING_KEEP_FREE,
        SETTING_MAX_RETENTION_SEC,
        SETTING_MAX_PIN_USE,
        SETTING_MAX_EVENT_USE,
        SETTING_TRIGGERS,
        SETTING_TRIGGER_FREQUENCY,
        SETTING_TRIGGER_BEFORE_SEC,
        SETTING_TRIGGER_AFTER_SEC,
        SETTING_TRIGGER_COOLDOWN_SEC,
        SETTING_MAX_MEMORY,
        SETTING_MAX_DELAY_SEC,
        SETTING_USER_EVENTS,
        SETTING_DOTNET,
        SETTING_LOG_LEVEL,
        SETTING_LOG_PIDS,
        /* The rest are the scope. */
        SETTING_PIDS,
        SETTING_UNITS,
        SETTING_CGROUPS,
        SETTING_CONTAINERS,
        SETTING_COUNT,
} SettingKey;

typedef enum SettingSource {
        SOURCE_DEFAULT,
        SOURCE_CONFIG,
        SOURCE_OPTION,
        SOURCE_START,
} SettingSource;

typedef struct TriggerSettings {
        TextList rules;
        unsigned frequency;
        int64_t before_ns, after_ns, cool_down_ns;
} TriggerSettings;

typedef struct Settings {
        bool autostart;
        unsigned frequency;
        Backend backend;
        int64_t chunk_ns;
        bool attach_dotnet;
        double max_cpu_percent; /* of all CPUs together */
        Retention retention;
        uint64_t max_event_use_bytes; /* or SIZE_AUTO */
        uint64_t max_memory_bytes;    /* or SIZE_AUTO */
        int64_t max_delay_ns;
        TriggerSettings triggers;
        Extras extras;
        int log_level;    /* a priority of syslog's */
        PidList log_pids; /* what the debug level tells of; empty for all */
        Scope scope;
        SettingSource sources[SETTING_COUNT];
        bool had_unknown_key; /* in a file that they were read from */
} Settings;

void settings_init(Settings *settings);
void settings_deinit(Settings *settings);
int settings_copy(const Settings *settings, Settings *ret);
/* Takes what `next` holds. */
void settings_replace(Settings *settings, Settings *next);

/* A list grows with each value from one source; an empty value, or one from another source, starts it anew.
 */
int settings_set(Settings *settings, SettingKey key, const char *value, SettingSource source, Error *error);

/* Takes "Key=Value". An unknown key is -ENOENT. */
int settings_assign(Settings *settings, const char *assignment, SettingSource source, Error *error);

void settings_clear_list(Settings *settings, SettingKey key, SettingSource source);

void settings_format(const Settings *settings, SettingKey key, Buffer *out);
/* Gives `settings` what `from` has from that source. */
int settings_take(Settings *settings, const Settings *from, SettingSource source);

/* Whether a recording with the one can stand for a recording with the other. */
bool settings_record_alike(const Settings *a, const Settings *b);

const char *setting_name(SettingKey key);
const char *setting_source_name(SettingSource source);

/* Makes it the whole host, so that a new scope can be set part by part. */
void settings_clear_scope(Settings *settings, SettingSource source);
