/* Finds the project's other programs: beside the running one in a build tree, else where they install. */
#pragma once

#include "common/base/error.h"

/* The caller frees the path. */
int find_program(const char *name, Error *error, char **ret_path);

/* Likewise, the folder that `tracectl view` serves. */
int find_view_page(Error *error, char **ret_path);
