#include "daemon/saved-settings.h"

#include <fcntl.h>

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

static int replace_file(const char *store_path, const Buffer *content) {
        _cleanup_free_ char *path = path_join(store_path, FILE_NAME),
                            *temporary = path_join(store_path, FILE_NAME ".new");
        if (!path || !temporary || content->failed)
                return -ENOMEM;

        _cleanup_close_ int fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
        int r = fd < 0 ? negative_errno() : write_all(fd, content->data, content->size);
        if (r >= 0 && (fdatasync(fd) < 0 || rename(temporary, path) < 0))
                r = negative_errno();
        if (r < 0)
                (void) unlink(temporary);
        return r;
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

        int r = replace_file(store_path, &content);
        if (r < 0)
                return error_set(error, r,
                                 "this change will not outlast a restart, as %s/" FILE_NAME
                                 " cannot be written: %m. Free some space and repeat it.",
                                 store_path);
        return 0;
}
