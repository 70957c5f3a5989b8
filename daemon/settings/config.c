#include "daemon/settings/config.h"

#include <dirent.h>

#include "common/base/paths.h"
#include "daemon/settings/config-file.h"

static int is_drop_in(const struct dirent *entry) {
        return entry->d_name[0] != '.' && endswith(entry->d_name, ".conf");
}

static int read_drop_in(const char *folder, const char *name, Settings *settings, Error *error) {
        _cleanup_free_ char *path = path_join(folder, name);
        return path ? config_file_read(path, SOURCE_CONFIG, settings, error) : -ENOMEM;
}

static int read_drop_ins(const char *config_path, Settings *settings, Error *error) {
        _cleanup_(buffer_deinit) Buffer path = { 0 };
        _cleanup_free_ struct dirent **entries = NULL;

        buffer_printf(&path, "%s.d", config_path);
        const char *folder = buffer_text(&path);
        if (!folder)
                return -ENOMEM;

        int count = scandir(folder, &entries, is_drop_in, alphasort), r = 0;
        if (count < 0 && errno != ENOENT)
                return error_set(error, errno, "cannot list %s: %m. Let every user read it, or remove it.",
                                 folder);
        for (int i = 0; i < count; i++) {
                if (r >= 0)
                        r = read_drop_in(folder, entries[i]->d_name, settings, error);
                free(entries[i]);
        }
        return r;
}

int config_load(const Config *config, Error *error, Settings *ret) {
        _cleanup_(settings_deinit) Settings settings;
        const char *path = config->path ?: DEFAULT_CONFIG_PATH;
        int r = 0;

        settings_init(&settings);
        if (config->path || access(path, F_OK) >= 0 || errno != ENOENT)
                r = config_file_read(path, SOURCE_CONFIG, &settings, error);
        if (r < 0)
                return r;
        r = read_drop_ins(path, &settings, error);
        if (r < 0)
                return r;

        ARRAY_FOREACH(assignment, &config->overrides) {
                r = settings_assign(&settings, *assignment, SOURCE_OPTION, error);
                if (r < 0)
                        return r == -ENOMEM ? r : -EDOM;
        }
        *ret = TAKE_STRUCT(settings);
        return 0;
}
