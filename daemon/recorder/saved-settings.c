#include "daemon/recorder/saved-settings.h"

#include "common/base/log.h"
#include "common/base/paths.h"
#include "daemon/settings/config-file.h"

void saved_settings_load(const char *store_path, Settings *settings) {
        _cleanup_free_ char *path = path_join(store_path, STORE_SETTINGS_NAME);
        Error error = { 0 };

        int r = path ? config_file_read(path, SOURCE_START, settings, &error) : -ENOMEM;
        if (r < 0 && r != -ENOENT) {
                log_warning("%s\nRecording waits for `tracectl start --reset`.", error_text(&error, r));
                settings->autostart = false;
        }
}

int saved_settings_add_remedy(const char *store_path, const Settings *settings, int code, Error *error) {
        for (SettingKey key = 0; key < SETTING_COUNT; key++)
                if (settings->sources[key] == SOURCE_START)
                        return error_set(error, code,
                                         "%s\nSome settings are from an earlier `tracectl start`. To change "
                                         "them, edit %s/" STORE_SETTINGS_NAME ".",
                                         error_text(error, code), store_path);
        return code;
}

int saved_settings_update(Settings *lasting, Settings *settings, const Settings *configured,
                          bool is_recording) {
        Settings next;

        /* After a restart, a pid may mean another process. Without its pids, a scope of nothing else would be
         * the whole host, so neither that start nor its settings last. */
        bool only_pids = settings->scope.pids.count > 0 && !scope_has_cgroups(&settings->scope);
        bool started_pids = settings->sources[SETTING_PIDS] == SOURCE_START;
        if (settings_copy(only_pids && started_pids ? lasting : settings, &next) < 0)
                return -ENOMEM;
        if (next.sources[SETTING_PIDS] == SOURCE_START)
                next.scope.pids.count = 0;

        next.autostart = is_recording && (!only_pids || (started_pids ? lasting : configured)->autostart);
        next.sources[SETTING_AUTOSTART] = next.autostart == configured->autostart
                                                  ? configured->sources[SETTING_AUTOSTART]
                                                  : SOURCE_START;
        settings->autostart = next.autostart;
        settings->sources[SETTING_AUTOSTART] = next.sources[SETTING_AUTOSTART];
        settings_deinit(lasting);
        *lasting = next;
        return 0;
}

void saved_settings_save(Store *store, const Settings *settings) {
        _cleanup_(buffer_deinit) Buffer content = { 0 };

        buffer_append_text(&content,
                           "# Written by `tracectl start` and `stop`. `tracectl start --reset` clears it.\n");
        for (SettingKey key = 0; key < SETTING_COUNT; key++) {
                if (settings->sources[key] != SOURCE_START)
                        continue;
                buffer_printf(&content, "%s=", setting_name(key));
                settings_format(settings, key, &content);
                buffer_append_u8(&content, '\n');
        }

        saved_file_replace(store_settings_file(store),
                           buffer_text(&content) ? (char *) TAKE_PTR(content.data) : NULL);
}
