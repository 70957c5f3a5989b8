/* What `start` and `stop` have changed, kept in the store as a config file so that it lasts across restarts.
 */
#pragma once

#include "daemon/settings.h"

/* A damaged file gives a warning, and turns Autostart off: its scope is not known. */
void saved_settings_load(const char *store_path, Settings *settings);

int saved_settings_save(const char *store_path, const Settings *settings, Error *error);
