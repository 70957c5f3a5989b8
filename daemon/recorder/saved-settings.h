/* What `start` and `stop` have changed, kept in the store as a config file so that it lasts across restarts.
 */
#pragma once

#include "daemon/settings/settings.h"
#include "daemon/store/store.h"

/* A damaged file gives a warning, and turns Autostart off: its scope is not known. */
void saved_settings_load(const char *store_path, Settings *settings);

/* store_settings_file() tells the outcome. */
void saved_settings_save(Store *store, const Settings *settings);

/* For a daemon that cannot begin to record, and so cannot be told `start --reset`. Returns `code`. */
int saved_settings_add_remedy(const char *store_path, const Settings *settings, int code, Error *error);

/* Makes `lasting` what a restart is to come back with, and gives `settings` the same Autostart. */
int saved_settings_update(Settings *lasting, Settings *settings, const Settings *configured,
                          bool is_recording);
