#include "daemon/saved-settings.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/paths.h"
#include "daemon/config-file.h"

#define FILE_NAME "started.conf"

void saved_settings_load(const char *store_path, Settings *settings) {
        _cleanup_free_ char *path = path_join(store_path, FILE_NAME);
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
                                         "them, edit %s/" FILE_NAME ".",
                                         error_text(error, code), store_path);
        return code;
}

int saved_settings_save(const char *store_path, const Settings *settings, Error *error) {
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

        _cleanup_free_ char *path = path_join(store_path, FILE_NAME);
        int r = path && !content.failed ? replace_file(path, content.data, content.size) : -ENOMEM;
        if (r < 0)
                return error_set(error, r,
                                 "this change will not outlast a restart, as %s/" FILE_NAME
                                 " cannot be written: %m. Free some space and repeat it.",
                                 store_path);
        return 0;
}
