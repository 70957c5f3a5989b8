/* Reads the INI config file into settings. */
#pragma once

#include "daemon/settings/settings.h"

/* An unknown key or section gives a warning; a bad value is an error. Both name the file and the line. */
int config_file_read(const char *path, SettingSource source, Settings *settings, Error *error);
